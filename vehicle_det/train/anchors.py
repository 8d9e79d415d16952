"""Automatic anchors: k-means on the training boxes."""

import cv2
import numpy as np
import torch
from torch import Tensor

from vehicle_det.core.errors import DataError
from vehicle_det.data.pictures import Pictures

SHAPE = (3, 3, 2)  # levels, anchors of a level, width and height
COUNT = SHAPE[0] * SHAPE[1]
MAX_PICTURES = 2000


def fit_anchors(pictures: Pictures, long_side: int) -> Tensor:
    """Smallest first. Sizes are clustered by their logarithms, since an anchor is matched by ratio."""
    sizes = []
    for index in range(0, len(pictures.samples), len(pictures.samples) // MAX_PICTURES + 1):
        bgr, labels = pictures[index]
        sizes.append((labels.xyxy[:, 2:] - labels.xyxy[:, :2]) * long_side / max(bgr.shape[:2]))
    logs = np.log(np.concatenate(sizes).clip(min=2), dtype=np.float32)
    if len(logs) < COUNT:
        raise DataError(f"fitting anchors needs at least {COUNT} boxes, and there are {len(logs)}")
    cv2.setRNGSeed(0)
    centres = cv2.kmeans(logs, COUNT, None, (cv2.TERM_CRITERIA_MAX_ITER, 50, 0), 5, cv2.KMEANS_PP_CENTERS)[2]  # type: ignore[call-overload]
    return torch.from_numpy(np.exp(centres[centres.sum(axis=1).argsort()])).view(SHAPE)
