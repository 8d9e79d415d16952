"""The detection loss: cross-entropy on scores; on boxes an overlap, and L1 or distribution focal loss."""

import torch
from torch import Tensor
from torch.nn import functional

from vehicle_det.model.head import Predictions
from vehicle_det.train.assigner import Matches, contains
from vehicle_det.train.batches import Batch
from vehicle_det.train.box_loss import box_loss
from vehicle_det.train.recipe import Box, Loss


def detection_loss(predictions: Predictions, batch: Batch, matches: Matches, loss: Loss, box: Box) -> dict[str, Tensor]:
    """Weighted terms, each per unit of matched quality."""
    total_quality = matches.quality.sum().clamp(min=1)
    weights = matches.quality / total_quality
    found, truth = predictions.xyxy.flatten(0, 1)[matches.cells], batch.xyxy[:, None]
    places = matches.cells % len(predictions.strides)
    strides = predictions.strides[places]
    terms = {
        "score": _score_loss(predictions, batch, matches) / total_quality,
        box.loss: loss.ciou * (box_loss(found, truth, strides, batch.crop_px, box) * weights).sum(),
    }
    if predictions.bins is None:
        return terms | {"l1": loss.l1 * (((found - truth).abs() / strides).mean(-1) * weights).sum()}
    centres = predictions.centres[places]
    distances = torch.cat([centres - truth[..., :2], truth[..., 2:] - centres], -1) / strides
    focal = distribution_focal_loss(predictions.bins.flatten(0, 1)[matches.cells], distances)
    return terms | {"dfl": loss.dfl * (focal.mean(-1) * weights).sum()}


def distribution_focal_loss(logits: Tensor, distances: Tensor) -> Tensor:
    """Cross-entropy on the two bins either side of each distance, shared by nearness (Li et al., 2020)."""
    bins = torch.arange(logits.shape[-1], device=logits.device)
    shares = (1 - (distances.clamp(0, len(bins) - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(shares * logits.log_softmax(-1)).sum(-1)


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
