"""YOLOv5's assignment and loss, for the anchor head."""

import torch
from torch import Tensor
from torch.nn import functional

from vehicle_det.model.backbone import STRIDES
from vehicle_det.model.head import Predictions
from vehicle_det.train.batches import Batch
from vehicle_det.train.box_loss import box_loss
from vehicle_det.train.loss import taught_cells
from vehicle_det.train.overlap import complete_iou
from vehicle_det.train.recipe import AnchorLoss, Box

LEVEL_WEIGHTS = (4.0, 1.0, 0.4)  # of objectness, finest level first

_cross_entropy = functional.binary_cross_entropy_with_logits


def anchor_loss(
    predictions: Predictions, batch: Batch, anchors: Tensor, loss: AnchorLoss, box: Box
) -> dict[str, Tensor]:
    """Each term is a mean within a level, summed over the levels."""
    assert predictions.objectness is not None
    crops, height, width = batch.bgr.shape[:3]
    wanted = functional.one_hot(batch.class_ids, predictions.logits.shape[2]).float()[:, None]
    targets = predictions.xyxy.new_zeros(predictions.xyxy.shape[:2])
    weights = torch.empty_like(predictions.strides[:, 0])
    place_loss = class_loss = targets.new_zeros(())
    first = 0
    for stride, level_anchors, level_weight in zip(STRIDES, anchors, LEVEL_WEIGHTS, strict=True):
        grid_wh = width // stride, height // stride
        rows, matched = match_anchors(batch.xyxy, level_anchors, stride, grid_wh, loss.max_ratio)
        rows = rows + first + batch.owners[:, None] * targets.shape[1]
        share = matched / matched.sum().clamp(min=1)
        found, truth = predictions.xyxy.flatten(0, 1)[rows], batch.xyxy[:, None]
        logits = predictions.logits.flatten(0, 1)[rows]
        place_loss = place_loss + (box_loss(found, truth, stride, batch.crop_px, box) * share).sum()
        class_loss = (
            class_loss + (_cross_entropy(logits, wanted.expand_as(logits), reduction="none").mean(2) * share).sum()
        )
        quality = complete_iou(found.detach(), truth) * matched
        targets.view(-1).scatter_reduce_(0, rows.flatten(), quality.flatten(), "amax")
        count = grid_wh[0] * grid_wh[1] * len(level_anchors)
        weights[first : first + count].fill_(level_weight / count / crops)
        first += count
    weights = weights * taught_cells(predictions, batch, targets)
    objectness = _cross_entropy(predictions.objectness[..., 0], targets, weights, reduction="sum")
    # YOLOv5's gains are meant for a loss that grows with the batch.
    terms = {
        box.loss: loss.ciou * place_loss,
        "objectness": loss.objectness * objectness,
        "class": loss.classes * class_loss,
    }
    return {name: term * crops for name, term in terms.items()}


def match_anchors(
    xyxy: Tensor, anchors: Tensor, stride: int, grid_wh: tuple[int, int], max_ratio: float
) -> tuple[Tensor, Tensor]:
    """(G, 3 * anchors) rows of one level, and whether each is matched.

    A box is offered to the cell that holds its centre, and to the nearer neighbour along each axis.
    """
    position = (xyxy[:, :2] + xyxy[:, 2:]) / 2 / stride
    toward = torch.where(position % 1 < 0.5, -1, 1)
    # Stay, step along x, or step along y. A tensor made from a list would wait for the GPU.
    steps = torch.eye(3, dtype=toward.dtype, device=toward.device)[:, 1:]
    x, y = (position.long()[:, None] + toward[:, None] * steps).unbind(2)
    inside = (x >= 0) & (x < grid_wh[0]) & (y >= 0) & (y < grid_wh[1])
    ratio = (xyxy[:, None, 2:] - xyxy[:, None, :2]) / anchors
    fits = torch.maximum(ratio, 1 / ratio).amax(2) < max_ratio
    rows = ((y * grid_wh[0] + x) * inside)[..., None] * len(anchors) + torch.arange(len(anchors), device=x.device)
    return rows.flatten(1), (inside[..., None] & fits[:, None]).flatten(1)
