"""What a benchmark looks at: a few frames held in memory, and a camera for the daemon."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from vehicle_det.core.errors import SourceError
from vehicle_det.core.letterbox import Pixels
from vehicle_det.data.drive.scenarios import demo_scene
from vehicle_det.stream.config import CameraConfig, Config
from vehicle_det.stream.secrets import without_secrets
from vehicle_det.stream.sources import drawn
from vehicle_det.stream.sources.frames import USUAL_FPS, Frame, Frames, Live
from vehicle_det.stream.sources.opening import open_sources
from vehicle_det.stream.sources.pictures import open_pictures

HELD_FRAMES, DRAWN_FRAMES = 32, 12
MAX_HELD_BYTES = 256 << 20
MAX_READ_FRAMES = 600  # a stream is unreadable until its first key frame


@dataclass(frozen=True, slots=True, eq=False)
class Footage:
    name: str  # never holds a password
    frames: list[Pixels]
    camera: Live
    is_replayed: bool  # the camera only plays a recording, over and over

    @property
    def usual_hw(self) -> tuple[int, int]:
        return Counter((bgr.shape[0], bgr.shape[1]) for bgr in self.frames).most_common(1)[0][0]


def drawn_footage(fps: float | None) -> Footage:
    return _from_memory(drawn.NAME, _hold(drawn.NAME, drawn.open_scene(demo_scene()).frames(), DRAWN_FRAMES), fps)


def picture_footage(name: str, paths: Sequence[Path], fps: float | None) -> Footage:
    """An even sample of the pictures."""
    sample = paths[:: max(1, len(paths) // HELD_FRAMES)]
    return _from_memory(name, _hold(name, open_pictures(sample, None).frames()), fps)


def open_footage(typed: str, fps: float | None) -> Footage:
    """Any source that the daemon takes. `fps` is asked of a camera, and is the rate at which a recording plays."""
    name = without_secrets(typed)
    (source,) = open_sources(Config(cameras=(CameraConfig(source=typed, fps=fps),)))[1]
    if isinstance(source, Live):
        return Footage(name, _hold(name, source.connect()), source, is_replayed=False)
    frames = _hold(name, source.frames())
    if source.fps is None:
        return _from_memory(name, frames, None)
    # A sequence is decoded as it plays, as a network camera's stream is.
    return Footage(name, frames, _playing(name, source.frames, source.fps), is_replayed=True)


def _hold(name: str, frames: Frames, most: int = HELD_FRAMES) -> list[Pixels]:
    held = []
    with closing(frames):
        for frame in islice(frames, MAX_READ_FRAMES):
            if frame.bgr is not None:
                held.append(frame.bgr)
            if len(held) == most or sum(bgr.nbytes for bgr in held) > MAX_HELD_BYTES:
                break
    if not held:
        raise SourceError(f"{name} gave no frame that can be read")
    return held


def _from_memory(name: str, frames: list[Pixels], fps: float | None) -> Footage:
    def there_and_back() -> Frames:  # a jump to the start would break every track
        yield from (Frame(bgr, None, name) for bgr in frames + frames[-2:0:-1])

    return Footage(name, frames, _playing(name, there_and_back, fps or USUAL_FPS), is_replayed=True)


def _playing(name: str, recording: Callable[[], Frames], fps: float) -> Live:
    return Live(name, partial(_paced, recording, fps), fps)


def _paced(recording: Callable[[], Frames], fps: float) -> Frames:
    due_s = time.monotonic()
    while True:
        with closing(recording()) as frames:
            for frame in frames:
                time.sleep(max(0.0, due_s - time.monotonic()))
                due_s = max(due_s + 1 / fps, time.monotonic())  # a late frame is followed by no burst
                yield Frame(frame.bgr, None, frame.source)
