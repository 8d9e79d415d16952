"""Which detection found which object in one picture, at IoU 0.5."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.boxes import Boxes, box_area, box_iou, box_overlap
from vehicle_det.core.detections import Detections
from vehicle_det.data.dataset import Labels

MIN_IOU = 0.5
NONE = -1


class Matches(NamedTuple):
    objects: NDArray[np.intp]  # for each detection, the row of its object, or NONE
    false: NDArray[np.bool_]  # for each detection: it has no object, and is not in an ignored area


def match(labels: Labels, found: Detections, across_classes: bool = False) -> Matches:
    """Best score first, each detection takes the free object of its class that it overlaps most.

    With `across_classes`, those left over then take objects of other classes.
    """
    objects = np.full(len(found), NONE, np.intp)
    iou = box_iou(found.xyxy, labels.xyxy)
    same = found.class_ids[:, None] == labels.class_ids
    for allowed in (same, ~same)[: 1 + across_classes]:
        for row in np.flatnonzero((iou * allowed >= MIN_IOU).any(axis=1) & (objects == NONE)):
            overlaps = iou[row] * allowed[row]
            if overlaps[best := overlaps.argmax()] >= MIN_IOU:
                objects[row], iou[:, best] = best, 0
    return Matches(objects, (objects == NONE) & (covered(found.xyxy, labels.ignored_xyxy) < MIN_IOU))


def covered(xyxy: Boxes, areas: Boxes) -> NDArray[np.float32]:
    """The largest share of each box that lies in one of the areas."""
    if not len(areas):
        return np.zeros(len(xyxy), xyxy.dtype)
    return box_overlap(areas, xyxy).max(axis=0) / np.maximum(box_area(xyxy), 1e-9)
