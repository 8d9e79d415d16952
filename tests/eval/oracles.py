"""Independent evaluators to check ours against."""

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SIZES = ("small", "medium", "large")


def pycocotools_figures(dataset, found):
    """Each figure that the labels allow, keyed by our field and, after a dot, the class or size."""
    truth, results = [], []
    for image_id, (sample, seen) in enumerate(zip(dataset.samples, found, strict=True)):
        labels = sample.labels
        truth += [_row(image_id, *each, iscrowd=0) for each in zip(labels.xyxy, labels.class_ids, strict=True)]
        truth += [_row(image_id, *each, iscrowd=1) for each in zip(labels.ignored_xyxy, sample.crowd_ids, strict=False)]
        rows = zip(seen.xyxy, seen.class_ids, seen.scores.tolist(), strict=True)
        results += [_row(image_id, box, class_id, iscrowd=0, score=score) for box, class_id, score in rows]
    evaluation = COCOeval(_coco(dataset, truth), _coco(dataset, results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    figures = {}
    for ious, tag in (slice(0, 1), "50"), (slice(None), "50_95"):
        precision = evaluation.eval["precision"][ious, ..., -1]
        figures[f"map{tag}"] = precision[..., 0]
        figures |= {f"ap{tag}_by_class.{name}": precision[:, :, at, 0] for at, name in enumerate(dataset.classes)}
        figures |= {f"ap{tag}_by_size.{name}": precision[..., at] for at, name in enumerate(SIZES, 1)}
    return {key: 100 * np.mean(values[values >= 0]) for key, values in figures.items() if (values >= 0).any()}


def _row(image_id, xyxy, class_id, **more):
    left, top, right, bottom = xyxy.tolist()
    box = [left, top, right - left, bottom - top]
    return {"image_id": image_id, "category_id": int(class_id), "bbox": box, "area": box[2] * box[3], **more}


def _coco(dataset, rows):
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(dataset.samples))],
        "categories": [{"id": index} for index in range(len(dataset.classes))],
        "annotations": [row | {"id": number} for number, row in enumerate(rows, 1)],
    }
    coco.createIndex()
    return coco
