"""Differentiable overlap of boxes, pair by pair, with broadcasting."""

import math

import torch
from torch import Tensor

EPSILON = 1e-6


def iou(a: Tensor, b: Tensor) -> Tensor:
    overlap, union = _overlap_and_union(a, b)
    return overlap / union


def generalised_iou(a: Tensor, b: Tensor) -> Tensor:
    """Rezatofighi et al., CVPR 2019."""
    overlap, union = _overlap_and_union(a, b)
    hull = _area(_hull(a, b)) + EPSILON
    return overlap / union - (hull - union) / hull


def hiou(a: Tensor, b: Tensor) -> Tensor:
    """Xing et al., 2021: IoU, less the differences between the rectangles that three pairs of corners span.

    Dividing them by the enclosing box's area is our reconstruction.
    """
    left, top, right, bottom = (a - b).abs().unbind(-1)
    top_right = right * top
    uneven = (top_right - right * bottom).abs() + (top_right - left * top).abs()
    return iou(a, b) - uneven / (_area(_hull(a, b)) + EPSILON)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """Zheng et al., AAAI 2020. An inside-out box, as a young network predicts, counts as empty."""
    plain = iou(a, b)
    hull = _hull(a, b)
    offset = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    aspect = (2 / math.pi * (_slope(a) - _slope(b))).square()
    balance = (aspect / (1 - plain + aspect + EPSILON)).detach()
    return plain - offset.square().sum(-1) / (hull.square().sum(-1) + EPSILON) - balance * aspect


OVERLAPS = {"iou": iou, "giou": generalised_iou, "ciou": complete_iou, "hiou": hiou}


def _overlap_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    overlap = _area(torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2]))
    return overlap, _area(a[..., 2:] - a[..., :2]) + _area(b[..., 2:] - b[..., :2]) - overlap + EPSILON


def _hull(a: Tensor, b: Tensor) -> Tensor:
    return torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])


def _area(size: Tensor) -> Tensor:
    size = size.clamp(min=0)
    return size[..., 0] * size[..., 1]


def _slope(xyxy: Tensor) -> Tensor:
    size = (xyxy[..., 2:] - xyxy[..., :2]).clamp(min=0.1)
    return torch.atan(size[..., 0] / size[..., 1])
