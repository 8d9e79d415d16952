"""Time to collision and closing speed from detected boxes, against the 3D track labels of KITTI's sequence 0004.

python bench/ttc_error.py DATA/kitti-tracking
"""

import argparse
from pathlib import Path

import numpy as np
from kitti_truth import KITTI_HZ, pair, read_sequence, read_tracks

from vehicle_det import Detector
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.perception.calibration import KITTI_HW
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.perceiver import Perceiver

SPAN = 2  # the true speed is the change of range from this many frames before to as many after


def report(tracking: Path, detector: Detector) -> None:
    labels, calibration = read_tracks(tracking / "label_02" / "0004.txt"), tracking / "calib" / "0004.txt"
    ranges_m = {(frame, label.track_id): label.range_m for frame, objects in labels.items() for label in objects}
    perceiver = Perceiver(PerceptionConfig(calibration=str(calibration)), ROAD_CLASSES, detector.min_score, True)
    detector.min_score, rows = perceiver.detector_min_score, []
    for frame, bgr in read_sequence(tracking).items():
        users, _ = perceiver.update(detector(bgr), frame / KITTI_HZ, KITTI_HW, bgr)
        class_ids = [ROAD_CLASSES.index(user.label) for user in users]
        for row, label in pair(np.array([user.xyxy for user in users]), class_ids, labels[frame]):
            before_m, after_m = (ranges_m.get((frame + step, label.track_id)) for step in (-SPAN, SPAN))
            if before_m and after_m and not label.truncation:
                closing_mps = (before_m - after_m) * KITTI_HZ / (2 * SPAN)
                rows.append((label.range_m, closing_mps, users[row].closing_mps, users[row].ttc_s))
    range_m, true_mps, closing_mps, ttc_s = np.array(rows, float).T
    for limit_s in (3, 10):
        near = range_m < limit_s * true_mps
        true_s = range_m[near] / true_mps[near]
        errors_s = np.abs(ttc_s[near] - true_s)
        print(
            f"True time under {limit_s} s: given for {np.isfinite(errors_s).sum()} of {near.sum()} boxes; median error"
            f" {np.nanmedian(errors_s):.2f} s ({np.nanmedian(errors_s / true_s):.0%}),"
            f" 90th percentile {np.nanpercentile(errors_s, 90):.2f} s"
        )
    errors_mps = np.abs(closing_mps - true_mps)
    given = np.isfinite(errors_mps).sum()
    print(f"Closing speed: given for {given} of {len(rows)} boxes; median error {np.nanmedian(errors_mps):.1f} m/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracking", type=Path)
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    report(arguments.tracking, Detector(arguments.model, threads=1))
