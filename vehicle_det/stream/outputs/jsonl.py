"""One line of JSON for each record."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from vehicle_det.core.files import naming_errors
from vehicle_det.stream.outputs.disk import SafeFile
from vehicle_det.stream.record import Result


def json_line(result: Result) -> bytes:
    return msgspec.json.encode(result.record) + b"\n"


class JsonLines:
    def __init__(self, file: SafeFile) -> None:
        self._file = file

    def add(self, result: Result) -> None:
        self._file.write(json_line(result))

    def finish(self) -> None:
        pass


class JsonPipe:
    """To a named pipe or a device, or with no path to standard output. Each line is handed on at once."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stream: BinaryIO | None = None

    def write(self, result: Result) -> None:
        with naming_errors(self._path or "to standard output"):
            self._stream = self._stream or self._connect()
            line = json_line(result)
            while line:
                line = line[self._stream.write(line) :]

    def close(self) -> None:
        if self._path and self._stream:
            with suppress(OSError):
                self._stream.close()

    def _connect(self) -> BinaryIO:
        # Not in the constructor, as opening a named pipe waits for its reader. Unbuffered, as a thread that a stalled
        # reader holds inside a buffered stream keeps its lock, and Python then aborts on exit.
        if self._path:
            return self._path.open("wb", buffering=0)
        return getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
