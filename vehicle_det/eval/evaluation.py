"""One model on one data set: its detections, and every figure that comes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.detections import Detections
from vehicle_det.core.letterbox import input_shape
from vehicle_det.core.spec import ModelSpec
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.fingerprint import count_trained
from vehicle_det.data.headers import read_header
from vehicle_det.data.kitti import read_objects
from vehicle_det.eval.coco import COCO_BANDS, Precisions, Scores, precisions, score, summarise
from vehicle_det.eval.curves import f1_curves, peak
from vehicle_det.eval.kitti import KittiScores, kitti_scores
from vehicle_det.eval.names import renumber
from vehicle_det.eval.predict import predict
from vehicle_det.infer.detector import Detector

SCHEMA = 1
SWEEP_SCALES = (0.5, 0.65, 0.8, 1.0, 1.3, 1.6, 2.0)  # of the model's own long side
SWEEP_PICTURES = 250


@dataclass(frozen=True, slots=True, eq=False)
class Evaluation:
    model: str  # as the user named it
    spec: ModelSpec
    backend: str
    reported: Sequence[Detections]  # with the model's class ids
    found: Sequence[Detections]  # with the data set's
    precision: Precisions
    scores: Scores
    kitti: KittiScores | None
    f1: dict[str, NDArray[np.float64]]
    trained_images: int
    bands: tuple[int, int]

    @property
    def warning(self) -> str | None:
        if not self.trained_images:
            return None
        return (
            f"{self.model} was trained on {self.trained_images} of these {self.scores.images} pictures, "
            "so its scores overstate what it will do on new ones"
        )

    def record(self) -> dict[str, Any]:
        """The figures, as JSON holds them."""
        best_min_score, best_f1 = peak(self.f1)
        return {
            "schema": SCHEMA,
            "model": self.model,
            "precision": self.spec.precision,
            "backend": self.backend,
            **msgspec.structs.asdict(self.scores),
            "size_bands": self.bands,
            "kitti_ap40": self.kitti,
            "best_f1": round(100 * best_f1, 2),
            "best_min_score": best_min_score,
            "trained_images": self.trained_images,
            "warning": self.warning,
        }


def evaluate(model: str, detector: Detector, dataset: Dataset, bands: tuple[int, int] = COCO_BANDS) -> Evaluation:
    reported = predict(detector, dataset)
    found = renumber(reported, detector.classes, dataset.classes)
    precision = precisions(dataset, found, bands)
    files = [sample.kitti_file for sample in dataset.samples if sample.kitti_file]
    return Evaluation(
        model,
        detector.spec,
        detector.backend,
        reported,
        found,
        precision,
        summarise(dataset, precision),
        kitti_scores(map(read_objects, files), reported, detector.classes) if files else None,
        f1_curves(dataset, found),
        count_trained(dataset, detector.spec.trained_on),
        bands,
    )


def sweep_resolution(detector: Detector, dataset: Dataset) -> dict[int, Scores]:
    """Scores by the input's long side, on an even sample of the pictures.

    Empty where the shape is fixed, and on TensorRT, where each shape would take minutes to build.
    """
    spec = detector.spec
    if spec.fixed_hw or detector.backend != "onnxruntime":
        return {}
    sample = Dataset(dataset.classes, dataset.samples[:: -(-len(dataset.samples) // SWEEP_PICTURES)])
    shapes = {read_header(each.image).upright_hw for each in sample.samples}
    # A graph returns a fixed number of candidates, which its thinnest regular input is just large enough to hold.
    least = prod(input_shape((1, spec.long_side), spec.long_side))
    scores = {}
    try:
        for long_side in (round(spec.long_side * scale) for scale in SWEEP_SCALES):
            if any(prod(input_shape(shape, long_side)) < least for shape in shapes):
                continue
            detector.spec = msgspec.structs.replace(spec, long_side=long_side)
            scores[long_side] = score(sample, renumber(predict(detector, sample), detector.classes, sample.classes))
    finally:
        detector.spec = spec
    return scores
