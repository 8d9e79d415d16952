"""How one tracked object moves relative to the vehicle."""

import math

from vehicle_det.stream.perception.filters import Accelerating, Steady
from vehicle_det.stream.perception.ranging import MIN_RANGE_M, Sighting

# Sigmas: before anything is seen, and of what changes in a second.
SPEED_MPS, ACCELERATION_MPS2, JERK = 15.0, 1.0, 1.5
DRIFT_MPS, DRIFT_AGILITY = 2.0, 0.5
BEARING_M = 0.05

JITTER_S = 0.06  # boxes closer together than this share their errors
SCALE_S = 1.0  # an object's size is averaged over this long
MAX_UNMEASURED_S = 0.6
MAX_JUMP = 0.3  # a larger change of size is another object, or another part of it
MIN_AGE_S = 0.25
MAX_TTC_S = 60.0


class Motion:
    """Speed comes from the growth of the box, and the object's size only scales it. So neither a better guess of the
    size nor a bump in the road looks like motion, and the time to collision does not depend on either."""

    __slots__ = ("_across", "_along", "_gauge", "_scale", "_started_s", "half_width_m", "measured_s")

    def __init__(self, seen: Sighting, time_s: float) -> None:
        self._start(seen, time_s)

    def update(self, seen: Sighting, time_s: float) -> None:
        """`seen` must have a gauge."""
        along, dt = self._along, time_s - self.measured_s
        if dt <= 0:
            return
        along.predict(dt, JERK**2)
        if dt > MAX_UNMEASURED_S or along.value < MIN_RANGE_M:
            return self._start(seen, time_s)
        if seen.gauge != self._gauge:
            self._gauge, factor = seen.gauge, seen.gauge_m / along.value
            along.rescale(factor)
            self._across.value *= factor
            self._scale /= factor
        elif abs(seen.gauge_m / along.value - 1) > MAX_JUMP + 2 * along.rate_sigma * dt / along.value:
            return self._start(seen, time_s)
        shared = max(1.0, JITTER_S / dt)
        along.correct(seen.gauge_m, shared * (seen.jitter * seen.gauge_m) ** 2)
        if seen.gauge == "height":
            share = min(dt / min(time_s - self._started_s + dt, SCALE_S), 1.0)
            self._scale += share * (seen.range_m / seen.gauge_m - self._scale)
        to_gauge = seen.gauge_m / seen.range_m
        self._across.predict(dt, DRIFT_AGILITY**2)
        self._across.correct(seen.lateral_m * to_gauge, shared * (BEARING_M + seen.jitter * abs(seen.lateral_m)) ** 2)
        self.half_width_m, self.measured_s = seen.half_width_m, time_s

    @property
    def range_m(self) -> float:
        return max(self._along.value * self._scale, MIN_RANGE_M)

    @property
    def lateral_m(self) -> float:
        return self._across.value * self._scale

    def closing_mps(self) -> float | None:
        """None until it is known to within 2 m/s, or a third."""
        along = self._along
        if self.measured_s - self._started_s < MIN_AGE_S or along.rate_sigma > max(2.0, abs(along.rate) / 3):
            return None
        return -along.rate * self._scale

    def ttc_s(self) -> float | None:
        """Range over closing speed; None unless the object is clearly getting nearer."""
        along = self._along
        return along.value / -along.rate if -along.rate > max(along.rate_sigma, along.value / MAX_TTC_S) else None

    def arrival_s(self, bumper_m: float) -> float:
        """When the gap closes, counting as much of the acceleration as stands out from the noise. Infinite if never."""
        along = self._along
        gap, speed = max(along.value - bumper_m / self._scale, 0.0), -along.rate
        if speed < along.rate_sigma:
            return math.inf
        clear = max(abs(along.acceleration) - along.acceleration_sigma / 2, 0.0)
        square = speed * speed - 2 * gap * math.copysign(clear, along.acceleration)
        return 2 * gap / (speed + math.sqrt(square)) if square > 0 else math.inf

    def drift_mps(self) -> float:
        """As much of the sideways speed as stands out from the noise."""
        rate = self._across.rate
        return math.copysign(max(abs(rate) - math.sqrt(self._across.rate_variance) / 2, 0.0), rate) * self._scale

    def _start(self, seen: Sighting, time_s: float) -> None:
        self._gauge, self._scale = seen.gauge, seen.range_m / seen.gauge_m
        variance = (seen.jitter * seen.gauge_m) ** 2
        self._along = Accelerating(seen.gauge_m, variance, SPEED_MPS**2, ACCELERATION_MPS2**2)
        self._across = Steady(seen.lateral_m / self._scale, BEARING_M**2 + variance / 25, DRIFT_MPS**2)
        self.half_width_m = seen.half_width_m
        self._started_s = self.measured_s = time_s
