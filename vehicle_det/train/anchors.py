"""Automatic anchors: k-means on the training boxes."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from vehicle_det.core.errors import DataError
from vehicle_det.data.pictures import Pictures
from vehicle_det.train.overlap import OVERLAPS
from vehicle_det.train.recipe import AnchorDistance

SHAPE = (3, 3, 2)  # levels, anchors of a level, width and height
COUNT = SHAPE[0] * SHAPE[1]
MAX_PICTURES = 2000
ROUNDS = 50


def fit_anchors(pictures: Pictures, long_side: int, distance: AnchorDistance = "ratio") -> Tensor:
    """Smallest first."""
    sizes = []
    for index in range(0, len(pictures.samples), len(pictures.samples) // MAX_PICTURES + 1):
        bgr, labels = pictures[index]
        sizes.append((labels.xyxy[:, 2:] - labels.xyxy[:, :2]) * long_side / max(bgr.shape[:2]))
    wh = np.concatenate(sizes).clip(min=2).astype(np.float32)
    if len(wh) < COUNT:
        raise DataError(f"fitting anchors needs at least {COUNT} boxes, and there are {len(wh)}")
    anchors = _by_ratio(wh) if distance == "ratio" else cluster_by_overlap(torch.from_numpy(wh), OVERLAPS[distance])
    return anchors[anchors.prod(1).argsort()].view(SHAPE)


def at_origin(wh: Tensor) -> Tensor:
    """Boxes of these sizes that share their top-left corner. Round one centre, HIoU would be plain IoU."""
    return torch.nn.functional.pad(wh, (2, 0))


def cluster_by_overlap(wh: Tensor, overlap: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """K-means++ (Arthur and Vassilvitskii, 2007) on 1 - overlap. The libraries' k-means take no other distance."""

    def distances(centres: Tensor) -> Tensor:
        return 1 - overlap(at_origin(wh[:, None]), at_origin(centres))

    generator = torch.Generator().manual_seed(0)
    centres = wh[torch.randint(len(wh), (1,), generator=generator)]
    while len(centres) < COUNT:
        chances = distances(centres).amin(1).square() + 1e-12  # the boxes may have fewer sizes than there are anchors
        centres = torch.cat([centres, wh[torch.multinomial(chances, 1, generator=generator)]])
    for _ in range(ROUNDS):
        nearest = distances(centres).argmin(1, keepdim=True).expand_as(wh)
        centres = centres.scatter_reduce(0, nearest, wh, "mean", include_self=False)
    return centres


def _by_ratio(wh: np.ndarray) -> Tensor:
    """Sizes are clustered by their logarithms, since YOLOv5 matches an anchor by ratio."""
    cv2.setRNGSeed(0)
    centres = cv2.kmeans(np.log(wh), COUNT, None, (cv2.TERM_CRITERIA_MAX_ITER, ROUNDS, 0), 5, cv2.KMEANS_PP_CENTERS)[2]  # type: ignore[call-overload]
    return torch.from_numpy(np.exp(centres))
