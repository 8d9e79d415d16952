"""Which files a recording goes to: one named file, or a numbered series with a cap on its size."""

import errno
import logging
import math
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from vehicle_det.core.errors import OutputError
from vehicle_det.core.files import naming_errors, probe_folder, refuse_overwrite
from vehicle_det.stream.outputs.config import Rotating
from vehicle_det.stream.outputs.disk import SafeFile
from vehicle_det.stream.record import Result

FILES_PER_CAP = 8  # so that deleting the oldest file costs a small part of the history
MAX_PART_BYTES = 1_000_000_000  # well inside FAT32's limit

log = logging.getLogger(__name__)


class Encoder(Protocol):
    """Writes one file of one format."""

    def add(self, result: Result) -> None: ...

    def finish(self) -> None: ...


class Recorder:
    """A sink that creates nothing before its first result, so that a run which fails to start leaves no file."""

    def __init__(
        self, target: str | Rotating, encoder: Callable[[SafeFile], Encoder], overwrite: bool, live: bool
    ) -> None:
        self._rotating = target if isinstance(target, Rotating) else None
        self.path = path_of(target)
        self._make_encoder, self._overwrite = encoder, overwrite
        restarted = live and self.path.is_file() and not overwrite
        self._numbered = bool(self._rotating) or restarted
        refuse_overwrite(self.path, overwrite or self._numbered)
        _check_writable(self.path, self._numbered)
        self._cap_bytes = self._rotating.cap_mb * 1e6 if self._rotating and self._rotating.cap_mb else math.inf
        self._open: tuple[SafeFile, Encoder] | None = None
        self._opened_s = 0.0
        self._earlier: list[tuple[Path, int]] = []  # with their sizes, oldest first
        self._earlier_bytes = 0

    def write(self, result: Result) -> None:
        with naming_errors(self.path):
            if self._open:
                self._open[0].commit()  # while the disk is full this raises, and nothing more piles up in memory
                if self._is_due(self._open[0]):
                    self.close()
            file, encoder = self._open or self._start()
            encoder.add(result)
            self._make_room(file)
            file.commit()

    def close(self) -> None:
        if self._open:
            (file, encoder), self._open = self._open, None
            with naming_errors(file.path):
                try:
                    encoder.finish()
                    self._make_room(file)
                finally:
                    file.close()

    def _is_due(self, file: SafeFile) -> bool:
        return self._rotating is not None and (
            time.monotonic() - self._opened_s >= self._rotating.rotate_minutes * 60
            or file.size >= min(self._cap_bytes / FILES_PER_CAP, MAX_PART_BYTES)
        )

    def _start(self) -> tuple[SafeFile, Encoder]:
        file = SafeFile(self._next_in_series()) if self._numbered else SafeFile(self.path, self._overwrite)
        if self._numbered and not self._rotating:
            log.warning("%s is from an earlier run, so this one records to %s", self.path, file.path)
        self._open, self._opened_s = (file, self._make_encoder(file)), time.monotonic()
        return self._open

    def _next_in_series(self) -> Path:
        stem, suffix, series = self.path.stem, self.path.suffix, series_of(self.path)
        self._earlier = [(path, path.stat().st_size) for _, path in series]
        self._earlier_bytes = sum(size for _, size in self._earlier)
        number = series[-1][0] + 1 if series else 1
        return self.path.with_name(f"{stem}.{number:06d}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}{suffix}")

    def _make_room(self, file: SafeFile) -> None:
        while self._earlier and self._earlier_bytes + file.size > self._cap_bytes:
            path, size = self._earlier.pop(0)
            self._earlier_bytes -= size
            path.unlink(missing_ok=True)


def series_of(named: Path) -> list[tuple[int, Path]]:
    """The files recorded under this name, by number. That gives the order, as a vehicle's clock may start in 1970."""
    ours = re.compile(rf"{re.escape(named.stem)}\.(\d{{6,}})-\d{{8}}T\d{{6}}Z{re.escape(named.suffix)}")
    matches = ((ours.fullmatch(path.name), path) for path in named.parent.glob("*"))
    return sorted((int(m[1]), path) for m, path in matches if m and path.is_file() and not path.is_symlink())


def path_of(target: str | Rotating) -> Path:
    # Path's own method raises for a name such as ~out.jsonl.
    return Path(os.path.expanduser(target.path if isinstance(target, Rotating) else target))  # noqa: PTH111


def _check_writable(path: Path, numbered: bool) -> None:
    if path.is_fifo():
        raise OutputError(f"{path} is a pipe; a recording needs a file")
    with naming_errors(path):
        try:
            if path.exists() and not numbered:
                path.open("ab").close()
            else:
                probe_folder(path)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # a full disk must not keep detection from starting
                raise
