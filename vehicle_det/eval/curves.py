"""Precision, recall and F1 against the score threshold, at IoU 0.5."""

from collections.abc import Sequence

import numpy as np

from vehicle_det.core.boxes import box_iou
from vehicle_det.core.detections import Detections
from vehicle_det.data.dataset import Dataset


def best_threshold(dataset: Dataset, found: Sequence[Detections]) -> float:
    """The minimum score at which the mean F1 of the classes is highest."""
    cuts = np.arange(1, 100) / 100
    hits, said, true = np.zeros((3, len(dataset.classes), len(cuts)))
    for sample, seen in zip(dataset.samples, found, strict=True):
        labels = sample.labels
        np.add.at(true, labels.class_ids, 1)
        np.add.at(said, seen.class_ids, seen.scores[:, None] >= cuts)
        iou = box_iou(seen.xyxy, labels.xyxy) * (seen.class_ids[:, None] == labels.class_ids)
        for row in np.flatnonzero((iou >= 0.5).any(axis=1)):
            if iou[row].max() >= 0.5:
                iou[:, iou[row].argmax()] = 0
                hits[seen.class_ids[row]] += seen.scores[row] >= cuts
    return float(cuts[(2 * hits / np.maximum(said + true, 1)).sum(axis=0).argmax()])
