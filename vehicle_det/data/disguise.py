"""Changes that keep a network from learning a few thousand objects by heart."""

import cv2
import numpy as np

from vehicle_det.core.boxes import Boxes, clip_boxes
from vehicle_det.core.letterbox import PAD_GREY, Pixels
from vehicle_det.data.dataset import Labels

COVERED = (0.25, 0.55)  # of an object's height or width


def cover(canvas: Pixels, xyxy: Boxes, rng: np.random.Generator) -> None:
    """Hide the bottom or a side of one object, as a parked car would, behind an upturned piece of the same crop."""
    part, top = rng.uniform(*COVERED), rng.uniform(-0.1, 0.3)
    below = (-0.2, 1 - part, 1.2, 1.1)
    shares = np.array([below, below, (-0.2, top, part, 1.1), (1 - part, top, 1.2, 1.1)])[rng.integers(4)]
    area = np.tile(xyxy[:2], 2) + shares * np.tile(xyxy[2:] - xyxy[:2], 2)
    left, upper, right, lower = clip_boxes(area, *canvas.shape[:2]).astype(int)
    height, width = lower - upper, right - left
    row, column = rng.integers(canvas.shape[0] - height + 1), rng.integers(canvas.shape[1] - width + 1)
    canvas[upper:lower, left:right] = canvas[row : row + height, column : column + width][::-1].copy()


def shear(canvas: Pixels, labels: Labels, most: float, rng: np.random.Generator) -> tuple[Pixels, Labels]:
    """Boxes follow their centres and keep their size, since an object seldom reaches its box's corners."""
    height, width = canvas.shape[:2]
    along, down = rng.uniform(-most, most, 2)
    matrix = np.array([[1, along, -along * height / 2], [down, 1, -down * width / 2]])

    def moved(xyxy: Boxes) -> Boxes:
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        return np.asarray(xyxy + np.tile(centres @ matrix[:, :2].T + matrix[:, 2] - centres, 2), np.float32)

    sheared = cv2.warpAffine(canvas, matrix, (width, height), flags=cv2.INTER_LINEAR, borderValue=(PAD_GREY,) * 3)
    return np.asarray(sheared), Labels(moved(labels.xyxy), labels.class_ids, moved(labels.ignored_xyxy))
