"""A detector's answers on a data set."""

from collections.abc import Callable

from vehicle_det.core.detections import Detections
from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.prefetch import prefetch

SCORING_MIN_SCORE = 0.001  # a higher cut would truncate the precision-recall curve


def predict(detect: Callable[[Pixels], Detections], dataset: Dataset) -> list[Detections]:
    return [detect(bgr) for bgr in prefetch(read_image, [sample.image for sample in dataset.samples])]
