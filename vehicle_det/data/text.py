"""Lines, fields and numbers of label files, with the place of each for errors."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from vehicle_det.core.errors import DataError

MAX_TEXT_BYTES = 64 << 20


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise DataError(f"{path} is larger than {limit >> 20} MiB, the limit for such a file")
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    content = read_bytes(path, limit)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is neither blank nor a comment, after its file and number."""
    for number, raw in enumerate(read_text(path).splitlines(), 1):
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
