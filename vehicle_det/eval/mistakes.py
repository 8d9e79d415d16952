"""What a model gets wrong at the minimum score that it runs with."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.boxes import box_area
from vehicle_det.core.detections import Detections
from vehicle_det.data.dataset import Dataset
from vehicle_det.eval.matching import NONE, match

WORST = 12


class Mistake(NamedTuple):
    weight: float  # a missed object's area, or a false alarm's score
    picture: int
    row: int  # among the picture's objects, or its detections


@dataclass(frozen=True, slots=True, eq=False)
class Mistakes:
    confusion: NDArray[np.int64]  # labelled class by reported class; the last of each is "nothing"
    misses: list[Mistake]  # the largest, which on a road are the nearest
    false_alarms: list[Mistake]  # the surest


def find_mistakes(dataset: Dataset, found: Sequence[Detections], min_score: float) -> Mistakes:
    """Each picture gives at most one miss and one false alarm, so that one bad picture does not fill the lists."""
    confusion = np.zeros((len(dataset.classes) + 1,) * 2, np.int64)
    misses, false_alarms = [], []
    for index, (sample, everything) in enumerate(zip(dataset.samples, found, strict=True)):
        labels, rows = sample.labels, np.flatnonzero(everything.scores >= min_score)
        seen = everything[rows]
        objects, false = match(labels, seen, across_classes=True)
        reported = np.full(len(labels.xyxy), NONE)
        reported[objects[objects != NONE]] = seen.class_ids[objects != NONE]
        np.add.at(confusion, (labels.class_ids, reported), 1)
        np.add.at(confusion[NONE], seen.class_ids[false], 1)
        if (missed := box_area(labels.xyxy) * (reported == NONE)).any():
            misses.append(Mistake(float(missed.max()), index, int(missed.argmax())))
        if false.any():
            false_alarms.append(Mistake(float(seen.scores[false][0]), index, int(rows[false][0])))
    return Mistakes(confusion, heapq.nlargest(WORST, misses), heapq.nlargest(WORST, false_alarms))
