"""How long a call takes, whole and by stage."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from time import perf_counter

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from vehicle_det.core.letterbox import Pixels
from vehicle_det.infer.backend import Candidates, Runner
from vehicle_det.infer.detector import Detector
from vehicle_det.infer.selection import CudaProvider

STAGES = ("preprocess", "network", "postprocess")
MIN_CALLS = 5  # however slow they are
WARM_UP_SHARE = 0.25  # of the timed run; caches fill, and governors raise the clocks


class Latency(msgspec.Struct, frozen=True):
    """In milliseconds."""

    mean: float
    p50: float
    p90: float
    p99: float
    max: float


@dataclass(frozen=True, slots=True)
class Timing:
    frames: int
    fps: float
    latency_ms: Latency
    stages_ms: dict[str, Latency]
    objects_per_frame: float


def summarise(durations_s: ArrayLike) -> Latency:
    ms = np.asarray(durations_s, np.float64) * 1e3
    return Latency(*np.round([ms.mean(), *np.percentile(ms, (50, 90, 99, 100))], 4).tolist())


def time_calls(call: Callable[[], object], seconds: float) -> Latency:
    """Any call, back to back for this long after a warm-up."""
    for _ in _turns(seconds * WARM_UP_SHARE):
        call()
    durations_s = []
    for _ in _turns(seconds):
        start_s = perf_counter()
        call()
        durations_s.append(perf_counter() - start_s)
    return summarise(durations_s)


class _TimedRunner:
    def __init__(self, runner: Runner) -> None:
        self.bare, self.pixels, self.close = runner, runner.pixels, runner.close
        self.began_s = self.ended_s = 0.0

    def run(self) -> Candidates:
        self.began_s = perf_counter()
        candidates = self.bare.run()  # returns only once the GPU has finished
        self.ended_s = perf_counter()
        return candidates


class TimedDetector(Detector):
    """The detector that callers get, with the clock read on either side of its network. It has one input shape."""

    runner: _TimedRunner

    def _opener(self, cuda: CudaProvider) -> Callable[[tuple[int, int]], Runner]:
        open_runner = super()._opener(cuda)

        def open_timed(input_hw: tuple[int, int]) -> Runner:
            self.runner = _TimedRunner(open_runner(input_hw))
            return self.runner

        return open_timed

    def fix_input(self, input_hw: tuple[int, int]) -> None:
        """Before the first frame. Whatever is then timed or scored goes through one engine."""
        self.spec = msgspec.structs.replace(self.spec, fixed_hw=input_hw)


def warm_up(detector: TimedDetector, frames: Sequence[Pixels], seconds: float) -> None:
    """For a timed run of this length. May build an engine."""
    detector(frames[0])
    time_detector(detector, frames, seconds * WARM_UP_SHARE)


def time_detector(detector: TimedDetector, frames: Sequence[Pixels], seconds: float) -> Timing:
    """Frame in, boxes out, one frame after another."""
    stamps_s, objects = [], 0
    for bgr, _ in zip(cycle(frames), _turns(seconds)):
        start_s = perf_counter()
        found = detector(bgr)
        end_s = perf_counter()
        stamps_s.append((start_s, detector.runner.began_s, detector.runner.ended_s, end_s))
        objects += len(found)
    stages_s, count = np.diff(stamps_s), len(stamps_s)
    return Timing(
        frames=count,
        fps=round(count / float(stages_s.sum()), 2),
        latency_ms=summarise(stages_s.sum(axis=1)),
        stages_ms=dict(zip(STAGES, map(summarise, stages_s.T), strict=True)),
        objects_per_frame=round(objects / count, 1),
    )


def _turns(seconds: float) -> Iterator[None]:
    end_s = perf_counter() + seconds
    yield from [None] * MIN_CALLS
    while perf_counter() < end_s:
        yield None
