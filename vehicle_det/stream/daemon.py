"""The daemon's main loop. Its parts are built elsewhere and handed in."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from vehicle_det.stream.eye import Eye
from vehicle_det.stream.outlet import Outlet
from vehicle_det.stream.reporter import Reporter
from vehicle_det.stream.systemd import notify, watchdog_period_s
from vehicle_det.stream.watch import Watch

log = logging.getLogger(__name__)

TICK_S = 0.02
GRACE_S = 2.0  # for each step of stopping to show progress

Replay = Callable[[threading.Event], str | None]


@dataclass(eq=False)
class Daemon:
    watches: list[Watch] = field(default_factory=list)  # live cameras, side by side
    replays: list[Replay] = field(default_factory=list)  # recordings, one after another
    eyes: list[Eye] = field(default_factory=list)
    reporters: list[Reporter] = field(default_factory=list)
    outlets: list[Outlet] = field(default_factory=list)
    _problems: list[str] = field(default_factory=list)
    _crashes: list[Exception] = field(default_factory=list)
    _halt: threading.Event = field(default_factory=threading.Event)
    _fed_s: float = 0.0

    def serve(self, stop: threading.Event) -> list[str]:
        """Run until the recordings end or `stop` is set. Returns what keeps the recordings' results from being whole.

        `stop` is only ever polled, so a signal handler may set it.
        """
        loops = [self._start(watch.run) for watch in self.watches] + [self._start(self._replay_all)]
        notify("READY=1")
        try:
            while loops[0].is_alive() and not (stop.is_set() or self._crashes or self._is_unheard()):
                for watch in self.watches:
                    watch.tick()
                self._feed_watchdog()
                loops[0].join(TICK_S)
        finally:
            notify("STOPPING=1")
            self._shut_down(loops, stop)
        if self._crashes:
            raise self._crashes[0]
        if self.replays:
            errors = [eye.error for eye in self.eyes] + [outlet.error for outlet in self.outlets]
            self._problems += filter(None, errors)
        return list(dict.fromkeys(self._problems))

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:  # a dead loop must take the process with it, to be restarted
                self._crashes.append(error)

        thread = threading.Thread(target=guarded, name="frames", daemon=True)
        thread.start()
        return thread

    def _replay_all(self) -> None:
        for replay in self.replays:
            if not self._halt.is_set() and (problem := replay(self._halt)):
                self._problems.append(problem)

    def _is_unheard(self) -> bool:
        """A live run waits for a full disk or a broker to come back. A pipe's reader never does."""
        lost = [outlet.hung_up or (outlet.failing and not self.watches) for outlet in self.outlets]
        return bool(lost) and all(lost)

    def _feed_watchdog(self) -> None:
        now_s = time.monotonic()
        if now_s - self._fed_s >= watchdog_period_s() and all(eye.works() for eye in self.eyes):
            self._fed_s = now_s
            notify("WATCHDOG=1")

    def _shut_down(self, loops: Sequence[threading.Thread], stop: threading.Event) -> None:
        self._halt.set()
        for watch in self.watches:
            watch.stop()
        deadline_s = time.monotonic() + GRACE_S
        for loop in loops:
            loop.join(max(0.0, deadline_s - time.monotonic()))
        for outlet in self.outlets:
            outlet.close()
        self._drain(stop)
        for watch in self.watches:
            watch.feed.join(max(0.0, deadline_s - time.monotonic()))
        if not any(loop.is_alive() for loop in loops):  # closing waits for a hung inference
            for eye in self.eyes:
                eye.detector.close()

    def _drain(self, stop: threading.Event) -> None:
        """The outputs of a recording get all the time that they need, unless the user has asked to stop."""
        written, moved_s = -1, 0.0
        while waiting := [outlet for outlet in self.outlets if not outlet.join(TICK_S)]:
            if written != (written := sum(outlet.written for outlet in waiting)):
                moved_s = time.monotonic()
            if (stop.is_set() or self.watches or self._crashes) and time.monotonic() - moved_s > GRACE_S:
                for outlet in waiting:
                    log.warning("The %s output has stalled, and is left unclosed", outlet.name)
                    outlet.abandon()
                return
