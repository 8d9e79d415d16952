"""YOLOv3's assignment and loss (Redmon and Farhadi, 2018)."""

import torch
from torch import Tensor
from torch.nn import functional

from vehicle_det.model.backbone import STRIDES
from vehicle_det.model.head import Predictions
from vehicle_det.train.anchors import at_origin
from vehicle_det.train.batches import Batch
from vehicle_det.train.box_loss import box_loss
from vehicle_det.train.loss import taught_cells
from vehicle_det.train.overlap import iou
from vehicle_det.train.recipe import Box

SPARED_IOU = 0.5  # a box that answers for no object, yet overlaps one by more than this, is not taught as background

_cross_entropy = functional.binary_cross_entropy_with_logits


def darknet_loss(predictions: Predictions, batch: Batch, anchors: Tensor, box: Box) -> dict[str, Tensor]:
    """Each term is a sum within a crop, and a mean over the crops."""
    assert predictions.objectness is not None
    crops, height, width = batch.bgr.shape[:3]
    rows = best_rows(batch.xyxy, anchors, (height, width))
    found, logits = predictions.xyxy[batch.owners, rows], predictions.logits[batch.owners, rows]
    targets = predictions.xyxy.new_zeros(predictions.xyxy.shape[:2])
    targets.view(-1).index_fill_(0, batch.owners * targets.shape[1] + rows, 1)
    near = iou(predictions.xyxy.detach()[batch.owners], batch.xyxy[:, None]) > SPARED_IOU
    spared = (torch.zeros_like(targets).index_add_(0, batch.owners, near.float()) > 0) & (targets == 0)
    counted = taught_cells(predictions, batch, targets) & ~spared
    terms = {
        box.loss: box_loss(found, batch.xyxy, predictions.strides[rows], batch.crop_px, box).sum(),
        "objectness": _cross_entropy(predictions.objectness[..., 0], targets, counted.float(), reduction="sum"),
        "class": _cross_entropy(logits, functional.one_hot(batch.class_ids, logits.shape[1]).float(), reduction="sum"),
    }
    return {name: term / crops for name, term in terms.items()}


def best_rows(xyxy: Tensor, anchors: Tensor, input_hw: tuple[int, int]) -> Tensor:
    """(G,): of all levels' anchors, the one most like each box, in the cell that holds the box's centre."""
    per_cell = anchors.shape[1]
    best = iou(at_origin(xyxy[:, None, 2:] - xyxy[:, None, :2]), at_origin(anchors.flatten(0, 1))).argmax(1)
    level, strides = best // per_cell, STRIDES[0] * 2 ** torch.arange(len(STRIDES), device=best.device)
    columns = input_hw[1] // strides
    cells = columns * (input_hw[0] // strides)
    x, y = ((xyxy[:, :2] + xyxy[:, 2:]) / 2 / strides[level, None]).long().unbind(1)
    return ((cells.cumsum(0) - cells)[level] + y * columns[level] + x) * per_cell + best % per_cell
