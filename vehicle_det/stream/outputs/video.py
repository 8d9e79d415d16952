"""Annotated H.264 video, in fragments, so that a file which was never closed still plays."""

from collections.abc import Mapping
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
import cv2

from vehicle_det.core.errors import OutputError
from vehicle_det.stream.outputs.disk import SafeFile
from vehicle_det.stream.outputs.overlay import annotate, canvas_size
from vehicle_det.stream.record import Result, Sink

FRAGMENT_MS = 200
TICKS_PER_S = 90_000
MAX_REDRAWN = 300
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof", "frag_duration": str(FRAGMENT_MS * 1000)}
_CONTAINERS = {
    ".mp4": ("mp4", _FRAGMENTED),
    ".m4v": ("mp4", _FRAGMENTED),
    ".mov": ("mov", _FRAGMENTED),
    ".mkv": ("matroska", {"cluster_time_limit": str(FRAGMENT_MS)}),
    ".avi": ("avi", {}),
    ".ts": ("mpegts", {}),
}
# zerolatency, because frames held back inside the encoder would be lost with the process.
_X264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "25", "colorspace": "smpte170m", "color_range": "tv"}


def check_container(path: Path) -> None:
    if path.suffix.lower() not in _CONTAINERS:
        raise OutputError(f"cannot write video to {path}: its name must end in one of {', '.join(_CONTAINERS)}")


class Video:
    """One camera's file. It takes the size of its first picture; later sizes are scaled to fit."""

    def __init__(self, file: SafeFile, fps: float) -> None:
        self._file = file
        self._fps = Fraction(min(max(fps, 0.01), 1000) if fps > 0 else 30).limit_denominator(1001)
        self._container: av.container.OutputContainer | None = None
        self._before_picture: list[Result] | None = []

    def add(self, result: Result) -> None:
        if self._before_picture is not None:
            self._settle_size(result, self._before_picture)
        self._encode(result)

    def finish(self) -> None:
        if self._container:
            container, self._container = self._container, None
            with container:
                container.mux(self._stream.encode(None))

    def _settle_size(self, result: Result, earlier: list[Result]) -> None:
        """A camera that is late to start is recorded as blind at a stock size, and then again at its own."""
        if result.bgr is None:
            self._before_picture = [*earlier, result] if len(earlier) < MAX_REDRAWN else None
            if not earlier:
                self._start(result)
            return
        self._before_picture = None
        self.finish()
        self._file.clear()
        self._start(result)
        for blind in earlier:
            self._encode(blind)

    def _start(self, result: Result) -> None:
        name, options = _CONTAINERS[self._file.path.suffix.lower()]
        self._container = av.open(cast(Any, self._file), "w", name, container_options=options | {"flush_packets": "1"})
        self._stream = self._container.add_stream("libx264", self._fps, options=_X264)
        codec = self._stream.codec_context
        codec.height, codec.width = self._size_hw = canvas_size(result)
        self._tick_s = 1 / self._fps if name == "avi" else Fraction(1, TICKS_PER_S)  # AVI stores a frame for each tick
        self._stream.time_base = codec.time_base = self._tick_s
        codec.gop_size = max(1, round(2 * self._fps))
        codec.thread_count = 1
        self._played_s, self._tick = -1 / float(self._fps), -1
        self._recorded_s: float | None = None

    def _encode(self, result: Result) -> None:
        assert self._container
        planes = cv2.cvtColor(annotate(result, self._size_hw), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(cast(Any, planes), "yuv420p")
        frame.pts, frame.time_base = self._next_tick(result.record.time), self._tick_s
        for packet in self._stream.encode(frame):
            packet.duration = round(1 / self._fps / self._tick_s)
            self._container.mux(packet)

    def _next_tick(self, time_s: float) -> int:
        """Frames play at the times of their records, so that dropped ones do not speed the video up."""
        step_s = 0 if self._recorded_s is None else time_s - self._recorded_s
        self._played_s += step_s if step_s > 0 else 1 / float(self._fps)
        self._recorded_s = time_s
        beat_s = round(self._played_s * self._fps) / self._fps  # records round their times; a steady video stays steady
        at_s = beat_s if abs(beat_s - self._played_s) < 0.002 else self._played_s
        self._tick = max(round(at_s / self._tick_s), self._tick + 1)
        return self._tick


class PerCamera:
    """Hands each result to its camera's sink."""

    def __init__(self, sinks: Mapping[str, Sink]) -> None:
        self._sinks = sinks

    def write(self, result: Result) -> None:
        self._sinks[result.record.camera].write(result)

    def close(self) -> None:
        with ExitStack() as closing:
            for sink in self._sinks.values():
                closing.callback(sink.close)
