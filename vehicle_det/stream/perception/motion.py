"""How one tracked object moves relative to the vehicle."""

import math
from collections.abc import Sequence

from vehicle_det.core.letterbox import Pixels
from vehicle_det.stream.perception.filters import Accelerating, Steady
from vehicle_det.stream.perception.looming import Looming
from vehicle_det.stream.perception.ranging import MIN_RANGE_M, Sighting

# Sigmas: before anything is seen, and of what changes in a second.
SPEED_MPS, ACCELERATION_MPS2, JERK, CALM_JERK = 15.0, 0.7, 2.5, 0.6
DRIFT_MPS, DRIFT_AGILITY = 2.0, 0.5
BEARING_M = 0.05

JITTER_S = 0.1  # boxes closer together than this share their errors
# Acceleration is believed in full where range is measured this well, and not at all from twice that. Beyond, and in a
# walker's box, what looks like acceleration is mostly error.
SHARP_M = 0.4
SCALE_S = 1.0  # an object's size is averaged over this long
LOOKS = 5  # and what its pixels say of its size, over this many looks
MAX_UNMEASURED_S = 0.6
MAX_JUMP = 0.3  # a larger change of size is another object, or another part of it
MIN_AGE_S = 0.25
MAX_TTC_S = 60.0
DOUBT_SIGMAS = 0.5  # taken off each estimate before it can cause a warning


class Motion:
    """Speed comes from the object's growth in the picture, and its size only scales that. So neither a better guess of
    the size nor a bump in the road looks like motion, and the time to collision depends on neither.

    The filters work in a unit of their own, near a metre, that the first box sets.
    """

    def __init__(self, seen: Sighting, time_s: float, human: bool) -> None:
        self._human = human
        self._start(seen, time_s)

    def _start(self, seen: Sighting, time_s: float) -> None:
        self.gauge, self._per_gauge_m, self._metres = seen.gauge, 1.0, seen.range_m / seen.gauge_m
        self._sharpness = 0.0
        self._look, self._looks, self.looked_s = 1.0, 0, -math.inf
        self._last = seen.gauge_m  # what the next growth applies to
        self._looming: Looming | None = None
        variance, lateral = (seen.jitter * seen.gauge_m) ** 2, seen.lateral_m / self._metres
        self._along = Accelerating(seen.gauge_m, variance, SPEED_MPS**2, ACCELERATION_MPS2**2)
        self._across = Steady(lateral, (BEARING_M + seen.jitter * abs(lateral)) ** 2, DRIFT_MPS**2)
        self.half_width_m = seen.half_width_m
        self._started_s = self.measured_s = time_s

    def update(self, seen: Sighting, time_s: float, bgr: Pixels | None, xyxy: Sequence[float]) -> None:
        """`seen` must have a gauge. With `bgr`, growth is measured on the pixels, and on the box only if that fails."""
        along, dt = self._along, time_s - self.measured_s
        if dt <= 0:
            return
        self._looming = None if bgr is None else self._looming or Looming()
        growth = self._looming.growth(bgr, xyxy, time_s) if self._looming and bgr is not None else None
        along.predict(dt, (CALM_JERK + self._sharpness * (JERK - CALM_JERK)) ** 2)
        if dt > MAX_UNMEASURED_S or along.value < MIN_RANGE_M:
            return self._start(seen, time_s)
        shared = JITTER_S / dt if dt < JITTER_S else 1.0
        if growth:
            measured = self._last = self._last / growth.factor
            along.correct(measured, (growth.sigma * measured) ** 2)
            self.gauge, self._per_gauge_m = seen.gauge, measured / seen.gauge_m
        elif seen.gauge == self.gauge:
            measured = seen.gauge_m * self._per_gauge_m
            if abs(measured - along.value) > MAX_JUMP * along.value + 2 * along.rate_sigma * dt:
                return self._start(seen, time_s)
            along.correct(measured, shared * (seen.jitter * measured) ** 2)
            self._last = along.value
        else:
            measured = self._last = along.value
            self.gauge, self._per_gauge_m = seen.gauge, measured / seen.gauge_m
        if not self._human:
            noise_m = (growth.sigma if growth else seen.jitter) * seen.range_m
            self._sharpness = 0.0 if noise_m > 2 * SHARP_M else min(2 - noise_m / SHARP_M, 1.0)
        if seen.look:
            self._looks = min(self._looks + 1, LOOKS)
            self._look += (seen.look - self._look) / self._looks
        if not seen.rough:
            share = min(dt / min(time_s - self._started_s + dt, SCALE_S), 1.0)
            self._metres += share * (seen.range_m / (seen.look or 1.0) * self._look / measured - self._metres)
        lateral = seen.lateral_m / seen.range_m * measured
        self._across.predict(dt, DRIFT_AGILITY**2)
        self._across.correct(lateral, shared * (BEARING_M + seen.jitter * abs(lateral)) ** 2)
        self.half_width_m, self.measured_s = seen.half_width_m, time_s

    @property
    def range_m(self) -> float:
        return max(self._along.value * self._metres, MIN_RANGE_M)

    @property
    def lateral_m(self) -> float:
        return self._across.value * self._metres

    def closing(self) -> tuple[float, float | None] | None:
        """Closing speed, once it is known to within 2 m/s or a third, and range over it if it is clearly positive."""
        along = self._along
        speed, sigma = -along.rate, along.rate_sigma
        if self.measured_s - self._started_s < MIN_AGE_S or (sigma > 2 and sigma > abs(speed) / 3):
            return None
        return speed * self._metres, along.value / speed if speed > sigma and speed * MAX_TTC_S > along.value else None

    def arrival_s(self, bumper_m: float) -> float:
        """When the gap closes, on as much speed and acceleration as stands out from the noise. Infinite if never."""
        along = self._along
        acceleration = _beyond(along.acceleration, along.acceleration_sigma)
        return self._closed_s(bumper_m, -_beyond(along.rate, along.rate_sigma), acceleration)

    def likeliest_s(self, bumper_m: float) -> float:
        """The same as a figure to show: it is gap over speed, unless the object is plainly braking."""
        along = self._along
        return self._closed_s(bumper_m, -along.rate, min(along.acceleration + along.acceleration_sigma, 0.0))

    def _closed_s(self, bumper_m: float, speed: float, acceleration: float) -> float:
        gap = max(self._along.value - bumper_m / self._metres, 0.0)
        square = speed * speed - 2 * gap * self._sharpness * acceleration
        return 2 * gap / (speed + math.sqrt(square)) if speed > 0 and square > 0 else math.inf

    def drift_mps(self) -> float:
        """As much of the sideways speed as stands out from the noise."""
        return _beyond(self._across.rate, math.sqrt(self._across.rate_variance)) * self._metres


def _beyond(value: float, sigma: float) -> float:
    doubt = DOUBT_SIGMAS * sigma
    return value - doubt if value > doubt else value + doubt if value < -doubt else 0.0
