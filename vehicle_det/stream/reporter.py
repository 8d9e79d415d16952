"""From what one camera saw, or failed to see, to its records."""

import time
from collections import Counter
from collections.abc import Callable

from vehicle_det.core.detections import Detections
from vehicle_det.stream.perception.perceiver import Perceiver
from vehicle_det.stream.record import Reason, Record, Result
from vehicle_det.stream.sources.frames import Frame


class Reporter:
    """Numbers a camera's records and keeps its totals. One thread at a time may use it."""

    def __init__(self, camera: str, perceiver: Perceiver, publish: Callable[[Result], None]) -> None:
        self.camera = camera
        self.seen = 0
        self.blind: Counter[Reason] = Counter()
        self.dropped = 0
        self._perceiver, self._publish = perceiver, publish
        self._number, self._time_s = -1, 0.0

    def report(self, frame: Frame, outcome: Detections | Reason, since_s: float, dropped: int = 0) -> None:
        """Latency counts from `since_s`, on the monotonic clock."""
        self._number += 1 + dropped
        self._time_s = max(self._time_s, frame.time_s or 0.0)
        self.dropped += dropped
        height, width = (None, None) if frame.bgr is None else frame.bgr.shape[:2]
        if isinstance(outcome, str):
            reason, objects, warnings = outcome, None, None
            self._perceiver.blind()
            self.blind[outcome] += 1
        else:
            assert height and width
            reason = None
            objects, warnings = self._perceiver.update(outcome, self._time_s, (height, width), frame.bgr)
            self.seen += 1
        latency_s = time.monotonic() - since_s
        record = Record(
            camera=self.camera,
            source=frame.source,
            frame=self._number,
            time=round(self._time_s, 4),
            width=width,
            height=height,
            status="blind" if reason else "ok",
            reason=reason,
            latency_ms=round(latency_s * 1e3, 3),
            dropped=dropped,
            objects=objects,
            warnings=warnings,
        )
        self._publish(Result(record, frame.bgr, time.time_ns() - round(latency_s * 1e9)))
