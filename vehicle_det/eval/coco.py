"""COCO's average precision. Every labelled box counts, and ignored areas are background."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from vehicle_det.core.boxes import Boxes
from vehicle_det.core.detections import Detections
from vehicle_det.data.dataset import Dataset

SIZES = ("small", "medium", "large")  # areas to 32x32, to 96x96, and beyond, in the picture's pixels


class Scores(msgspec.Struct, frozen=True):
    """In percent. None where the labels hold no such object."""

    images: int
    map50: float | None
    map50_95: float | None
    ap50_by_class: dict[str, float | None]
    ap50_by_size: dict[str, float | None]


def score(dataset: Dataset, found: Sequence[Detections]) -> Scores:
    truth = _coco(dataset, [(s.labels.xyxy, s.labels.class_ids, np.ones(len(s.labels.xyxy))) for s in dataset.samples])
    evaluation = COCOeval_faster(truth, _coco(dataset, [(d.xyxy, d.class_ids, d.scores) for d in found]), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][..., -1]  # IoU, recall, class, size; at 100 detections
    return Scores(
        images=len(found),
        map50=_percent(precision[0, :, :, 0]),
        map50_95=_percent(precision[..., 0]),
        ap50_by_class={name: _percent(precision[0, :, index, 0]) for index, name in enumerate(dataset.classes)},
        ap50_by_size={name: _percent(precision[0, :, :, index]) for index, name in enumerate(SIZES, 1)},
    )


def _coco(dataset: Dataset, pictures: Sequence[tuple[Boxes, np.ndarray, np.ndarray]]) -> Any:
    rows: list[dict[str, Any]] = []
    for image_id, arrays in enumerate(pictures):
        for (left, top, right, bottom), class_id, confidence in zip(*(each.tolist() for each in arrays), strict=True):
            width, height = right - left, bottom - top
            place = {"image_id": image_id, "bbox": [left, top, width, height], "area": width * height}
            rows.append(place | {"id": len(rows) + 1, "category_id": class_id, "score": confidence, "iscrowd": 0})
    images, categories = ([{"id": index} for index in range(len(each))] for each in (pictures, dataset.classes))
    return COCO({"images": images, "categories": categories, "annotations": rows})


def _percent(precision: np.ndarray) -> float | None:
    known = precision[precision >= 0]
    return round(100 * float(known.mean()), 2) if known.size else None
