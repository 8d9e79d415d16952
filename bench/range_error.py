"""Range from detected boxes in single pictures, against KITTI's 3D labels.

python bench/range_error.py DATA/kitti
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from kitti_truth import Label, Picture, detect_split, pair

from vehicle_det import Detector
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.perceiver import Perceiver
from vehicle_det.stream.record import RoadUser

GROUPS = {
    "cars": ("car",),
    "cars, vans and trucks": ("car", "van", "truck"),
    "people": ("pedestrian", "person_sitting"),
    "riders": ("cyclist",),
}
BANDS_M = ((5, 50), (5, 10), (10, 20), (20, 30), (30, 50))


def measure(pictures: Iterable[Picture], min_score: float) -> list[tuple[RoadUser, Label]]:
    pairs = []
    for picture in pictures:
        perceiver = Perceiver(PerceptionConfig(calibration=str(picture.calibration)), ROAD_CLASSES, min_score, False)
        users, _ = perceiver.update(picture.found, 0.0, picture.bgr.shape[:2], picture.bgr)
        xyxy, class_ids = np.array([user.xyxy for user in users]), [ROAD_CLASSES.index(user.label) for user in users]
        pairs += [(users[row], label) for row, label in pair(xyxy, class_ids, picture.labels)]
    return pairs


def report(pairs: list[tuple[RoadUser, Label]]) -> None:
    print("Mean relative error, untruncated. Target for cars at 5-50 m: under 6%, aiming for 4.5%.")
    print(" " * 22 + "".join(f"{near}-{far} m".rjust(9) for near, far in BANDS_M) + "  lateral  ranged")
    for name, kinds in GROUPS.items():
        group = [
            (u, label) for u, label in pairs if label.kind in kinds and not label.truncation and 5 <= label.range_m < 50
        ]
        ranged = [(user, label) for user, label in group if user.range_m]
        true_m = np.array([label.range_m for _, label in ranged])
        errors = np.abs([user.range_m for user, _ in ranged] / true_m - 1)
        by_band = (errors[(near <= true_m) & (true_m < far)] for near, far in BANDS_M)
        bands = "".join(f"{band.mean():9.1%}" if len(band) else " " * 9 for band in by_band)
        lateral_m = np.mean([abs(user.lateral_m - label.lateral_m) for user, label in ranged])
        print(f"{name:22}{bands}{lateral_m:7.2f} m  {len(ranged)} of {len(group)}")
    cut = [(user, label) for user, label in pairs if label.truncation]
    errors_m = [abs(user.range_m - label.range_m) for user, label in cut if user.range_m]
    print(f"Truncated, all classes: mean error {np.mean(errors_m):.2f} m; {len(errors_m)} of {len(cut)} ranged")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kitti", type=Path)
    parser.add_argument("--split", default="val_drives")
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    report(
        measure(detect_split(arguments.kitti, arguments.split, arguments.model), Detector(arguments.model).min_score)
    )
