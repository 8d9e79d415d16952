"""Saves measurements in bench/results/, and rewrites the manual's tables, so that no figure is typed by hand.

A page marks the place of a table with the lines `<!-- NAME -->` and `<!-- /NAME -->`.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from vehicle_det.core.files import atomic_path

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "bench" / "results"
VERSION = 1


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """In Markdown."""
    lines = ["| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def rewrite(page: Path, name: str, text: str) -> None:
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    before, _, rest = page.read_text().partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise SystemExit(f"{page} lacks the lines {opening.strip()} and {closing}")
    with atomic_path(page) as scratch:
        scratch.write_text(f"{before}{opening}\n{text.strip()}\n\n{closing}{after}")


def save(name: str, **fields: Any) -> None:
    """To bench/results/NAME.json. The fields may hold dataclasses and structs."""
    RESULTS.mkdir(exist_ok=True)
    with atomic_path(RESULTS / f"{name}.json") as scratch:
        scratch.write_text(json.dumps(msgspec.to_builtins({"version": VERSION, **fields}), indent=1) + "\n")
