"""Which tracks deserve a warning. The vehicle's path is taken to be straight ahead."""

import math
from dataclasses import dataclass
from typing import Literal

from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.motion import Motion
from vehicle_det.stream.perception.tracker import Track
from vehicle_det.stream.record import Hazard

Threat = Literal["collision", "crossing"]

CONFIRM_S, HOLD_S = 0.06, 0.5  # a threat must last the one to start a warning, and be gone for the other to end it
WATCH_TTC = 1.4  # a threat begins and ends at this many times `warn_ttc_s`
RELEASE_M = 0.3  # once on, a warning has this much more width
GRAZE_M = 0.3  # a vehicle that overlaps the path by less is within the error of its box
HUMAN_TTC, HUMAN_ROOM_M = 1.2, 0.1  # people's boxes are the least exact, and they get more time and room
MIN_CROSSING_MPS = 0.5
MAX_HALF_WIDTH_M = 1.3  # a wider box shows a flank


@dataclass(slots=True)
class Alarm:
    kind: Threat
    since_s: float
    until_s: float = 0.0
    due_s: float = 0.0  # when the gap closes
    soon: bool = False  # it was within `warn_ttc_s` when last measured
    on: bool = False

    def left_s(self, time_s: float) -> float:
        return round(max(self.due_s - time_s, 0.0), 2)


class Lookout:
    def __init__(self, config: PerceptionConfig) -> None:
        self._config = config
        self._aside_m = config.path_width_m / 2 + MAX_HALF_WIDTH_M
        self._alarms: dict[Track, Alarm] = {}

    def assess(self, track: Track, motion: Motion, human: bool) -> float | None:
        """Call for each track whose closing speed has just been measured. Returns its warning's time, if it has one."""
        time_s, alarm = motion.measured_s, self._alarms.get(track)
        if not (alarm or human) and abs(motion.lateral_m) > self._aside_m:
            return None
        on = alarm is not None and alarm.on
        arrival_s = motion.arrival_s(self._config.bumper_m)
        horizon_s = self._config.warn_ttc_s * (HUMAN_TTC if human else 1)
        near = arrival_s <= horizon_s * WATCH_TTC
        if near and (kind := self._threat(motion, arrival_s, human, on)):
            alarm = self._alarms.setdefault(track, Alarm(kind, time_s))
            soon = arrival_s <= horizon_s
            alarm.on = on or (soon and alarm.soon and time_s - alarm.since_s >= CONFIRM_S)
            alarm.soon = soon
            alarm.until_s, alarm.due_s = time_s + HOLD_S, time_s + arrival_s
        elif alarm and not on:
            del self._alarms[track]
        if not (alarm and alarm.on):
            return None
        if (likeliest_s := motion.likeliest_s(self._config.bumper_m)) < math.inf:
            alarm.due_s = time_s + likeliest_s
        return alarm.left_s(time_s)

    def hold(self, track: Track, time_s: float) -> None:
        """Call for a track that is seen but too near to measure. Its warning lasts until the gap was due to close."""
        if (alarm := self._alarms.get(track)) and time_s < alarm.due_s:
            alarm.until_s = time_s + HOLD_S

    def hazards(self, time_s: float) -> list[Hazard]:
        """Soonest first."""
        self._alarms = {track: alarm for track, alarm in self._alarms.items() if time_s <= alarm.until_s}
        return [
            Hazard(alarm.kind, track.id, alarm.left_s(time_s))
            for track, alarm in sorted(self._alarms.items(), key=lambda item: item[1].due_s)
            if alarm.on and track.id
        ]

    def clear(self) -> None:
        self._alarms = {}

    def _threat(self, motion: Motion, arrival_s: float, human: bool, on: bool) -> Threat | None:
        reach_m = self._config.path_width_m / 2 + min(motion.half_width_m, MAX_HALF_WIDTH_M) + (RELEASE_M if on else 0)
        reach_m += HUMAN_ROOM_M if human else -GRAZE_M
        now_m, drift_mps = motion.lateral_m, motion.drift_mps()
        then_m = now_m + drift_mps * arrival_s
        if abs(now_m) < reach_m and abs(then_m) < reach_m:
            return "collision"
        # A car that is only in the path now, or only later, is what every bend shows. People get the benefit of doubt.
        entering = abs(now_m) >= reach_m and then_m * math.copysign(1, now_m) < reach_m
        # Beside us, an error of range looks like drift, and a person's width tells range badly.
        plain = on or (abs(drift_mps) > MIN_CROSSING_MPS and motion.gauge == "height")
        return "crossing" if human and entering and plain else None
