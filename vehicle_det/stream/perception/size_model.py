"""How much taller an object is than is typical of its class: one small layer, fitted by `bench/fit_range.py`."""

import numpy as np

from vehicle_det.stream.perception import size_constants as fitted
from vehicle_det.stream.perception.camera import Floats

HIDDEN, OUTPUT = np.array(fitted.HIDDEN), np.array(fitted.OUTPUT)
BIAS, LOW, HIGH = (np.array(column)[:, None] for column in (fitted.BIAS, fitted.LOW, fitted.HIGH))


def size_factors(features: Floats) -> Floats:
    """(features, N) to N factors. Nothing is extrapolated beyond the span that was fitted."""
    features = np.minimum(np.maximum(features, LOW), HIGH)
    return np.exp(OUTPUT @ np.tanh(HIDDEN @ features + BIAS) + fitted.OFFSET)
