"""Pictures for calibrating and checking an export."""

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


def calibration_pictures(dataset: Dataset) -> list[Pixels]:
    chosen = np.random.default_rng(0).permutation(len(dataset.samples))[:CALIBRATION_PICTURES]
    return [read_image(dataset.samples[index].image) for index in chosen]
