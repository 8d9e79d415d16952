"""A model's classes meet a data set's by name, whatever their order and letter case."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.detections import Detections
from vehicle_det.core.errors import DataError
from vehicle_det.data.dataset import Dataset, Labels, Sample

MAX_NAMES_SHOWN = 12


def shared_classes(dataset: Dataset, models: Sequence[Sequence[str]]) -> Dataset:
    """The data set with only the classes that every model knows."""
    known = [{name.casefold() for name in classes} for classes in models]
    kept = tuple(name for name in dataset.classes if all(name.casefold() in each for each in known))
    if not kept:
        finds = " and ".join(f"({listing(classes)})" for classes in models)
        raise DataError(
            f"the data's classes ({listing(dataset.classes)}) and the model's {finds} have no name in common; "
            "match them with --rename OLD=NEW"
        )
    if kept == dataset.classes:
        return dataset
    ids = _new_ids(dataset.classes, kept)
    return Dataset(kept, tuple(_relabel(sample, ids) for sample in dataset.samples))


def renumber(found: Sequence[Detections], classes: Sequence[str], wanted: Sequence[str]) -> Sequence[Detections]:
    """Detections with ids of `wanted` in place of `classes`, less those that have none."""
    if tuple(classes) == tuple(wanted):
        return found
    ids = _new_ids(classes, wanted)
    return [Detections(each.xyxy, each.scores, ids[each.class_ids])[ids[each.class_ids] >= 0] for each in found]


def listing(names: Sequence[str]) -> str:
    more = len(names) - MAX_NAMES_SHOWN
    return ", ".join(names[:MAX_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _new_ids(old: Sequence[str], new: Sequence[str]) -> NDArray[np.int32]:
    ids = {name.casefold(): index for index, name in enumerate(new)}
    return np.array([ids.get(name.casefold(), -1) for name in old], np.int32)


def _relabel(sample: Sample, ids: NDArray[np.int32]) -> Sample:
    labels = sample.labels
    class_ids, crowd_ids = ids[labels.class_ids], ids[list(sample.crowd_ids)]
    ignored = np.delete(labels.ignored_xyxy, np.flatnonzero(crowd_ids < 0), axis=0)
    kept = Labels(labels.xyxy[class_ids >= 0], class_ids[class_ids >= 0], ignored)
    return replace(sample, labels=kept, crowd_ids=tuple(crowd_ids[crowd_ids >= 0].tolist()))
