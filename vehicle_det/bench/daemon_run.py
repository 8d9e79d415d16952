"""The whole daemon on one camera: health checks, detection, tracks, range, warnings, and a record encoded."""

import threading
import time
from collections import Counter

import msgspec

from vehicle_det.bench.footage import Footage
from vehicle_det.bench.timing import WARM_UP_SHARE, Latency, summarise
from vehicle_det.core.errors import ModelError
from vehicle_det.infer.detector import Detector
from vehicle_det.stream.assembly import assemble
from vehicle_det.stream.config import CameraConfig, Config
from vehicle_det.stream.outputs.jsonl import json_line
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.record import Result

FOV_DEG = 60.0  # any lens will do to switch range and warnings on
PATIENCE_S = 10.0  # for a camera's first frames
MIN_FRAMES = 2


class DaemonRun(msgspec.Struct, frozen=True, kw_only=True):
    camera_fps: float  # frames that arrived
    fps: float  # frames that were answered with objects
    frames: int
    dropped: int  # frames skipped for a newer one
    blind: dict[str, int]  # records, by reason
    latency_ms: Latency | None  # from a frame's arrival to its encoded record; None if every record was blind


def time_daemon(detector: Detector, footage: Footage, seconds: float) -> DaemonRun:
    """The daemon closes the detector when it stops."""
    camera = CameraConfig(
        source=footage.name,
        check_frozen=not footage.is_replayed,  # a recording that comes round again is just what that check finds
        perception=PerceptionConfig(fov_deg=FOV_DEG),
    )
    stopwatch = _Stopwatch(seconds)
    daemon = assemble(
        Config(cameras=(camera,)),
        [footage.camera],
        extra_sinks={"jsonl": stopwatch},
        open_detector=lambda *_, **__: detector,
    )
    daemon.serve(stopwatch.done)
    for error in filter(None, (eye.error for eye in daemon.eyes)):
        raise ModelError(error)
    return stopwatch.summary()


class _Stopwatch:
    """An output. It can end the run, because even a silent camera has records."""

    def __init__(self, seconds: float) -> None:
        self.done = threading.Event()
        self._seconds = seconds
        self._opened_s = self._began_s = self._ended_s = time.monotonic()
        self._first_frame_s: float | None = None
        self._is_warm = False
        self._latencies_s: list[float] = []
        self._blind: Counter[str] = Counter()
        self._arrived = self._dropped = 0

    def write(self, result: Result) -> None:
        json_line(result)
        latency_s, now_s, record = (time.time_ns() - result.unix_ns) / 1e9, time.monotonic(), result.record
        has_frame = record.width is not None
        if not self._is_warm:
            self._warm_up(has_frame, now_s)
        elif not self.done.is_set():
            if record.reason:
                self._blind[record.reason] += 1
            else:
                self._latencies_s.append(latency_s)
            self._arrived += has_frame + record.dropped
            self._dropped += record.dropped
            self._ended_s = now_s
            if now_s - self._began_s >= self._seconds + PATIENCE_S * (self._arrived < MIN_FRAMES):
                self.done.set()

    def close(self) -> None:
        pass

    def summary(self) -> DaemonRun:
        took_s, frames = self._ended_s - self._began_s, len(self._latencies_s)
        return DaemonRun(
            camera_fps=round(self._arrived / took_s, 1),
            fps=round(frames / took_s, 1),
            frames=frames,
            dropped=self._dropped,
            blind=dict(self._blind),
            latency_ms=summarise(self._latencies_s) if frames else None,
        )

    def _warm_up(self, has_frame: bool, now_s: float) -> None:
        if has_frame:
            self._first_frame_s = self._first_frame_s or now_s
            self._is_warm = now_s - self._first_frame_s >= self._seconds * WARM_UP_SHARE
        self._is_warm |= now_s - self._opened_s > PATIENCE_S
        self._began_s = now_s
