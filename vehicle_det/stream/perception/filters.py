"""Kalman filters in one dimension, driven by elapsed time. Plain floats beat numpy at this size."""

import math

OUTLIER_SIGMAS = 2.5


class Steady:
    """A value and its rate, under white-noise acceleration."""

    __slots__ = ("_covariance", "rate", "rate_variance", "value", "variance")

    def __init__(self, value: float, variance: float, rate_variance: float) -> None:
        self.value, self.rate = value, 0.0
        self.variance, self._covariance, self.rate_variance = variance, 0.0, rate_variance

    def predict(self, dt: float, noise: float) -> None:
        """`noise` is the variance that the rate gains in a second."""
        gained = noise * dt
        self.value += self.rate * dt
        self.variance += dt * (2 * self._covariance + dt * (self.rate_variance + gained / 3))
        self._covariance += dt * (self.rate_variance + gained / 2)
        self.rate_variance += gained

    def correct(self, measured: float, variance: float) -> None:
        total = self.variance + variance
        pull, kept = (measured - self.value) / total, variance / total
        self.value += self.variance * pull
        self.rate += self._covariance * pull
        self.rate_variance -= self._covariance * self._covariance / total
        self.variance *= kept
        self._covariance *= kept


class Accelerating:
    """A value, its rate and its acceleration, under white-noise jerk. Wild measurements are given less weight."""

    __slots__ = ("_p", "acceleration", "rate", "value")

    def __init__(self, value: float, variance: float, rate_variance: float, acceleration_variance: float) -> None:
        self.value, self.rate, self.acceleration = value, 0.0, 0.0
        self._p = (variance, 0.0, 0.0, rate_variance, 0.0, acceleration_variance)  # the upper triangle, by rows

    @property
    def rate_sigma(self) -> float:
        return math.sqrt(abs(self._p[3]))

    @property
    def acceleration_sigma(self) -> float:
        return math.sqrt(abs(self._p[5]))

    def predict(self, dt: float, noise: float) -> None:
        """`noise` is the variance that the acceleration gains in a second."""
        half, gained = dt * dt / 2, noise * dt
        self.value += self.rate * dt + self.acceleration * half
        self.rate += self.acceleration * dt
        xx, xv, xa, vv, va, aa = self._p
        xx, xv, xa = xx + dt * xv + half * xa, xv + dt * vv + half * va, xa + dt * va + half * aa
        vv, va = vv + dt * va, va + dt * aa
        self._p = (
            xx + dt * xv + half * (xa + gained * half / 5),
            xv + dt * (xa + gained * half / 4),
            xa + gained * half / 3,
            vv + dt * (va + gained * dt / 3),
            va + gained * dt / 2,
            aa + gained,
        )

    def correct(self, measured: float, variance: float) -> None:
        xx, xv, xa, vv, va, aa = self._p
        surprise = measured - self.value
        total = max(xx + variance, surprise * surprise / OUTLIER_SIGMAS**2)
        gain_x, gain_v, gain_a = xx / total, xv / total, xa / total
        self.value += gain_x * surprise
        self.rate += gain_v * surprise
        self.acceleration += gain_a * surprise
        kept = 1 - gain_x
        self._p = (xx * kept, xv * kept, xa * kept, vv - gain_v * xv, va - gain_v * xa, aa - gain_a * xa)
