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
BIN_PRIOR_SLOPE = -0.4  # logits that fall like this start a distribution's mean at about two cells too
MAX_LOG_SCALE = 5.0  # keeps YOLOv3's boxes finite


class Predictions(NamedTuple):
    """Always FP32, which pixel coordinates need. A counts the boxes of all levels, cell by cell."""

    xyxy: Tensor  # (B, A, 4), input pixels
    logits: Tensor  # (B, A, classes)
    centres: Tensor  # (A, 2) of the cells, x then y
    strides: Tensor  # (A, 1)
    objectness: Tensor | None = None  # (B, A, 1) logits, from an anchor head
    bins: Tensor | None = None  # (B, A, 4, bins) logits of each side's distance, in cells

    def scores(self) -> Tensor:
        scores = self.logits.sigmoid()
        return scores if self.objectness is None else scores * self.objectness.sigmoid()


class DistanceHead(nn.Module):
    """Each cell regresses its distances to the four sides of a box.

    With bins, each distance is the mean of a predicted distribution (Li et al., "Generalized Focal Loss", 2020).
    """

    boxes_per_cell = 1

    def __init__(self, in_chs: Sequence[int], classes: int, head: Head, act: Activation) -> None:
        super().__init__()
        self.towers = _towers(in_chs, head, act)
        side = [BIN_PRIOR_SLOPE * index for index in range(head.bins)] or [1.0]
        self.bins, self.shared_outputs = head.bins, 4 * len(side)  # outputs of each box, before its class scores
        self.outputs = _outputs(head.channels or in_chs, side * 4 + [PRIOR_LOGIT] * classes)

    def forward(self, maps: Sequence[Tensor]) -> Predictions:
        levels = _levels(maps, self.towers, self.outputs)
        raw = torch.cat([level.flatten(1, 2) for level in levels], 1).float()
        cells = torch.cat([_cells(level, stride) for level, stride in zip(levels, STRIDES, strict=True)])
        centres, strides = cells[:, :2], cells[:, 2:]
        reach, distances, bins = torch.cat([-strides, -strides, strides, strides], 1), raw[..., :4], None
        if self.bins:
            bins = raw[..., : self.shared_outputs].reshape(raw.shape[0], -1, 4, self.bins)
            distances = (bins.softmax(3) * torch.arange(self.bins, device=raw.device).float()).sum(3)
        else:
            reach = reach * CELLS_PER_UNIT
        xyxy = distances * reach + torch.cat([centres, centres], 1)
        return Predictions(xyxy, raw[..., self.shared_outputs :], centres, strides, bins=bins)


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
        shift, scale = self._decode(raw[..., :4])
        middle, half = centres + shift * strides, scale * anchors / 2
        return Predictions(torch.cat([middle - half, middle + half], 2), raw[..., 5:], centres, strides, raw[..., 4:5])

    def _decode(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """The shift from the cell's centre, in cells, and the factor on the anchor's sides."""
        shift, scale = (2 * raw.sigmoid()).split(2, 2)
        return shift - 1, scale * scale


class DarknetHead(AnchorHead):
    """YOLOv3's (Redmon and Farhadi, 2018): a box's centre stays in its cell, and its size is an exponential."""

    def _decode(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        share = raw[..., 2:].clamp(-MAX_LOG_SCALE, MAX_LOG_SCALE).sigmoid()
        return raw[..., :2].sigmoid() - 0.5, share / (1 - share)  # a sigmoid's odds are the exponential


HEADS: dict[str, type[DistanceHead | AnchorHead]] = {
    "distance": DistanceHead,
    "anchor": AnchorHead,
    "darknet": DarknetHead,
}


def _towers(in_chs: Sequence[int], head: Head, act: Activation) -> nn.ModuleList:
    if head.channels is None:
        return nn.ModuleList(nn.Identity() for _ in in_chs)
    return nn.ModuleList(_tower(*widths, head, act) for widths in zip(in_chs, head.channels, strict=True))


def _tower(in_chs: int, out_chs: int, head: Head, act: Activation) -> nn.Sequential:
    if head.kind == "darknet":
        return nn.Sequential(conv(in_chs, out_chs, act, 3))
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
