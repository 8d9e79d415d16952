"""Reading users' files up to a limit, and writing so that no result is lost."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vehicle_det.core.errors import OutputError, VehicleDetError


def read_bytes(path: Path, limit: int, refusal: type[VehicleDetError]) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            if size <= limit and len(content := file.read((size or limit) + 1)) <= limit:
                return content
    except OSError as error:
        raise refusal(f"cannot read {path}: {error.strerror}") from error
    raise refusal(f"{path} is larger than {limit >> 20} MiB, the limit for such a file")


def read_text(path: Path, limit: int, refusal: type[VehicleDetError]) -> str:
    content = read_bytes(path, limit, refusal)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise refusal(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def refuse_overwrite(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise OutputError(f"{path} is a folder; name a file")
    if path.is_file() and not overwrite:
        raise OutputError(f"{path} exists; choose another path or pass --overwrite")


def probe_folder(path: Path) -> None:
    """Raises OSError where no file could be made at `path`. It leaves nothing behind, not even a folder."""
    tempfile.TemporaryFile(dir=next(up for up in Path(os.path.realpath(path)).parents if up.exists())).close()


def check_output(path: Path, overwrite: bool) -> None:
    """Before the work, so that `atomic_path` does not fail after it."""
    with naming_errors(path):
        refuse_overwrite(path, overwrite)
        if not _is_stream(path):
            probe_folder(path)


def check_outputs(paths: Iterable[Path], overwrite: bool, inputs: Iterable[str | Path]) -> None:
    """Even `overwrite` lets no result replace an input, or another result."""
    taken = {os.path.realpath(name) for name in filter(os.path.isfile, inputs)}
    for path in paths:
        if (real := os.path.realpath(path)) in taken:
            raise OutputError(f"{path} is already an input or another result of this command")
        check_output(path, overwrite)
        taken.add(real)


@contextmanager
def naming_errors(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds, even across a kill or a power cut."""
    if _is_stream(path):  # replacing /dev/null would break the system
        yield path
        return
    target = Path(os.path.realpath(path))  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()
