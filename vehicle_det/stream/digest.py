"""A run in a few lines, for a person."""

from collections import Counter

from vehicle_det.stream.record import Hazard, Result


class Digest:
    """A sink that only keeps count."""

    def __init__(self) -> None:
        self._boxes: Counter[str] = Counter()
        self._most: Counter[str] = Counter()
        self._seen, self._latency_ms = 0, 0.0
        self._first_warnings: dict[str, tuple[float, Hazard]] = {}

    def write(self, result: Result) -> None:
        record = result.record
        if record.objects is not None:
            labels = Counter(user.label for user in record.objects)
            self._boxes += labels
            self._most |= labels
            self._seen, self._latency_ms = self._seen + 1, self._latency_ms + record.latency_ms
        for hazard in record.warnings or ():
            self._first_warnings.setdefault(hazard.kind, (record.time, hazard))

    def close(self) -> None:
        pass

    def lines(self) -> list[str]:
        found = [f"{label}: {boxes} boxes, up to {self._most[label]} at once" for label, boxes in self._boxes.items()]
        lines = [f"Found {'; '.join(sorted(found)) or 'nothing'}"]
        if self._seen:
            lines.append(f"Frame in to record out: {self._latency_ms / self._seen:.1f} ms on average")
        for time_s, hazard in self._first_warnings.values():
            ahead = "" if hazard.ttc_s is None else f", {hazard.ttc_s:.1f} s before impact"
            lines.append(f"First {hazard.kind} warning at {time_s:.1f} s{ahead}")
        return lines
