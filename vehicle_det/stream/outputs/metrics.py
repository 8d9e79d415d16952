"""Prometheus metrics. What describes the road has no sample while the camera is blind: zero would mean empty."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from vehicle_det.stream.outputs.board import Board, View
from vehicle_det.stream.record import Reason, Record

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS_S = (0.002, 0.005, 0.01, 0.02, 0.033, 0.05, 0.1, 0.2, 0.5)
_GAUGES = {
    "camera_ok": ("1 while the camera's newest result is ok and fresh.", ()),
    "silence_seconds": ("Time since the camera's newest result.", ()),
    "objects": ("Objects in the newest result.", ("label",)),
    "tracks": ("Tracked objects in the newest result.", ()),
    "nearest_range_meters": ("Least range in the newest result.", ()),
    "least_ttc_seconds": ("Least time to collision in the newest result.", ()),
    "warnings": ("Warnings in the newest result.", ("kind",)),
}


class Metrics(Collector):
    def __init__(self, board: Board, classes: Sequence[str], dropped: Callable[[], Mapping[str, int]]) -> None:
        self._board, self._classes, self._dropped = board, classes, dropped
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)
        labels = ["camera", "status", "reason"]
        results = Counter("vehicle_det_results", "Results.", labels, registry=registry)
        skipped = Counter("vehicle_det_frames_dropped", "Frames skipped for newer ones.", ["camera"], registry=registry)
        latency = Histogram(
            "vehicle_det_latency_seconds", "From capture to result.", ["camera"], registry=registry, buckets=_BUCKETS_S
        )
        self._results, self._skipped, self._latency = (
            cache(results.labels),
            cache(skipped.labels),
            cache(latency.labels),
        )
        for camera in board.views():  # a counter that starts at its first event hides that event from `increase`
            for reason in ("", *get_args(Reason)):
                self._results(camera, "blind" if reason else "ok", reason)

    def count(self, record: Record) -> None:
        self._results(record.camera, record.status, record.reason or "").inc()
        self._skipped(record.camera).inc(record.dropped)
        if record.status == "ok":
            self._latency(record.camera).observe(record.latency_ms / 1000)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"vehicle_det_{name}", meaning, labels=["camera", *labels])
            for name, (meaning, labels) in _GAUGES.items()
        }
        for camera, view in self._board.views().items():
            for name, value, *labels in self._samples(view):
                gauges[name].add_metric([camera, *labels], value)
        yield from gauges.values()
        dropped = CounterMetricFamily("vehicle_det_output_dropped", "Results that an output lost.", labels=["output"])
        for output, count in self._dropped().items():
            dropped.add_metric([output], count)
        yield dropped

    def _samples(self, view: View) -> Iterator[tuple[str, float] | tuple[str, float, str]]:
        users, hazards = view.result.record.objects, view.result.record.warnings
        yield "camera_ok", users is not None
        yield "silence_seconds", view.silent_s
        if users is None:
            return
        yield from (("objects", sum(user.label == label for user in users), label) for label in self._classes)
        yield "tracks", sum(user.track_id is not None for user in users)
        if ranges := [user.range_m for user in users if user.range_m is not None]:
            yield "nearest_range_meters", min(ranges)
        if times := [user.ttc_s for user in users if user.ttc_s is not None]:
            yield "least_ttc_seconds", min(times)
        if hazards is not None:
            yield from (("warnings", sum(h.kind == kind for h in hazards), kind) for kind in ("collision", "crossing"))
