"""The output stage: ODConv, then a box and class scores for every cell, with no anchor shapes."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vehicle_det.model.architecture import Activation, Head
from vehicle_det.model.backbone import STRIDES
from vehicle_det.model.blocks import Normed, conv
from vehicle_det.model.odconv import ODConv

PRIOR_LOGIT = -5.0  # nearly every cell is background
CELLS_PER_UNIT = 2.0  # of a regressed distance


class Predictions(NamedTuple):
    """Always FP32, which pixel coordinates need. A is the number of cells of all levels."""

    xyxy: Tensor  # (B, A, 4), input pixels
    logits: Tensor  # (B, A, classes)
    centres: Tensor  # (A, 2), x then y
    strides: Tensor  # (A, 1)


class DistanceHead(nn.Module):
    """Each cell regresses its distances to the four sides of a box."""

    def __init__(self, in_chs: Sequence[int], classes: int, head: Head, act: Activation) -> None:
        super().__init__()
        self.towers = nn.ModuleList(_tower(*widths, head, act) for widths in zip(in_chs, head.channels, strict=True))
        self.outputs = nn.ModuleList(_output(width, classes) for width in head.channels)

    def forward(self, maps: Sequence[Tensor]) -> Predictions:
        levels = [output(tower(x)) for x, tower, output in zip(maps, self.towers, self.outputs, strict=True)]
        raw = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], 1).float()
        cells = torch.cat([_cells(level, stride) for level, stride in zip(levels, STRIDES, strict=True)])
        centres, strides = cells[:, :2], cells[:, 2:]
        reach = torch.cat([-strides, -strides, strides, strides], 1) * CELLS_PER_UNIT
        return Predictions(raw[..., :4] * reach + torch.cat([centres, centres], 1), raw[..., 4:], centres, strides)


def _tower(in_chs: int, out_chs: int, head: Head, act: Activation) -> nn.Sequential:
    last: nn.Module
    if head.odconv_kernels:
        normed = Normed(nn.Identity(), out_chs, act)
        last = ODConv(in_chs, out_chs, head.odconv_kernel, kernels=head.odconv_kernels, before_filter=normed)
    else:
        last = conv(in_chs, out_chs, act, head.odconv_kernel)
    return nn.Sequential(conv(in_chs, in_chs, act, 3), last)


def _output(in_chs: int, classes: int) -> nn.Conv2d:
    layer = nn.Conv2d(in_chs, 4 + classes, 1)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.tensor([1.0] * 4 + [PRIOR_LOGIT] * classes))
    return layer


def _cells(level: Tensor, stride: int) -> Tensor:
    """(H * W, 3): each cell's centre and stride."""
    rows, columns = ((torch.arange(side, device=level.device).float() + 0.5) * stride for side in level.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, x * 0 + stride], 2).reshape(-1, 3)
