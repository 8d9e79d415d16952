"""KITTI's 3D labels, and their pairing with detections, for the range and tracking benchmarks."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from vehicle_det import Detector
from vehicle_det.core.boxes import Boxes, box_iou
from vehicle_det.core.detections import Detections
from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.formats import load_dataset
from vehicle_det.data.kitti import MERGED
from vehicle_det.stream.perception.tracker import WEAK_SCORE

KITTI_HZ = 10


class Label(NamedTuple):
    kind: str  # KITTI's own name, in lower case
    truncation: float
    occlusion: int
    xyxy: tuple[float, ...]
    range_m: float  # to the nearest corner
    lateral_m: float
    track_id: int = -1

    @property
    def class_id(self) -> int:
        return ROAD_CLASSES.index(MERGED[self.kind]) if MERGED.get(self.kind) else -1


class Picture(NamedTuple):
    calibration: Path
    bgr: Pixels
    found: Detections
    labels: list[Label]


def parse_label(fields: list[str], track_id: int = -1) -> Label:
    truncation, occlusion, _, *xyxy, _, width, length, x, _, z, yaw = map(float, fields[1:15])
    range_m = z - (abs(math.sin(yaw)) * length + abs(math.cos(yaw)) * width) / 2
    return Label(fields[0].lower(), truncation, int(occlusion), tuple(xyxy), range_m, x, track_id)


def detect_split(kitti: Path, split: str, model: str) -> Iterator[Picture]:
    detector = Detector(model, threads=1, min_score=WEAK_SCORE)
    for sample in tqdm(load_dataset(kitti, split).samples, leave=False, disable=None):
        bgr, path = read_image(sample.image), sample.kitti_file
        labels = [parse_label(line.split()) for line in path.read_text().splitlines()]
        yield Picture(path.parents[1] / "calib" / path.name, bgr, detector(bgr), labels)


def read_tracks(path: Path) -> dict[int, list[Label]]:
    """Labels by frame number, for every frame from the first to the last."""
    frames = defaultdict(list)
    for frame, track_id, *fields in map(str.split, path.read_text().splitlines()):
        frames[int(frame)].append(parse_label(fields, int(track_id)))
    return {frame: frames[frame] for frame in range(min(frames), max(frames) + 1)}


def read_sequence(tracking: Path) -> dict[int, Pixels]:
    """The pictures of sequence 0004, by frame number."""
    return {int(path.stem): read_image(path) for path in sorted((tracking / "image_02" / "0004").iterdir())}


def spoil(labels: list[Label], rng: np.random.Generator) -> Detections:
    """Labels as a detector might give them: edges off by a pixel and 2% of the box, a tenth missed, a tenth weak, a
    tenth of people and riders swapped, and a false box in every fifth frame."""
    kept = [label for label in labels if label.class_id >= 0 and rng.random() > 0.1]
    xyxy = np.array([label.xyxy for label in kept]).reshape(-1, 4)
    xyxy += rng.normal(size=xyxy.shape) * np.hypot(1, 0.02 * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2))
    scores = np.where(rng.random(len(kept)) < 0.1, rng.uniform(0.1, 0.35, len(kept)), rng.uniform(0.5, 0.95, len(kept)))
    class_ids = np.array([3 - c if (c := label.class_id) and rng.random() < 0.1 else c for label in kept])
    if rng.random() < 0.2:
        corner = rng.uniform((0, 150), (1150, 250))
        xyxy = np.vstack([xyxy, [*corner, *corner + rng.uniform(20, 90, 2)]])
        scores, class_ids = np.append(scores, rng.uniform(0.1, 0.6)), np.append(class_ids, rng.integers(3))
    found = Detections(xyxy.astype(np.float32), scores.astype(np.float32), class_ids.astype(np.int32))[
        np.argsort(-scores)
    ]
    return found[(found.xyxy[:, 2:] > found.xyxy[:, :2]).all(axis=1)]


def pair(xyxy: Boxes, class_ids: list[int], labels: list[Label]) -> Iterator[tuple[int, Label]]:
    """Each box in turn takes the free label of its class that it overlaps most, from an IoU of 0.5."""
    overlaps = box_iou(xyxy.reshape(-1, 4), np.array([label.xyxy for label in labels], np.float32).reshape(-1, 4))
    overlaps *= np.equal.outer(class_ids, [label.class_id for label in labels])
    for row, overlap in enumerate(overlaps):
        if overlap.max(initial=0) >= 0.5:
            best = overlap.argmax()
            overlaps[:, best] = 0
            yield row, labels[best]
