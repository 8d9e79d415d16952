"""Geometry of (N, 4) boxes in the one box format: left, top, right, bottom."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float32]


def box_area(xyxy: Boxes) -> NDArray[np.float32]:
    return (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])


def box_overlap(a: Boxes, b: Boxes) -> NDArray[np.float32]:
    """(len(a), len(b)) areas of intersection."""
    width = np.minimum(a[:, 2, None], b[:, 2]) - np.maximum(a[:, 0, None], b[:, 0])
    height = np.minimum(a[:, 3, None], b[:, 3]) - np.maximum(a[:, 1, None], b[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def box_iou(a: Boxes, b: Boxes) -> NDArray[np.float32]:
    """(len(a), len(b)) intersections over union."""
    overlap = box_overlap(a, b)
    return np.asarray(overlap / np.maximum(box_area(a)[:, None] + box_area(b) - overlap, 1e-9), np.float32)


def clip_boxes(xyxy: Boxes, height: float, width: float) -> Boxes:
    return np.minimum(np.maximum(xyxy, 0), np.array([width, height, width, height], np.float32))
