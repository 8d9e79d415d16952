"""A recording, whole and in order. Decoding, detection and reporting overlap."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from queue import Empty, LifoQueue

from tqdm import tqdm

from vehicle_det.core.detections import Detections
from vehicle_det.core.errors import SourceError
from vehicle_det.stream.ahead import ahead, prefetched
from vehicle_det.stream.eye import Eye
from vehicle_det.stream.health import Health
from vehicle_det.stream.record import Reason
from vehicle_det.stream.reporter import Reporter
from vehicle_det.stream.sources.frames import Frame, Recording

Checked = tuple[Frame, Reason | None]


class Lanes:
    """Detectors that work on successive frames. A core to each frame is faster than all cores on one frame."""

    def __init__(self, first: Eye, another: Callable[[], Eye], count: int) -> None:
        self.count = count
        self._another = another
        self._idle: LifoQueue[Eye] = LifoQueue()
        self._idle.put(first)

    def look(self, checked: Checked) -> tuple[Detections | Reason, float]:
        """What the frame shows, and how long that took."""
        frame, reason = checked
        if reason or frame.bgr is None:
            return reason or "unreadable", 0.0
        try:
            eye = self._idle.get_nowait()
        except Empty:
            eye = self._another()
        try:
            eye.prepare(frame.bgr)
            start_s = time.monotonic()
            return eye.see(frame.bgr), time.monotonic() - start_s
        finally:
            self._idle.put(eye)


def replay(recording: Recording, health: Health, lanes: Lanes, reporter: Reporter, stop: threading.Event) -> str | None:
    """Returns what was wrong with the recording, if anything was."""
    problem = None

    def checked() -> Iterator[Checked]:
        nonlocal problem
        try:
            with closing(recording.frames()) as frames, closing(prefetched(frames)) as coming:
                for frame in coming:
                    if stop.is_set():
                        return
                    yield frame, health.check(frame.bgr, frame.time_s or 0.0)
        except SourceError as error:  # kept until the frames before it are through
            problem = str(error)

    looks = ahead(lanes.look, checked(), lanes.count)
    for (frame, _), look in tqdm(looks, total=recording.length, unit="frame", leave=False, disable=None, delay=1):
        outcome, took_s = look.result()
        reporter.report(frame, outcome, time.monotonic() - took_s)
    return problem
