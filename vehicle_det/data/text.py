"""Lines, fields and numbers of label files, with the place of each for errors."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from vehicle_det.core.errors import DataError
from vehicle_det.core.files import read_text

MAX_TEXT_BYTES = 64 << 20


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is neither blank nor a comment, after its file and number."""
    for number, raw in enumerate(read_text(path, MAX_TEXT_BYTES, DataError).splitlines(), 1):
        if (line := raw.strip()) and not line.startswith("#"):
            yield f"{path}:{number}", line


def split_fields(line: str) -> list[str]:
    """Spaces, tabs or commas part the fields. A decimal comma stays in its field, and is refused there."""
    fields = line.partition("#")[0].replace(", ", " ").split()
    return fields if len(fields) > 1 else "".join(fields).split(",")


def parse_numbers(fields: Sequence[str], where: str) -> list[float]:
    numbers = []
    for field in fields:
        try:
            numbers.append(float(field))
        except ValueError:
            hint = "; write decimals with a point" if "," in field else ""
            raise DataError(f"{where}: {field[:40]!r} is not a number{hint}") from None
        if not math.isfinite(numbers[-1]):
            raise DataError(f"{where}: {field[:40]!r} is not a finite number")
    return numbers
