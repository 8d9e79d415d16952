"""Pictures for calibrating and checking an export."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import random_scene
from vehicle_det.data.drive.scene import Camera

CALIBRATION_PICTURES = 128


def drawn_pictures(count: int = 3) -> list[Pixels]:
    rng = np.random.default_rng(0)
    return [render(random_scene(rng, Camera(736, 288, 520, 1.5)), 0.0)[0] for _ in range(count)]


class _OnDisk(Sequence[Pixels]):
    """Decoded on each use, since 128 photos would fill several gigabytes."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int | slice) -> Any:
        return _OnDisk(self._paths[index]) if isinstance(index, slice) else read_image(self._paths[index])


def calibration_pictures(dataset: Dataset) -> Sequence[Pixels]:
    chosen = np.random.default_rng(0).permutation(len(dataset.samples))[:CALIBRATION_PICTURES]
    return _OnDisk([dataset.samples[index].image for index in chosen])
