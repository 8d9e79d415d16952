"""Whether two runs of one model agree. Exports and new engines must pass this."""

import numpy as np

from vehicle_det.core.spec import Precision
from vehicle_det.infer.backend import Candidates

COMPARED_ROWS = 30
TOLERANCE: dict[Precision, float] = {"fp32": 0.002, "fp16": 0.02, "int8": 0.1}


def disagreement(expected: Candidates, actual: Candidates) -> float:
    """Mean gap between each side's best rows and their nearest rows on the other, whatever the order.

    A gap is the larger of the scores' difference and the corners' difference over the box's size.
    """
    if not (np.isfinite(expected).all() and np.isfinite(actual).all()):
        return float("inf")
    return max(_gap(expected, actual), _gap(actual, expected))


def _gap(ours: Candidates, theirs: Candidates) -> float:
    best = ours[np.argsort(-ours[:, 4:].max(axis=1))[:COMPARED_ROWS]]
    size = np.maximum((best[:, 2:4] - best[:, :2]).max(axis=1), 16)
    gaps = np.abs(best[:, None] - theirs)
    gaps[..., :4] /= size[:, None, None]
    return float(gaps.max(axis=2).min(axis=1).mean())
