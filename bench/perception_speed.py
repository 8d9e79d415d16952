"""Time per frame of tracking, range and warnings together, on made-up traffic that is always closing in.

python bench/perception_speed.py
"""

import time

import cv2
import numpy as np

from vehicle_det.core.detections import Detections
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.perceiver import Perceiver

FRAMES, FPS, HW, FOCAL_PX = 600, 30, (720, 1280), 1108.5
CENTRE = (640, 360, 640, 360)
SIZES_M = np.array([(1.7, 1.5), (0.6, 1.75), (0.6, 1.75)])


def frame_times_ms(objects: int) -> list[float]:
    rng, times_ms = np.random.default_rng(0), []
    perceiver = Perceiver(PerceptionConfig(fov_deg=60, height_m=1.4), ROAD_CLASSES, 0.35, sequential=True)
    class_ids, scores = rng.integers(3, size=objects, dtype=np.int32), np.linspace(0.95, 0.4, objects, dtype=np.float32)
    x_m, start_m = rng.uniform(-8, 8, objects), rng.uniform(0, 40, objects)
    x_m[0] = class_ids[0] = 0  # a car in the path, whose pixels are measured
    width_m, height_m = SIZES_M[class_ids].T
    edges_m = np.stack([x_m - width_m / 2, 1.4 - height_m, x_m + width_m / 2, np.full(objects, 1.4)], axis=1)
    bgr, texture = np.zeros((*HW, 3), np.uint8), rng.integers(256, size=(8, 8, 3), dtype=np.uint8)
    for frame in range(FRAMES):
        range_m = 16 + (start_m - 10 * frame / FPS) % 40
        xyxy = edges_m * FOCAL_PX / range_m[:, None] + CENTRE + rng.normal(size=(objects, 4))
        found = Detections(xyxy.astype(np.float32), scores, class_ids)
        for left, top, right, bottom in (
            (edges_m * FOCAL_PX / range_m[:, None] + CENTRE)[np.argsort(-range_m)].round().astype(int)
        ):
            bgr[top:bottom, left:right] = cv2.resize(texture, (right - left, bottom - top))
        start = time.thread_time()
        perceiver.update(found, frame / FPS, HW, bgr)
        times_ms.append(1000 * (time.thread_time() - start))
    return times_ms


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print("Target: under 0.5 ms with 20 objects, and usable with 200.")
    for objects in (5, 20, 200):
        p50, p99 = np.percentile(frame_times_ms(objects), (50, 99))
        print(f"{objects:4} objects: p50 {p50:.3f} ms, p99 {p99:.3f} ms")
