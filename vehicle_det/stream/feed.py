"""Reading a live source for ever: reconnecting, and telling how old each frame already is."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing

from vehicle_det.core.errors import SourceError
from vehicle_det.stream.complaints import Complaints, describe
from vehicle_det.stream.secrets import without_secrets
from vehicle_det.stream.sources.frames import Frame, Live, RefusedError

FIRST_RETRY_S, LAST_RETRY_S = 0.02, 0.1  # a camera that returns must be seen again within half a second
REFUSED_RETRY_S = 5.0  # cameras lock out those who keep trying a wrong password
MAX_LATE_S = 0.2  # of old frames, before a new connection is the quicker way to catch up
MAX_DAMAGED_S = 5.0  # without a key frame
CLOCK_DRIFT = 1e-3  # between the camera's clock and ours, at most
STUCK_S = 12.0  # longer than any driver's own time-out
MAX_READERS = 8


class Feed:
    """Calls `deliver(frame, arrived_s, late_s)` for every frame, from a thread of its own."""

    def __init__(self, source: Live, max_age_s: float, deliver: Callable[[Frame, float, float], None]) -> None:
        self.connected = False
        self._source, self._max_age_s, self._deliver = source, max_age_s, deliver
        self._readers: list[threading.Thread] = []  # only the last counts; the others are stuck in a driver
        self._stirred_s = -math.inf
        self._stopped = threading.Event()
        self._complaints = Complaints()

    def keep_alive(self) -> None:
        """Starts reading. A read that never returns cannot be interrupted, so another thread takes over."""
        if time.monotonic() - self._stirred_s > STUCK_S + self._max_age_s:
            self._stirred_s = time.monotonic()
            alive = [reader for reader in self._readers if reader.is_alive()]
            if len(alive) < MAX_READERS:
                self._readers = [*alive, threading.Thread(target=self._work, name="feed", daemon=True)]
                self._readers[-1].start()

    def stop(self) -> None:
        self._stopped.set()

    def join(self, timeout_s: float) -> None:
        for reader in self._readers[-1:]:
            reader.join(timeout_s)

    def _is_wanted(self) -> bool:
        return not self._stopped.is_set() and self._readers[-1] is threading.current_thread()

    def _work(self) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            self._stirred_s, refused = time.monotonic(), False
            try:
                self._read()
                cause = f"{self._source.name} has ended"
            except SourceError as error:
                cause, refused = str(error), isinstance(error, RefusedError)
            except Exception as error:  # whatever a driver raises, the camera is tried again
                cause = f"cannot read {self._source.name}: {without_secrets(describe(error))}"
            if not self._is_wanted():
                return
            retry_s = FIRST_RETRY_S if self.connected else min(2 * retry_s, LAST_RETRY_S)
            self.connected, self._stirred_s = False, time.monotonic()
            self._complaints.log(f"Reconnecting: {cause}")
            if self._stopped.wait(REFUSED_RETRY_S if refused else retry_s):
                return

    def _read(self) -> None:
        lag, late_since_s, damaged_since_s = Lag(), math.inf, math.inf
        with closing(self._source.connect()) as frames:
            for frame in frames:
                if not self._is_wanted():
                    return
                self._stirred_s = now_s = time.monotonic()
                late_s = lag.update(frame.time_s, now_s)
                self.connected = True
                self._deliver(frame, now_s, late_s)
                # Short of the limit, so that a stream cannot settle where its results are often too old.
                late_since_s = min(late_since_s, now_s) if late_s > 0.75 * self._max_age_s else math.inf
                damaged_since_s = min(damaged_since_s, now_s) if frame.bgr is None else math.inf
                if now_s - late_since_s > MAX_LATE_S:
                    raise SourceError(f"{self._source.name} has fallen behind")
                if now_s - damaged_since_s > MAX_DAMAGED_S:
                    raise SourceError(f"{self._source.name} sends only damaged frames")


class Lag:
    """How much longer a frame was under way than the quickest of its connection: time spent in queues and buffers."""

    def __init__(self) -> None:
        self._least_s, self._at_s = math.inf, 0.0

    def update(self, stamp_s: float | None, arrived_s: float) -> float:
        if stamp_s is None:
            return 0.0
        transit_s = arrived_s - stamp_s
        self._least_s = min(transit_s, self._least_s + CLOCK_DRIFT * (arrived_s - self._at_s))
        self._at_s = arrived_s
        return transit_s - self._least_s
