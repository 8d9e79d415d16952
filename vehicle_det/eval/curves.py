"""F1 and recall against the minimum score."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.detections import Detections
from vehicle_det.data.dataset import Dataset
from vehicle_det.eval.matching import NONE, match

CUTS = np.arange(1, 100) / 100


def f1_curves(dataset: Dataset, found: Sequence[Detections]) -> dict[str, NDArray[np.float64]]:
    """F1 at each of CUTS, for the classes that have objects. Detections in ignored areas are no false alarms."""
    return {name: 2 * hits / (hits + false + objects) for name, hits, false, objects in _counts(dataset, found)}


def recall(dataset: Dataset, found: Sequence[Detections], cut: float) -> float:
    """The mean over the classes that have objects, at one of CUTS."""
    return fmean(hits[np.searchsorted(CUTS, cut)] / objects for _, hits, _, objects in _counts(dataset, found))


def _counts(dataset: Dataset, found: Sequence[Detections]) -> Iterator[tuple[str, np.ndarray, np.ndarray, float]]:
    """For each class that has objects: its name, its hits and its false alarms at each of CUTS, and its objects."""
    tally = np.zeros((2, len(dataset.classes), len(CUTS) + 1))  # hits and false alarms, by the cuts that they pass
    objects = np.zeros(len(dataset.classes))
    for sample, seen in zip(dataset.samples, found, strict=True):
        matches, passed = match(sample.labels, seen), np.searchsorted(CUTS, seen.scores, side="right")
        for counts, rows in zip(tally, (matches.objects != NONE, matches.false), strict=True):
            np.add.at(counts, (seen.class_ids[rows], passed[rows]), 1)
        np.add.at(objects, sample.labels.class_ids, 1)
    hits, false = tally[..., ::-1].cumsum(axis=-1)[..., ::-1][..., 1:]
    return (row for row in zip(dataset.classes, hits, false, objects, strict=True) if row[3])


def peak(curves: dict[str, NDArray[np.float64]]) -> tuple[float, float]:
    """The cut with the highest mean F1, and that F1. Of equal cuts it is the middle one, which has most margin."""
    mean = np.mean(list(curves.values()), axis=0) if curves else np.zeros(len(CUTS))
    best = np.flatnonzero(mean == mean.max())
    return float(CUTS[best[len(best) // 2]]), float(mean.max())


def best_threshold(dataset: Dataset, found: Sequence[Detections]) -> float:
    """The minimum score at which the mean F1 of the classes is highest."""
    return peak(f1_curves(dataset, found))[0]
