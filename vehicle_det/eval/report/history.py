"""The training curves that lie beside a checkpoint."""

from contextlib import suppress
from pathlib import Path

import msgspec

from vehicle_det.data.text import read_lines

Row = dict[str, float | None]
CLOCKS = ("steps", "seconds", "epochs")


def read_history(run: Path) -> list[Row]:
    """The rows of a run's metrics.jsonl, or none. A kill may have cut a line, and a resume repeated some steps."""
    rows: dict[float | None, Row] = {}
    if (path := run / "metrics.jsonl").is_file():
        for _, line in read_lines(path):
            with suppress(msgspec.DecodeError):
                row = msgspec.json.decode(line, type=Row)
                rows[row.get("steps")] = row
    return sorted(rows.values(), key=lambda row: row.get("steps") or 0)
