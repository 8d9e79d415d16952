"""One live camera: its newest frame goes to the detector, and its silence is reported."""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass

from vehicle_det.core.detections import Detections
from vehicle_det.stream.complaints import Complaints
from vehicle_det.stream.eye import Eye
from vehicle_det.stream.feed import Feed
from vehicle_det.stream.health import Health
from vehicle_det.stream.record import Reason
from vehicle_det.stream.reporter import Reporter
from vehicle_det.stream.sources.frames import Frame, Live

BLIND_PERIOD_S = 0.09  # between records while there is no picture


@dataclass(frozen=True, slots=True, eq=False)
class _Arrival:
    frame: Frame
    verdict: Future[Reason | None]  # the health check's, which runs beside inference
    arrived_s: float
    expires_s: float


class Watch:
    """Three threads meet here, so that none waits for another: the feed's, the one in `run`, and the one in `tick`."""

    def __init__(self, source: Live, max_age_s: float, health: Health, eye: Eye, reporter: Reporter) -> None:
        self.feed = Feed(source, max_age_s, self._receive)
        self._name, self._max_age_s = source.name, max_age_s
        self._health, self._eye, self._reporter = health, eye, reporter
        self._changed = threading.Condition()
        self._newest: _Arrival | None = None
        self._looking = self._stopped = self._has_answered = self._was_unfit = False
        self._skipped = self._dropped = 0  # since, and before, the frame that was last taken
        self._start_s = self._arrived_s = self._busy_s = self._answered_s = self._reported_s = time.monotonic()
        self._complaints = Complaints()

    def run(self) -> None:
        """The frame loop."""
        while arrival := self._take():
            self._answer(arrival, self._look(arrival))

    def tick(self) -> None:
        """Call often. Reports the camera as blind when the frame loop has nothing to say, whatever holds that up."""
        self.feed.keep_alive()
        with self._changed:
            now_s = time.monotonic()
            if now_s - self._reported_s >= BLIND_PERIOD_S and (reason := self._silence(now_s)):
                self._report(Frame(None, now_s - self._start_s, self._name), reason, now_s)

    def stop(self) -> None:
        self.feed.stop()
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def _receive(self, frame: Frame, arrived_s: float, late_s: float) -> None:
        time_s = arrived_s - late_s - self._start_s
        expires_s = arrived_s - late_s + self._max_age_s
        arrival = _Arrival(Frame(frame.bgr, time_s, frame.source), Future(), arrived_s, expires_s)
        with self._changed:
            if not (self._looking or self._newest):
                self._busy_s = arrived_s
            self._skipped += self._newest is not None
            self._newest, self._arrived_s = arrival, arrived_s
            self._changed.notify()
        reason: Reason | None = "unreadable"
        try:
            reason = self._health.check(frame.bgr, time_s)
        finally:
            arrival.verdict.set_result(reason)

    def _take(self) -> _Arrival | None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._newest or self._stopped)
                if self._stopped or (arrival := self._newest) is None:
                    return None
                if arrival.frame.bgr is None or self._eye.is_ready_for(arrival.frame.bgr):
                    self._newest, self._looking = None, True
                    self._dropped, self._skipped = self._skipped, 0
                    return arrival
            self._eye.prepare(arrival.frame.bgr)  # by its end there may be a newer frame

    def _look(self, arrival: _Arrival) -> Detections | Reason:
        # After a blind frame the next is likely blind too, and not worth an inference.
        if arrival.frame.bgr is None or (self._was_unfit and arrival.verdict.result()):
            return arrival.verdict.result() or "unreadable"
        found = self._eye.see(arrival.frame.bgr) if time.monotonic() < arrival.expires_s else "stale"
        self._was_unfit = arrival.verdict.result() is not None
        found = arrival.verdict.result() or found
        return found if isinstance(found, str) or time.monotonic() < arrival.expires_s else "stale"

    def _answer(self, arrival: _Arrival, outcome: Detections | Reason) -> None:
        with self._changed:
            self._report(arrival.frame, outcome, arrival.arrived_s, self._dropped)
            self._looking, self._has_answered, self._answered_s = False, True, self._reported_s

    def _silence(self, now_s: float) -> Reason | None:
        if self._looking or self._newest:
            just_back = now_s - self._busy_s < BLIND_PERIOD_S
            return "stale" if now_s - self._answered_s > self._max_age_s and not just_back else None
        if now_s - self._arrived_s > self._max_age_s:
            return "hung" if self.feed.connected else "no_signal"
        return "no_signal" if self._has_answered and not self.feed.connected else None

    def _report(self, frame: Frame, outcome: Detections | Reason, since_s: float, dropped: int = 0) -> None:
        self._reporter.report(frame, outcome, since_s, dropped)
        self._reported_s = time.monotonic()
        if isinstance(outcome, str):
            self._complaints.log(f"{self._reporter.camera} is blind: {outcome}")
