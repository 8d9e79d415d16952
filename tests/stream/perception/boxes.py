"""A detector's boxes for a drawn scene, from geometry alone, so that logic is tested apart from any weights."""

import itertools
import math

import cv2
import numpy as np

from vehicle_det.core.boxes import clip_boxes
from vehicle_det.core.detections import Detections
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.perceiver import Perceiver

HW = (720, 1280)
DASH = {"fov_deg": 60, "height_m": 1.4}
SIZES_M = {"car": (1.65, 1.5, 4.0), "person": (0.6, 1.75, 0.5), "rider": (0.6, 1.75, 1.75)}
CORNERS = np.array(list(itertools.product((-0.5, 0.5), (0, 1), (-0.5, 0.5))))


def detections(*rows):
    """From (left, top, right, bottom, score, class id) rows."""
    table = np.array(sorted(rows, key=lambda row: -row[4]), np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int32))


def perceiver(sequential=True, min_score=0.35, classes=ROAD_CLASSES, **settings):
    return Perceiver(PerceptionConfig(**settings), classes, min_score, sequential)


def block(camera, label, x_m, z_m, heading_rad=0.0, size_m=None):
    """The box, not yet clipped, around a block whose centre is at x, z."""
    x, y, z = (CORNERS * (size_m or SIZES_M[label])).T
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    xy = camera.project(np.stack([x_m + x * cos + z * sin, y, z_m + z * cos - x * sin], axis=1))
    return np.concatenate([xy.min(axis=0), xy.max(axis=0)])


def footage(scene, jitter_px=0.0, missed=0.0, seed=0):
    """Each frame's time and boxes. Half of the jitter's variance carries over to the next frame."""
    rng, camera = np.random.default_rng(seed), scene.camera
    errors = rng.normal(size=(len(scene.actors), 4))
    for time_s in (frame / scene.fps for frame in range(scene.frame_count)):
        errors = (errors + rng.normal(size=errors.shape)) / math.sqrt(2)
        rows = []
        for actor, error in zip(scene.actors, errors, strict=True):
            x_m, z_m = actor.position_at(time_s)
            z_m -= scene.ego_speed_mps * time_s
            box = block(camera, actor.label, x_m, z_m, actor.heading_rad)
            box += error * jitter_px * (1 + min(box[3] - box[1], 600) / 200)
            left, top, right, bottom = box = clip_boxes(box[None], camera.height, camera.width)[0]
            if z_m > 0 and right - left > 4 and bottom - top > 16 and rng.random() >= missed:
                rows.append((*box, 0.8, ROAD_CLASSES.index(actor.label)))
        yield time_s, detections(*rows)


def with_pictures(scene, frames):
    """Adds a picture of the first actor's tail, as a pattern on a plain ground."""
    pattern = cv2.resize(np.random.default_rng(0).integers(256, size=(7, 7, 3), dtype=np.uint8), (100, 100))
    for time_s, found in frames:
        x_m, z_m = scene.actors[0].position_at(time_s)
        left, top, right, foot = block(scene.camera, "car", x_m, z_m - scene.ego_speed_mps * time_s)
        place = np.array([[(right - left) / 100, 0, left], [0, (foot - top) / 100, top]])
        yield time_s, found, cv2.warpAffine(pattern, place, HW[::-1], borderValue=(90, 90, 90))


def drive(frames, **settings):
    """Each frame's time, road users and warnings, from its time, boxes and perhaps picture."""
    eyes = perceiver(**DASH | settings)
    return [(time_s, *eyes.update(found, time_s, HW, *bgr)) for time_s, found, *bgr in frames]
