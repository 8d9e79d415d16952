"""Where the road is, judged from the camera's mounting and from everything that stands on it."""

import math

import numpy as np
from numpy.typing import NDArray

from vehicle_det.stream.perception.camera import Floats

# Sigmas in radians, but for SIZE, which is a share.
UNKNOWN_PITCH, LEARNT_PITCH = 0.04, 0.005
SWAY, CAMBER, BUMP = 0.008, 0.025, 0.003
SIZE = 0.07
LEARNING_S = 3.0
CUES = 4


class Ground:
    """The road as a plane. Its horizon is a line whose height and tilt change a little with every frame."""

    def __init__(self, pitch_deg: float | None) -> None:
        self.horizon = -math.tan(math.radians(pitch_deg or 0.0))  # a slope, positive below the camera's axis
        self.variance = UNKNOWN_PITCH**2 if pitch_deg is None else 0.0

    def cues(self, bearing: Floats, foot: Floats, drop: Floats, witness: NDArray[np.bool_], dt: float) -> Floats:
        """(CUES, N): how far each foot is from where a typical object's would be, and how much that says.

        `drop` is how far below the horizon a typical object of that apparent height would stand. The first two rows
        trust the mounting alone. The others use the plane through the other `witness` boxes. No row depends on the
        camera's height or focal length. A pitch that was not given is learnt over `dt`.
        """
        miss = foot - drop - self.horizon
        level_variance = self.variance + SWAY**2
        prior = level_variance + CAMBER**2 * bearing * bearing
        # A lorry taken for a car misses by far, and must not tilt the road for the rest.
        weight = witness / (BUMP**2 + (SIZE * drop) ** 2 + np.maximum(miss * miss - 4 * prior, 0))
        moment = weight * bearing
        a, b, c = weight.sum() + 1 / level_variance, moment.sum(), moment @ bearing + 1 / CAMBER**2
        inverse = 1 / (a * c - b * b)
        pull, twist = weight @ miss, moment @ miss
        level, tilt = (c * pull - b * twist) * inverse, (a * twist - b * pull) * inverse
        spread = (c + bearing * (a * bearing - 2 * b)) * inverse
        without_self = 1 / (1 - weight * spread)
        if self.variance:
            share = min(dt / LEARNING_S, 1.0)
            self.horizon += share * level
            self.variance = max(self.variance + share * (c * inverse - level_variance), LEARNT_PITCH**2)
        misses = np.array([miss, (miss - level - tilt * bearing) * without_self])
        sigmas = np.sqrt(np.array([prior, spread * without_self]) + (BUMP**2 + (0.1 * drop) ** 2))
        return np.concatenate([np.arcsinh(misses / sigmas), 0.1 * drop / sigmas])
