import threading
import time

import numpy as np
import pytest

from tests.stream.rig import Heard, StubDetector, index_of, moving
from vehicle_det.stream.assembly import assemble
from vehicle_det.stream.config import CameraConfig, Config, DetectorConfig
from vehicle_det.stream.sources.frames import Frame, Recording


def play(frames, threads, before, stop):
    """The numbers in the pictures that came out, and the detectors that were opened."""
    shown, detectors = [], []

    def open_detector(*_, **__):
        detectors.append(StubDetector(before))
        detectors[-1].backend = "onnxruntime"
        return detectors[-1]

    source = Recording(lambda: (Frame(moving(index), index / 30, "clip") for index in range(frames)), 30, frames)
    config = Config(detector=DetectorConfig(threads=threads), cameras=(CameraConfig(source="clip"),))
    sinks = {"test": Heard(lambda result: shown.append(index_of(result.bgr)))}
    assert assemble(config, [source], extra_sinks=sinks, open_detector=open_detector).serve(stop) == []
    return shown, detectors


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("frames", [1, 8, 83])
def test_frames_keep_their_order_however_long_each_takes(frames, threads):
    pauses_s = np.random.default_rng(0).exponential(0.0005, frames)
    shown, detectors = play(frames, threads, lambda bgr: time.sleep(pauses_s[index_of(bgr)]), threading.Event())
    assert shown == list(range(frames))
    assert len(detectors) <= threads


def test_a_stop_leaves_no_hole():
    stop = threading.Event()

    def before(bgr):
        if index_of(bgr) == 19:
            stop.set()
            time.sleep(0.1)  # later frames overtake it

    shown, _ = play(10**9, 3, before, stop)
    assert shown == list(range(len(shown)))
