"""A detector's answers on a data set."""

from collections.abc import Callable

from tqdm import tqdm

from vehicle_det.core.detections import Detections
from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels
from vehicle_det.data.dataset import Dataset

SCORING_MIN_SCORE = 0.001  # a higher cut would truncate the precision-recall curve


def predict(detect: Callable[[Pixels], Detections], dataset: Dataset) -> list[Detections]:
    return [detect(read_image(sample.image)) for sample in tqdm(dataset.samples, leave=False, disable=None)]
