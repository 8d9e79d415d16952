"""A labelled data set, whatever format it came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.boxes import Boxes


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    xyxy: Boxes  # (N, 4), pixels of the upright picture
    class_ids: NDArray[np.int32]  # (N,)
    ignored_xyxy: Boxes  # (M, 4), areas that may hold unlabelled objects

    def moved(self, scale: np.ndarray, shift: np.ndarray) -> "Labels":
        """Scaled and then shifted, each by an x and a y. A negative scale flips."""
        xyxy, ignored = (
            np.sort(each.reshape(-1, 2, 2) * scale + shift, axis=1).reshape(-1, 4).astype(np.float32)
            for each in (self.xyxy, self.ignored_xyxy)
        )
        return Labels(xyxy, self.class_ids, ignored)


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    image: Path
    labels: Labels
    crowd_ids: tuple[int, ...] = ()  # COCO's crowds: the classes of the first ignored areas
    kitti_file: Path | None = None  # KITTI's label file, which holds more than `labels` does
    drive: str = ""  # the recording that it is a frame of, where that is known


@dataclass(frozen=True, slots=True, eq=False)
class Dataset:
    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
