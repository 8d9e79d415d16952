"""A model's default minimum score."""

import msgspec

from vehicle_det.data.dataset import Dataset
from vehicle_det.eval.curves import best_threshold
from vehicle_det.eval.predict import SCORING_MIN_SCORE, predict
from vehicle_det.export.exporter import exported
from vehicle_det.infer.detector import Detector
from vehicle_det.model.checkpoint import Checkpoint

MAX_PICTURES = 1000


def with_best_threshold(checkpoint: Checkpoint, dataset: Dataset, threads: int | None) -> Checkpoint:
    """The peak of the F1 curve on training pictures, so that validation sets stay untouched."""
    some = Dataset(dataset.classes, dataset.samples[:: len(dataset.samples) // MAX_PICTURES + 1])
    with (
        exported(checkpoint) as path,
        Detector(path, threads=threads, min_score=SCORING_MIN_SCORE, backend="onnxruntime") as detector,
    ):
        min_score = best_threshold(some, predict(detector, some))
    return Checkpoint(msgspec.structs.replace(checkpoint.spec, min_score=min_score), checkpoint.network)
