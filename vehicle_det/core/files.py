"""Writing files so that no result is lost."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vehicle_det.core.errors import OutputError


def refuse_overwrite(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise OutputError(f"{path} is a folder; name a file")
    if path.is_file() and not overwrite:
        raise OutputError(f"{path} exists; choose another path or pass --overwrite")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds, even across a kill or a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
