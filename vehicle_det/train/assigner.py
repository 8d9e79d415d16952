"""Task-aligned assignment (Feng et al., "TOOD", ICCV 2021): which cells answer for which box."""

from typing import NamedTuple

import torch
from torch import Tensor

from vehicle_det.model.head import Predictions
from vehicle_det.train.batches import Batch
from vehicle_det.train.overlap import iou
from vehicle_det.train.recipe import Assigner


class Matches(NamedTuple):
    """(G, top) each. The shape does not depend on the outcome, so a GPU never waits for the host."""

    cells: Tensor  # indices into the batch's B * A cells
    quality: Tensor  # the score to teach; 0 where the cell went to another box or fits none


@torch.no_grad()
def assign(predictions: Predictions, batch: Batch, assigner: Assigner) -> Matches:
    per_crop = len(predictions.centres)
    overlap = iou(predictions.xyxy[batch.owners], batch.xyxy[:, None])
    scores = predictions.logits[batch.owners, :, batch.class_ids].sigmoid()
    # The floor gives a box that no prediction touches yet some cells to pull toward it.
    overlap = overlap.clamp(min=0.02)
    alignment = scores**assigner.score_power * overlap**assigner.iou_power
    alignment *= contains(batch.xyxy, predictions.centres, assigner.min_side_px)
    alignment, cells = alignment.topk(min(assigner.top, per_crop), dim=1)
    overlap = overlap.gather(1, cells) * (alignment > 0)
    cells = cells + batch.owners[:, None] * per_crop

    best = overlap.new_zeros(len(predictions.xyxy) * per_crop)
    best.scatter_reduce_(0, cells.flatten(), overlap.flatten(), "amax")
    won = overlap >= best[cells]
    alignment, overlap = alignment * won, overlap * won
    quality = alignment / alignment.amax(1, keepdim=True).clamp(min=1e-30) * overlap.amax(1, keepdim=True)
    return Matches(cells, quality)


def contains(xyxy: Tensor, points: Tensor, min_side_px: float = 0.0) -> Tensor:
    """(boxes, points): whether each box, widened to `min_side_px`, holds each point."""
    centre = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    half = (xyxy[:, 2:] - xyxy[:, :2]).clamp(min=min_side_px) / 2
    return ((points[:, 0] - centre[:, :1]).abs() < half[:, :1]) & ((points[:, 1] - centre[:, 1:]).abs() < half[:, 1:])
