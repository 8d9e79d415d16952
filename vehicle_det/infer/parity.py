"""Whether two runs of one model agree. Exports and new engines must pass this."""

import numpy as np

from vehicle_det.core.spec import Precision
from vehicle_det.infer.backend import Candidates

COMPARED_ROWS = 30
TIE = 1.05  # FP16 may put scores within this factor in either order
TOLERANCE: dict[Precision, float] = {"fp32": 0.002, "fp16": 0.02, "int8": 0.1}


def disagreement(expected: Candidates, actual: Candidates, top_rows: bool = False) -> float:
    """Mean gap between each side's best rows and their nearest rows on the other, whatever the order.

    A gap is the larger of the scores' difference and the corners' difference over the box's size. With `top_rows`,
    the shorter side, or both, hold only the best cells, so a row that ties with their last need not be among them.
    """
    if not (np.isfinite(expected).all() and np.isfinite(actual).all()):
        return float("inf")
    return max(_gap(expected, actual, top_rows), _gap(actual, expected, top_rows))


def _gap(ours: Candidates, theirs: Candidates, top_rows: bool) -> float:
    best = ours[np.argsort(-ours[:, 4:].max(axis=1))[:COMPARED_ROWS]]
    size = np.maximum((best[:, 2:4] - best[:, :2]).max(axis=1), 16)
    gaps = np.abs(best[:, None] - theirs)
    gaps[..., :4] /= size[:, None, None]
    if top_rows and len(theirs) <= len(ours):
        gaps[best[:, 4:].max(axis=1) <= TIE * theirs[:, 4:].max(axis=1).min(), :, :4] = 0
    return float(gaps.max(axis=2).min(axis=1).mean())
