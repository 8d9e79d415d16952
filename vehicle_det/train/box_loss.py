"""What a found box costs against its true box. Every head's loss uses this."""

import math

import torch
from torch import Tensor

from vehicle_det.train.overlap import OVERLAPS
from vehicle_det.train.recipe import Box

MIN_SIDE_PX = 0.01


def box_loss(found: Tensor, truth: Tensor, strides: Tensor | float, crop_px: int, box: Box) -> Tensor:
    """Pair by pair, with broadcasting. `crop_px` is the area of the picture that holds the boxes."""
    cost = _squared_error(found, truth, strides) if box.loss == "squared" else 1 - OVERLAPS[box.loss](found, truth)
    if box.weight == "none":
        return cost
    share = (truth[..., 2:] - truth[..., :2]).prod(-1) / crop_px
    return cost * (2 - share if box.weight == "linear" else 1 + torch.cos(math.pi / 2 * share))


def _squared_error(found: Tensor, truth: Tensor, strides: Tensor | float) -> Tensor:
    """YOLOv3's: of the centre in cells, and of the logarithm of each side."""
    shift = (found[..., :2] + found[..., 2:] - truth[..., :2] - truth[..., 2:]) / 2 / strides
    ours, theirs = ((each[..., 2:] - each[..., :2]).clamp(min=MIN_SIDE_PX) for each in (found, truth))
    return (shift.square() + (ours / theirs).log().square()).sum(-1)
