"""Differentiable overlap of boxes, pair by pair, with broadcasting."""

import math

import torch
from torch import Tensor

EPSILON = 1e-6


def iou(a: Tensor, b: Tensor) -> Tensor:
    overlap = _area(torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2]))
    return overlap / (_area(a[..., 2:] - a[..., :2]) + _area(b[..., 2:] - b[..., :2]) - overlap + EPSILON)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """Zheng et al., AAAI 2020. An inside-out box, as a young network predicts, counts as empty."""
    plain = iou(a, b)
    hull = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    offset = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    aspect = (2 / math.pi * (_slope(a) - _slope(b))).square()
    balance = (aspect / (1 - plain + aspect + EPSILON)).detach()
    return plain - offset.square().sum(-1) / (hull.square().sum(-1) + EPSILON) - balance * aspect


def _area(size: Tensor) -> Tensor:
    size = size.clamp(min=0)
    return size[..., 0] * size[..., 1]


def _slope(xyxy: Tensor) -> Tensor:
    size = (xyxy[..., 2:] - xyxy[..., :2]).clamp(min=0.1)
    return torch.atan(size[..., 0] / size[..., 1])
