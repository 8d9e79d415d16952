"""COCO's average precision. Every labelled box counts, and ignored areas other than COCO's crowds are background."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from hotcoco import Params, StreamingEval
from numpy.typing import NDArray

from vehicle_det.core.boxes import Boxes
from vehicle_det.core.detections import Detections
from vehicle_det.data.dataset import Dataset, Sample

SIZES = ("small", "medium", "large")
COCO_BANDS = (32, 96)  # sides of the squares whose areas part the sizes, in the picture's pixels
BATCH = 500  # pictures; the library keeps the outcome of each batch, and not its boxes

Precisions = NDArray[np.float64]  # IoU from 0.5 to 0.95, 101 recalls, class, all sizes and then each; -1 if unknown


class Scores(msgspec.Struct, frozen=True):
    """In percent. None where the labels hold no such object."""

    images: int
    map50: float | None
    map50_95: float | None
    ap50_by_class: dict[str, float | None]
    ap50_95_by_class: dict[str, float | None]
    ap50_by_size: dict[str, float | None]
    ap50_95_by_size: dict[str, float | None]


def score(dataset: Dataset, found: Sequence[Detections]) -> Scores:
    """The detections' class ids are those of the data set."""
    return summarise(dataset, precisions(dataset, found))


def precisions(dataset: Dataset, found: Sequence[Detections], bands: tuple[int, int] = COCO_BANDS) -> Precisions:
    params, (small, medium), endless = Params("bbox"), (side**2 for side in bands), 1e10
    params.area_rng = [[0, endless], [0, small], [small, medium], [medium, endless]]
    categories = [{"id": index, "name": name} for index, name in enumerate(dataset.classes)]
    stream = StreamingEval(categories, iou_type="bbox", params=params)
    for start in range(0, len(dataset.samples), BATCH):
        ids = range(start, min(start + BATCH, len(dataset.samples)))
        truth = [row for index in ids for row in _truth(index, dataset.samples[index])]
        stream.update(
            [{"id": index} for index in ids],
            [row | {"id": number} for number, row in enumerate(truth, 1)],
            np.concatenate([_results(index, found[index]) for index in ids]),
        )
    evaluation: Any = stream.finalize()
    evaluation.accumulate()
    return np.asarray(evaluation.eval["precision"])[..., -1]  # at 100 detections


def summarise(dataset: Dataset, precision: Precisions) -> Scores:
    classes, sizes = list(enumerate(dataset.classes)), list(enumerate(SIZES, 1))
    return Scores(
        images=len(dataset.samples),
        map50=_percent(precision[0, :, :, 0]),
        map50_95=_percent(precision[..., 0]),
        ap50_by_class={name: _percent(precision[0, :, index, 0]) for index, name in classes},
        ap50_95_by_class={name: _percent(precision[:, :, index, 0]) for index, name in classes},
        ap50_by_size={name: _percent(precision[0, :, :, index]) for index, name in sizes},
        ap50_95_by_size={name: _percent(precision[..., index]) for index, name in sizes},
    )


def _truth(image_id: int, sample: Sample) -> Iterator[dict[str, Any]]:
    labels = sample.labels
    crowds = labels.ignored_xyxy[: len(sample.crowd_ids)]
    for crowd, (xyxy, class_ids) in enumerate([(labels.xyxy, labels.class_ids.tolist()), (crowds, sample.crowd_ids)]):
        for box, class_id in zip(_xywh(xyxy).tolist(), class_ids, strict=True):
            yield {
                "image_id": image_id,
                "category_id": class_id,
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": crowd,
            }


def _results(image_id: int, found: Detections) -> NDArray[np.float64]:
    return np.column_stack([np.full(len(found), image_id), _xywh(found.xyxy), found.scores, found.class_ids])


def _xywh(xyxy: Boxes) -> NDArray[np.float64]:
    xywh = xyxy.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    return xywh


def _percent(precision: Precisions) -> float | None:
    known = precision[precision >= 0]
    return round(100 * float(known.mean()), 2) if known.size else None
