"""A small KITTI folder of drawn frames, and a network small enough to train in a test."""

from pathlib import Path

import cv2
import numpy as np

from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import random_scene
from vehicle_det.data.drive.scene import Camera

TINY = Path(__file__).with_name("tiny.toml")
KINDS = ("Car", "Pedestrian", "Cyclist")


def write_kitti(root, **splits):
    rng, first = np.random.default_rng(1), 0
    for folder in "training/image_2", "training/label_2", "ImageSets":
        (root / folder).mkdir(parents=True)
    for split, count in splits.items():
        names = [f"{index:06}" for index in range(first, first + count)]
        first += count
        (root / f"ImageSets/{split}.txt").write_text("\n".join(names))
        for name in names:
            bgr, truth = render(random_scene(rng, Camera(192, 96, 190, 1.4)), 0.0)
            cv2.imwrite(str(root / f"training/image_2/{name}.png"), bgr)
            clear = (truth.visible > 0.6) & (truth.xyxy[:, 3] - truth.xyxy[:, 1] > 10)
            lines = [
                f"{KINDS[class_id] if is_clear else 'DontCare'} 0 0 0 {' '.join(map(str, box))} 1 1 1 0 0 9 0\n"
                for box, class_id, is_clear in zip(truth.xyxy.tolist(), truth.class_ids, clear, strict=True)
            ]
            (root / f"training/label_2/{name}.txt").write_text("".join(lines))
    return root
