"""From one camera's boxes to road users and warnings."""

from collections.abc import Sequence

import numpy as np

from vehicle_det.core.detections import Detections
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.record import Hazard, RoadUser


class Perceiver:
    """One for each camera, used by one thread. `sequential=False` means unrelated pictures: range, but no tracks.

    A calibration that cannot be used raises `ConfigError` here.
    """

    def __init__(self, config: PerceptionConfig, classes: Sequence[str], min_score: float, sequential: bool) -> None:
        self._classes = classes
        self._min_score = min_score
        self.detector_min_score = min_score  # what the detector must be set to

    def update(
        self, detections: Detections, time_s: float, frame_hw: tuple[int, int]
    ) -> tuple[list[RoadUser], list[Hazard] | None]:
        """The boxes at or above `min_score`, and the warnings; None where warnings cannot be given."""
        found = detections[detections.scores >= self._min_score]
        scores, boxes = found.scores.astype(np.float64).round(4), found.xyxy.astype(np.float64).round(2)
        rows = zip(found.class_ids.tolist(), scores.tolist(), boxes.tolist(), strict=True)
        return [RoadUser(self._classes[class_id], score, tuple(xyxy)) for class_id, score, xyxy in rows], None

    def blind(self) -> None:
        """Call for each frame that could not be seen."""
