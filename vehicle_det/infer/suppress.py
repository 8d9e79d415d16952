"""From a graph's candidates to one box per object."""

import cv2
import numpy as np

from vehicle_det.core.detections import Detections
from vehicle_det.infer.backend import Candidates

MAX_CANDIDATES = 3000  # bounds the time without a clock, so that load never changes the result
MAX_DETECTIONS = 300
MAX_IOU = 0.55
CLASS_GAP_PX = 1e5


def suppress(candidates: Candidates, min_score: float) -> Detections:
    """Greedy non-maximum suppression within each class. Boxes stay in input pixels."""
    by_class = np.ascontiguousarray(candidates[:, 4:].T)  # numpy reduces a short last axis slowly
    best = by_class.max(axis=0)
    rows = np.flatnonzero(best >= min_score)
    if len(rows) > MAX_CANDIDATES:
        rows = rows[np.argpartition(-best[rows], MAX_CANDIDATES)[:MAX_CANDIDATES]]
    found = Detections(candidates[rows, :4], best[rows], by_class[:, rows].argmax(axis=0).astype(np.int32))
    # Moving the classes apart lets one pass serve them all.
    xywh = found.xyxy.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    xywh[:, 0] += found.class_ids * CLASS_GAP_PX
    kept = cv2.dnn.NMSBoxes(xywh, found.scores, 0.0, MAX_IOU)  # type: ignore[arg-type]
    return found[np.asarray(kept, np.intp).reshape(-1)[:MAX_DETECTIONS]]
