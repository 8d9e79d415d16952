"""A recording, whole and in order. Decoding, detection and reporting overlap."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import count, pairwise
from queue import Empty, LifoQueue

from tqdm import tqdm

from vehicle_det.core.ahead import ahead
from vehicle_det.core.detections import Detections
from vehicle_det.core.errors import SourceError
from vehicle_det.stream.eye import Eye
from vehicle_det.stream.health import Health
from vehicle_det.stream.record import Reason
from vehicle_det.stream.reporter import Reporter
from vehicle_det.stream.sources.frames import Frame, Recording

Checked = tuple[Frame, Reason | None]
Look = tuple[Frame, Detections | Reason, float]  # what the frame shows, and the seconds that it took to see

# A thread decodes several small frames and then looks at them. Handing each from thread to thread is a tenth slower.
BURST_FRAMES, BURST_BYTES = 8, 12 << 20


class Lanes:
    """Detectors that work on successive frames. A core to each frame is faster than all cores on one frame."""

    def __init__(self, first: Eye, another: Callable[[], Eye], count: int) -> None:
        self.threads = count + (count == 1 or count < (os.cpu_count() or 1))  # a spare core decodes meanwhile
        self._another = another
        self._free = threading.Semaphore(count)
        self._idle: LifoQueue[Eye] = LifoQueue()
        self._idle.put(first)

    @contextmanager
    def borrow(self) -> Iterator[Eye]:
        with self._free:
            try:
                eye = self._idle.get_nowait()
            except Empty:
                eye = self._another()
            try:
                yield eye
            finally:
                self._idle.put(eye)


def replay(recording: Recording, health: Health, lanes: Lanes, reporter: Reporter, stop: threading.Event) -> str | None:
    """Returns what was wrong with the recording, if anything was."""
    problem = None

    def checked() -> Generator[Checked, None, None]:
        nonlocal problem
        try:
            with closing(recording.frames()) as frames:
                for frame in frames:
                    yield frame, health.check(frame.bgr, frame.time_s or 0.0)
        except SourceError as error:  # kept until the frames before it are through
            problem = str(error)

    with closing(checked()) as frames, closing(_looks(frames, lanes, stop)) as looks:
        shown = tqdm(looks, total=recording.length, unit="frame", leave=False, disable=None, delay=1)
        for frame, outcome, took_s in shown:
            reporter.report(frame, outcome, time.monotonic() - took_s)
    return problem


def _looks(frames: Iterator[Checked], lanes: Lanes, stop: threading.Event) -> Generator[Look, None, None]:
    def work(turns: tuple[threading.Lock, threading.Lock]) -> list[Look]:
        mine, following = turns
        with mine:
            try:
                burst = _burst(frames, stop)
            finally:
                following.release()
        if not burst:
            return []
        with lanes.borrow() as eye:
            return [_look(eye, *each) for each in burst if not stop.is_set()]

    with closing(ahead(work, pairwise(map(_turn, count())), lanes.threads)) as bursts:
        for _, coming in bursts:
            if not (looks := coming.result()):
                return
            for look in looks:
                if stop.is_set():  # a burst may have been cut short, and no later one may follow it
                    return
                yield look


def _turn(number: int) -> threading.Lock:
    """Each burst but the first waits until the one before it has been read."""
    lock = threading.Lock()
    if number:
        lock.acquire()
    return lock


def _burst(frames: Iterator[Checked], stop: threading.Event) -> list[Checked]:
    burst: list[Checked] = []
    size = 0
    while len(burst) < BURST_FRAMES and size < BURST_BYTES and not stop.is_set() and (checked := next(frames, None)):
        burst.append(checked)
        size += 0 if checked[0].bgr is None else checked[0].bgr.nbytes
    return burst


def _look(eye: Eye, frame: Frame, reason: Reason | None) -> Look:
    if reason or frame.bgr is None:
        return frame, reason or "unreadable", 0.0
    eye.prepare(frame.bgr)
    start_s = time.monotonic()
    return frame, eye.see(frame.bgr), time.monotonic() - start_s
