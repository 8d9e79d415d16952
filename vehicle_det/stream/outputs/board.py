"""The newest result of each camera, as the live page, the health check and the metrics see it."""

import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from vehicle_det.stream.outputs.freshness import as_stale
from vehicle_det.stream.outputs.jpeg import encode_jpeg
from vehicle_det.stream.outputs.overlay import annotate, canvas_size
from vehicle_det.stream.record import Record, Result

MIN_SILENCE_S = 1.0
RATE_FRAMES = 30
PICTURE_MAX_SIDE = 1280


@dataclass(frozen=True, slots=True)
class View:
    """What holds for one camera now."""

    result: Result  # blind, if the camera has gone silent
    serial: int  # changes whenever `result` does
    silent_s: float
    fps: float  # of results that were ok


@dataclass(slots=True)
class _Camera:
    newest: Result
    patience_s: float
    arrived_s: float = field(default_factory=lambda: time.monotonic())
    count: int = 0
    ok_times_s: deque[float] = field(default_factory=lambda: deque(maxlen=RATE_FRAMES))
    picture: tuple[int, bytes] = (-1, b"")  # with its view's serial


class Board:
    """Posting only keeps a reference. Pictures are drawn and encoded when someone asks, once for all who ask."""

    def __init__(self, cameras: Mapping[str, float]) -> None:
        self._cameras = {
            name: _Camera(_nothing_yet(name), max(MIN_SILENCE_S, 2 / fps if fps > 0 else 0))
            for name, fps in cameras.items()
        }
        self._posting, self._drawing = threading.Lock(), threading.Lock()

    def post(self, result: Result) -> None:
        camera = self._cameras[result.record.camera]
        with self._posting:
            camera.newest, camera.arrived_s = result, time.monotonic()
            camera.count += 1
            if result.record.status == "ok":
                camera.ok_times_s.append(camera.arrived_s)
            else:
                camera.ok_times_s.clear()

    def views(self) -> dict[str, View]:
        with self._posting:
            return {name: _view(camera) for name, camera in self._cameras.items()}

    def picture(self, name: str) -> bytes | None:
        """An annotated JPEG, or None if there is no such camera."""
        if name not in self._cameras:
            return None
        with self._drawing:
            camera, view = self._cameras[name], self.views()[name]
            if camera.picture[0] != view.serial:
                drawn = annotate(view.result, canvas_size(view.result, PICTURE_MAX_SIDE))
                camera.picture = view.serial, encode_jpeg(drawn)
            return camera.picture[1]


def _view(camera: _Camera) -> View:
    newest, times, silent_s = camera.newest, camera.ok_times_s, time.monotonic() - camera.arrived_s
    if silent_s > camera.patience_s:
        return View(Result(as_stale(newest.record), newest.bgr, newest.unix_ns), 2 * camera.count + 1, silent_s, 0)
    span_s = times[-1] - times[0] if times else 0
    return View(newest, 2 * camera.count, silent_s, (len(times) - 1) / span_s if span_s else 0)


def _nothing_yet(camera: str) -> Result:
    record = Record(
        camera=camera,
        source="",
        frame=0,
        time=0,
        width=None,
        height=None,
        status="blind",
        reason="no_signal",
        latency_ms=0,
        dropped=0,
        objects=None,
        warnings=None,
    )
    return Result(record, None, time.time_ns())
