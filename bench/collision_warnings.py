"""When warnings come in drawn scenes, through the real model, and how often they come in real driving.

python bench/collision_warnings.py DATA
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from kitti_truth import KITTI_HZ, read_sequence, read_tracks, spoil

from vehicle_det import Detector
from vehicle_det.core.detections import Detections
from vehicle_det.core.letterbox import Pixels
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.drive import scenarios
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scene import Scene
from vehicle_det.stream.perception.calibration import KITTI_HW
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.perceiver import Perceiver
from vehicle_det.stream.perception.tracker import WEAK_SCORE

IMPACTS = (scenarios.stopped_car, scenarios.slower_car, scenarios.braking_car, scenarios.crossing_pedestrian)
SPEEDS_KMH = (10, 20, 30, 50)
DASH_CAMERA = PerceptionConfig(fov_deg=60, height_m=scenarios.DASH_CAMERA.height_m)

Footage = Iterable[tuple[Detections, float, tuple[int, int], Pixels | None]]  # the arguments of Perceiver.update


def film(scene: Scene, detector: Detector) -> Footage:
    for time_s in (frame / scene.fps for frame in range(scene.frame_count)):
        bgr, _ = render(scene, time_s)
        yield detector(bgr), time_s, bgr.shape[:2], bgr


def play(path: Path, detector: Detector) -> Footage:
    video, footage = cv2.VideoCapture(str(path)), []
    while (bgr := video.read()[1]) is not None:
        footage.append((detector(bgr), len(footage) / video.get(cv2.CAP_PROP_FPS), bgr.shape[:2], bgr))
    if not footage:
        raise SystemExit(f"cannot read {path}")
    return footage


def onsets_s(footage: Footage, config: PerceptionConfig) -> Iterator[float]:
    """The time at which each warning starts."""
    perceiver, before = Perceiver(config, ROAD_CLASSES, WEAK_SCORE, sequential=True), set()
    for frame in footage:
        now = {hazard.track_id for hazard in perceiver.update(*frame)[1]}
        yield from [frame[1]] * len(now - before)
        before = now


def drawn(detector: Detector) -> None:
    print("Seconds from the first warning to impact. Target: at least 2.")
    print(" " * 20 + "".join(f"{speed:4} km/h" for speed in SPEEDS_KMH))
    for make in IMPACTS:
        scenes = [make(speed) for speed in SPEEDS_KMH]
        leads_s = [s.duration_s - next(onsets_s(film(s, detector), DASH_CAMERA), s.duration_s) for s in scenes]
        print(f"{make.__name__:20}" + "".join(f"{lead_s:9.2f}" for lead_s in leads_s))
    counts = [len(list(onsets_s(film(scenarios.passing_traffic(v), detector), DASH_CAMERA))) for v in SPEEDS_KMH]
    print(f"Warnings for parked and oncoming cars: {counts}. Target: none.")
    demo = scenarios.demo_scene()
    print(f"Warnings in the demo start at {np.round(list(onsets_s(film(demo, detector), DASH_CAMERA)), 2)} s.")


def real(tracking: Path, highway: Footage, sequence: Footage) -> None:
    counts = [len(list(onsets_s(highway, PerceptionConfig(fov_deg=fov, height_m=1.2)))) for fov in (50, 60, 70)]
    print(f"Warnings on highway.mp4 at 50, 60 and 70 degrees: {counts}. Target: none.")
    drives, rng = {tracking / "calib" / "0004.txt": list(sequence)}, np.random.default_rng(0)
    for calibration in sorted((tracking / "labels-only" / "calib").iterdir()):
        labels = read_tracks(tracking / "labels-only" / "label_02" / calibration.name).items()
        drives[calibration] = [(spoil(objects, rng), frame / KITTI_HZ, KITTI_HW, None) for frame, objects in labels]
    print("Warnings in KITTI's drives, where nothing is hit (0004 detected, the others from labels with noise):")
    for calibration, footage in drives.items():
        count = len(list(onsets_s(footage, PerceptionConfig(calibration=str(calibration)))))
        print(f"  {calibration.stem}: {count} in {len(footage) / KITTI_HZ:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    detector = Detector(arguments.model, threads=1, min_score=WEAK_SCORE)
    drawn(detector)
    tracking, video = arguments.data / "kitti-tracking", arguments.data / "video" / "highway.mp4"
    sequence = ((detector(bgr), frame / KITTI_HZ, KITTI_HW, bgr) for frame, bgr in read_sequence(tracking).items())
    real(tracking, play(video, detector), sequence)
