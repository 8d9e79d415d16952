"""Engines on disk. A file is one line of JSON, which says what it was made for, and then the bytes."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import msgspec

from vehicle_det.core.errors import OutputError
from vehicle_det.core.files import atomic_path

FORMAT_VERSION = 1  # raise it when the builder's settings change, too

log = logging.getLogger(__name__)


class Key(msgspec.Struct, frozen=True, kw_only=True):
    """Timings belong to no model and no shape."""

    format_version: int = FORMAT_VERSION
    tensorrt: str
    gpu: str
    model_sha256: str | None = None
    input_hw: tuple[int, int] | None = None


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vehicle-det"


def path_of(key: Key) -> Path:
    digest = sha256(msgspec.json.encode(key)).hexdigest()[:16]
    return folder() / (f"{key.input_hw[1]}x{key.input_hw[0]}-{digest}.engine" if key.input_hw else f"{digest}.timings")


def read(key: Key) -> bytes | None:
    """None if the file is missing, damaged or made for something else. TensorRT may crash on such bytes."""
    try:
        header, _, content = path_of(key).read_bytes().partition(b"\n")
    except OSError:
        return None
    return content if header == _header(key, content) else None


def write(key: Key, content: bytes) -> None:
    with atomic_path(path_of(key)) as scratch:
        scratch.write_bytes(_header(key, content) + b"\n" + content)


@contextmanager
def building() -> Iterator[None]:
    """One build at a time: two would spoil each other's timings. The kernel frees the lock of a process that dies."""
    try:
        folder().mkdir(parents=True, exist_ok=True)
        lock = (folder() / "lock").open("a")
    except OSError as error:
        raise OutputError(
            f"cannot keep engines in {folder()}: {error.strerror}; set XDG_CACHE_HOME to a folder that can be written"
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("waiting for another engine build to end")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _header(key: Key, content: bytes) -> bytes:
    return msgspec.json.encode({"key": key, "sha256": sha256(content).hexdigest()})
