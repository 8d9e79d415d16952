"""The detection loss: cross-entropy on scores, CIoU and L1 on boxes."""

import torch
from torch import Tensor
from torch.nn import functional

from vehicle_det.model.head import Predictions
from vehicle_det.train.assigner import Matches, contains
from vehicle_det.train.batches import Batch
from vehicle_det.train.overlap import complete_iou
from vehicle_det.train.recipe import Loss


def detection_loss(predictions: Predictions, batch: Batch, matches: Matches, loss: Loss) -> dict[str, Tensor]:
    """Weighted terms, each per unit of matched quality."""
    total_quality = matches.quality.sum().clamp(min=1)
    weights = matches.quality / total_quality
    found, truth = predictions.xyxy.flatten(0, 1)[matches.cells], batch.xyxy[:, None]
    strides = predictions.strides[matches.cells % len(predictions.strides)]
    return {
        "score": _score_loss(predictions, batch, matches) / total_quality,
        "ciou": loss.ciou * ((1 - complete_iou(found, truth)) * weights).sum(),
        "l1": loss.l1 * (((found - truth).abs() / strides).mean(-1) * weights).sum(),
    }


def taught_cells(predictions: Predictions, batch: Batch, targets: Tensor) -> Tensor:
    """(B, A): false for cells in an ignored area, unless they answer for a box."""
    inside = contains(batch.ignored_xyxy, predictions.centres).float()
    return (torch.zeros_like(targets).index_add_(0, batch.ignored_owners, inside) == 0) | (targets > 0)


def _score_loss(predictions: Predictions, batch: Batch, matches: Matches) -> Tensor:
    logits = predictions.logits
    slots = matches.cells * logits.shape[2] + batch.class_ids[:, None]
    targets = logits.new_zeros(logits.numel()).scatter_reduce_(0, slots.flatten(), matches.quality.flatten(), "amax")
    targets = targets.view_as(logits)
    counted = taught_cells(predictions, batch, targets.amax(2))
    return (functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(2) * counted).sum()
