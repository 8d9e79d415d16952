"""Everything that is measured of one detector."""

import logging
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from vehicle_det.bench.cases import Case, Setup
from vehicle_det.bench.daemon_run import DaemonRun, time_daemon
from vehicle_det.bench.footage import Footage
from vehicle_det.bench.paper import PAPER
from vehicle_det.bench.telemetry import Monitor, Telemetry
from vehicle_det.bench.timing import Latency, TimedDetector, Timing, time_calls, time_detector, warm_up
from vehicle_det.core.letterbox import Pixels
from vehicle_det.eval.names import shared_classes

if TYPE_CHECKING:
    from vehicle_det.data.dataset import Dataset

log = logging.getLogger(__name__)

BARE_SHARE = 0.25  # of the time that the whole call gets
MIN_WINDOWS, MAX_WINDOW_S = 10, 60


class Window(msgspec.Struct, frozen=True):
    end_s: float
    fps: float
    latency_ms: Latency
    telemetry: Telemetry


class Sustained(msgspec.Struct, frozen=True):
    slowest_fps: float
    slowdown_percent: float  # from the first window to the slowest
    windows: list[Window]
    interrupted: bool  # by Ctrl-C, so the board may not have been hot yet


class Measured(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    name: str
    precision: str
    input_size: tuple[int, int]  # width and height
    batch: int = 1
    backend: str
    threads: int
    like_for_like: bool  # one of the paper's models, at the paper's size
    frames: int
    fps: float
    latency_ms: Latency
    stages_ms: dict[str, Latency]
    bare_network_ms: Latency
    objects_per_frame: float
    telemetry: Telemetry
    daemon: DaemonRun
    sustained: Sustained | None
    map50: float | None
    map50_95: float | None
    warning: str | None

    @property
    def setup(self) -> Setup:
        return Setup(self.name, self.precision, self.input_size)

    @property
    def processor(self) -> str:
        return "GPU" if self.backend == "tensorrt" else "CPU"


def measure_all(
    cases: Sequence[Case], footage: Footage, seconds: float, sustain_s: float | None, data: "Dataset | None"
) -> list[Measured]:
    """Only the first is sustained. It then goes last, so that its heat slows no other."""
    if not sustain_s:
        return [_measure(case, footage, seconds, None, data) for case in cases]
    others = measure_all(cases[1:], footage, seconds, None, data)
    return [_measure(cases[0], footage, seconds, sustain_s, data), *others]


def _measure(case: Case, footage: Footage, seconds: float, sustain_s: float | None, data: "Dataset | None") -> Measured:
    log.info("Timing %s", case.setup)
    detector = case.detector
    with detector:
        warm_up(detector, footage.frames, seconds)
        timing, telemetry = _monitored(detector, footage.frames, seconds)
        bare = time_calls(detector.runner.bare.run, seconds * BARE_SHARE)
        sustained = _sustain(detector, footage.frames, sustain_s) if sustain_s else None
        map50, map50_95, warning = _score(case, data) if data else (None, None, None)
        daemon = time_daemon(detector, footage, seconds)
    return Measured(
        model=case.model,
        **case.setup._asdict(),
        backend=detector.backend,
        threads=detector.threads,
        like_for_like=bool(PAPER.own_row(case.setup.name)) and case.setup.input_size == PAPER.input_size,
        frames=timing.frames,
        fps=timing.fps,
        latency_ms=timing.latency_ms,
        stages_ms=timing.stages_ms,
        bare_network_ms=bare,
        objects_per_frame=timing.objects_per_frame,
        telemetry=telemetry,
        daemon=daemon,
        sustained=sustained,
        map50=map50,
        map50_95=map50_95,
        warning=warning,
    )


def _monitored(detector: TimedDetector, frames: Sequence[Pixels], seconds: float) -> tuple[Timing, Telemetry]:
    with Monitor(on_gpu=detector.backend == "tensorrt") as monitor:
        timing = time_detector(detector, frames, seconds)
    return timing, monitor.summary(timing.fps)


def _sustain(detector: TimedDetector, frames: Sequence[Pixels], seconds: float) -> Sustained:
    count = max(MIN_WINDOWS, math.ceil(seconds / MAX_WINDOW_S))
    windows: list[Window] = []
    for number in range(1, count + 1):
        try:
            timing, telemetry = _monitored(detector, frames, seconds / count)
        except KeyboardInterrupt:
            if not windows:
                raise
            log.warning("Stopped; the report will cover the first %g s", windows[-1].end_s)
            break
        windows.append(Window(round(seconds * number / count, 3), timing.fps, timing.latency_ms, telemetry))
        log.info("%g s: %.1f FPS; temperature %s", windows[-1].end_s, timing.fps, telemetry.temperature_c)
    slowest_fps = min(window.fps for window in windows)
    return Sustained(slowest_fps, round(100 * (1 - slowest_fps / windows[0].fps), 1), windows, len(windows) < count)


def _score(case: Case, data: "Dataset") -> tuple[float | None, float | None, str | None]:
    from vehicle_det.eval.evaluation import evaluate  # these need the [eval] extra
    from vehicle_det.eval.predict import SCORING_MIN_SCORE

    log.info("Scoring it on %d pictures", len(data.samples))
    detector = case.detector
    usual, detector.min_score = detector.min_score, SCORING_MIN_SCORE
    evaluation = evaluate(case.model, detector, shared_classes(data, [detector.classes]))
    detector.min_score = usual
    return evaluation.scores.map50, evaluation.scores.map50_95, evaluation.warning
