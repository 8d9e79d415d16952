"""Pasting one labelled picture onto another."""

import cv2
import numpy as np

from vehicle_det.core.boxes import box_area, clip_boxes
from vehicle_det.core.letterbox import Pixels
from vehicle_det.data.dataset import Labels

MAX_COVERED = 0.55  # of an object's area, by one patch
FEATHER = 0.2  # of a patch's shorter side, at most
TRIES = 4


def paste(canvas: Pixels, labels: Labels, patch: Pixels, patch_labels: Labels, rng: np.random.Generator) -> Labels:
    """Blend `patch` into `canvas` where it hides no object too well, or leave it out. A covered box stays whole."""
    height, width = patch.shape[:2]
    for _ in range(TRIES):
        top, left = rng.integers(canvas.shape[0] - height + 1), rng.integers(canvas.shape[1] - width + 1)
        corner = np.array([left, top, left, top], np.float32)
        if (box_area(clip_boxes(labels.xyxy - corner, height, width)) <= MAX_COVERED * box_area(labels.xyxy)).all():
            under, feather = canvas[top : top + height, left : left + width], rng.uniform(0, FEATHER)
            alpha = np.outer(*(_ramp(side, 1 + feather * min(height, width)) for side in (height, width)))
            under[:] = cv2.blendLinear(patch, under, alpha, 1 - alpha)
            return joined([labels, shifted(patch_labels, left, top)])
    return labels


def shifted(labels: Labels, right: int, down: int) -> Labels:
    corner = np.array([right, down, right, down], np.float32)
    return Labels(labels.xyxy + corner, labels.class_ids, labels.ignored_xyxy + corner)


def joined(parts: list[Labels]) -> Labels:
    return Labels(*map(np.concatenate, zip(*((x.xyxy, x.class_ids, x.ignored_xyxy) for x in parts), strict=True)))


def _ramp(length: int, edge: float) -> np.ndarray:
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 1
    return np.asarray(np.minimum(from_edge / edge, 1), np.float32)
