"""A daemon on another thread, with cameras, a detector and an output that a test can steer."""

import threading
import time
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np

from vehicle_det.core.detections import Detections
from vehicle_det.core.errors import SourceError
from vehicle_det.core.spec import ROAD_CLASSES, ModelSpec
from vehicle_det.stream.assembly import assemble
from vehicle_det.stream.config import CameraConfig, Config
from vehicle_det.stream.sources.frames import Frame, Live

PATIENCE_S = 30


def wait_until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (outcome := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.005)
    return outcome


@cache
def _texture(height, width):
    coarse = np.random.default_rng(0).integers(30, 220, (24, 40, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def moving(index, hw=(96, 160)):
    """Frame `index` of a pan that never repeats."""
    bgr = np.roll(_texture(*hw), index * max(1, hw[1] // 50), axis=1)
    bgr[0, :8, 0] = list(index.to_bytes(8, "little"))
    return bgr


def index_of(bgr):
    return int.from_bytes(bgr[0, :8, 0].tobytes(), "little")


class MockCamera:
    """`mode` is live, absent or hang; `picture` makes each frame from its number."""

    def __init__(self, fps=100, picture=moving, mode="live"):
        self.fps, self.picture, self.mode = fps, picture, mode
        self.sent = self.connections = 0
        self.source = Live("mock", self._connect, fps)

    def _connect(self):
        self.connections += 1
        due_s = time.monotonic()
        while self.mode != "absent":
            bgr = self.picture(self.sent)
            due_s = max(due_s + 1 / self.fps, time.monotonic())
            time.sleep(max(0, due_s - time.monotonic()))
            if self.mode == "live":
                self.sent += 1
                yield Frame(bgr, None, "mock")
        raise SourceError("cannot open mock")


class StubDetector:
    """Finds one car, after calling `before`."""

    backend, classes, min_score = "stub", ROAD_CLASSES, 0.35
    spec = ModelSpec(name="stub", classes=ROAD_CLASSES, long_side=640, parameters=0)

    def __init__(self, before=lambda bgr: None, prepare=lambda frame_hw: None):
        self.before, self.prepare = before, prepare

    def __call__(self, bgr):
        self.before(bgr)
        return Detections(np.float32([[10, 10, 50, 40]]), np.float32([0.9]), np.int32([0]))

    def close(self):
        pass


class Heard:
    """An output that keeps records, and calls `before` with each result."""

    def __init__(self, before=lambda result: None):
        self.before, self.records, self.closed = before, [], False

    def write(self, result):
        self.before(result)
        self.records.append(result.record)

    def close(self):
        self.closed = True

    def next(self, count=1, **fields):
        """Waits for `count` more records with these values, and returns the last."""
        start = len(self.records)

        def found():
            fits = [it for it in self.records[start:] if all(getattr(it, key) == fields[key] for key in fields)]
            return len(fits) >= count and fits[count - 1]

        return wait_until(found)


def build(sources, detector=None, sinks=None, config=None, **camera):
    """`detector` stands in for the shipped one, if it is given."""
    config = config or Config(cameras=tuple(CameraConfig(source="mock", **camera) for _ in sources))
    stand_in = {"open_detector": lambda *_, **__: detector} if detector else {}
    return assemble(config, sources, extra_sinks=sinks, **stand_in)


@contextmanager
def serving(daemon):
    stop, ended = threading.Event(), []
    thread = threading.Thread(target=lambda: ended.append(daemon.serve(stop)), daemon=True)
    thread.start()
    try:
        yield daemon
    finally:
        stop.set()
        thread.join(PATIENCE_S)
    assert ended, "the daemon crashed, or did not stop"
