"""Where the comparisons keep their figures."""

from pathlib import Path
from typing import Any

import msgspec

from vehicle_det.core.files import atomic_path

RECIPE_FILE, RESULT_FILE, TIMED_FILE = "recipe.json", "result.json", "timed.onnx"  # in each run's folder

Results = dict[str, Any]  # by comparison


def read_results(path: Path) -> Results:
    return msgspec.json.decode(path.read_bytes()) if path.exists() else {"format_version": 1}


def write_json(path: Path, content: object) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n")
