"""What the daemon reads: frames, from a recording or from a live camera."""

from collections.abc import Callable, Generator
from dataclasses import dataclass

from vehicle_det.core.errors import SourceError
from vehicle_det.core.letterbox import Pixels

MAX_PIXELS = 8192 * 8192
USUAL_FPS = 30.0  # what outputs are told about a source that states no rate


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    bgr: Pixels | None  # None when the picture is damaged
    time_s: float | None  # on the source's own clock, if it has one
    source: str  # never holds a password


Frames = Generator[Frame, None, None]


@dataclass(frozen=True, slots=True)
class Recording:
    """Processed whole and in order. If any of it was damaged, `frames` raises `SourceError` after the last frame."""

    frames: Callable[[], Frames]
    fps: float | None  # None for unrelated pictures
    length: int | None


@dataclass(frozen=True, slots=True)
class Live:
    """Each call of `connect` opens the camera anew. Its frames end, or raise `SourceError`, when the camera is lost."""

    name: str
    connect: Callable[[], Frames]
    fps: float = USUAL_FPS


class RefusedError(SourceError):
    """The source is there, and trying again at once would not help."""


def check_size(height: int, width: int, source: str) -> None:
    if height * width > MAX_PIXELS:
        raise too_large(source)


def too_large(source: str) -> RefusedError:
    return RefusedError(f"{source} is larger than the limit of {MAX_PIXELS:,} pixels (8192x8192) in a frame")
