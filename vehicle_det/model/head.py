"""The output stage: a box and class scores for every cell of every level."""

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
    """Always FP32, which pixel coordinates need. A counts the boxes of all levels, cell by cell."""

    xyxy: Tensor  # (B, A, 4), input pixels
    logits: Tensor  # (B, A, classes)
    centres: Tensor  # (A, 2) of the cells, x then y
    strides: Tensor  # (A, 1)
    objectness: Tensor | None = None  # (B, A, 1) logits, from an anchor head

    def scores(self) -> Tensor:
        scores = self.logits.sigmoid()
        return scores if self.objectness is None else scores * self.objectness.sigmoid()


class DistanceHead(nn.Module):
    """Each cell regresses its distances to the four sides of a box."""

    boxes_per_cell = 1
    shared_outputs = 4  # of each box, before its class scores

    def __init__(self, in_chs: Sequence[int], classes: int, head: Head, act: Activation) -> None:
        super().__init__()
        self.towers = _towers(in_chs, head, act)
        self.outputs = _outputs(head.channels or in_chs, [1.0] * 4 + [PRIOR_LOGIT] * classes)

    def forward(self, maps: Sequence[Tensor]) -> Predictions:
        levels = _levels(maps, self.towers, self.outputs)
        raw = torch.cat([level.flatten(1, 2) for level in levels], 1).float()
        cells = torch.cat([_cells(level, stride) for level, stride in zip(levels, STRIDES, strict=True)])
        centres, strides = cells[:, :2], cells[:, 2:]
        reach = torch.cat([-strides, -strides, strides, strides], 1) * CELLS_PER_UNIT
        return Predictions(raw[..., :4] * reach + torch.cat([centres, centres], 1), raw[..., 4:], centres, strides)


class AnchorHead(nn.Module):
    """YOLOv5's: each cell shifts three anchor boxes by up to a cell, and scales them by up to four."""

    boxes_per_cell = 3
    shared_outputs = 5
    anchors: Tensor  # (levels, 3, 2) widths and heights in input pixels; training fits them to its data

    def __init__(self, in_chs: Sequence[int], classes: int, head: Head, act: Activation) -> None:
        super().__init__()
        self.towers = _towers(in_chs, head, act)
        self.outputs = _outputs(head.channels or in_chs, ([0.0] * 4 + [PRIOR_LOGIT] + [0.0] * classes) * 3)
        self.register_buffer("anchors", torch.tensor(STRIDES).view(-1, 1, 1) * torch.tensor([[2.0, 4], [4, 4], [4, 2]]))

    def forward(self, maps: Sequence[Tensor]) -> Predictions:
        levels = _levels(maps, self.towers, self.outputs)
        per_box = int(levels[0].shape[3]) // self.boxes_per_cell
        raw = torch.cat([level.reshape(level.shape[0], -1, per_box) for level in levels], 1).float()
        priors = torch.cat([_priors(*each) for each in zip(levels, STRIDES, self.anchors.float(), strict=True)])
        centres, strides, anchors = priors[:, :2], priors[:, 2:3], priors[:, 3:]
        shift, scale = (2 * raw[..., :4].sigmoid()).split(2, 2)
        middle, half = centres + (shift - 1) * strides, scale * scale * anchors / 2
        return Predictions(torch.cat([middle - half, middle + half], 2), raw[..., 5:], centres, strides, raw[..., 4:5])


HEADS: dict[str, type[DistanceHead | AnchorHead]] = {"distance": DistanceHead, "anchor": AnchorHead}


def _towers(in_chs: Sequence[int], head: Head, act: Activation) -> nn.ModuleList:
    if head.channels is None:
        return nn.ModuleList(nn.Identity() for _ in in_chs)
    return nn.ModuleList(_tower(*widths, head, act) for widths in zip(in_chs, head.channels, strict=True))


def _tower(in_chs: int, out_chs: int, head: Head, act: Activation) -> nn.Sequential:
    last: nn.Module
    if head.odconv_kernels:
        normed = Normed(nn.Identity(), out_chs, act)
        last = ODConv(in_chs, out_chs, head.odconv_kernel, kernels=head.odconv_kernels, before_filter=normed)
    else:
        last = conv(in_chs, out_chs, act, head.odconv_kernel)
    return nn.Sequential(conv(in_chs, in_chs, act, 3), last)


def _outputs(in_chs: Sequence[int], biases: list[float]) -> nn.ModuleList:
    layers = [nn.Conv2d(width, len(biases), 1) for width in in_chs]
    for layer in layers:
        nn.init.normal_(layer.weight, std=0.01)
        layer.bias = nn.Parameter(torch.tensor(biases))
    return nn.ModuleList(layers)


def _levels(maps: Sequence[Tensor], towers: nn.ModuleList, outputs: nn.ModuleList) -> list[Tensor]:
    """(B, H, W, outputs) each."""
    return [output(tower(x)).permute(0, 2, 3, 1) for x, tower, output in zip(maps, towers, outputs, strict=True)]


def _cells(level: Tensor, stride: int) -> Tensor:
    """(H * W, 3): each cell's centre and stride."""
    rows, columns = ((torch.arange(side, device=level.device).float() + 0.5) * stride for side in level.shape[1:3])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, x * 0 + stride], 2).reshape(-1, 3)


def _priors(level: Tensor, stride: int, anchors: Tensor) -> Tensor:
    """(H * W * anchors, 5): `_cells`, then the anchor's width and height."""
    pad = nn.functional.pad
    return (pad(_cells(level, stride), (0, 2))[:, None] + pad(anchors, (3, 0))).reshape(-1, 5)
