"""KITTI's object-detection layout, with the three classes of Liu et al. (2023)."""

import math
from pathlib import Path

import numpy as np

from vehicle_det.core.errors import DataError
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.dataset import Dataset, Labels, Sample

CLASS_IDS = {"car": 0, "van": 0, "truck": 0, "pedestrian": 1, "person_sitting": 1, "cyclist": 2}
BACKGROUND = ("tram", "misc")
IGNORED = "dontcare"


def load_kitti(root: Path, split: str) -> Dataset:
    listing = root / "ImageSets" / f"{split}.txt"
    folder = root / "training"
    if not (folder / "image_2").is_dir():
        raise DataError(f"{root} is not a KITTI folder: it has no training/image_2")
    if not listing.is_file():
        known = ", ".join(sorted(path.stem for path in listing.parent.glob("*.txt"))) or "none"
        raise DataError(f"{listing} does not exist; the splits there are: {known}")
    images = {path.stem: path for path in (folder / "image_2").iterdir()}
    samples = []
    for image_id in listing.read_text("utf-8-sig").split():
        if image_id not in images:
            raise DataError(f"{listing} lists {image_id}, which is not in {folder / 'image_2'}")
        path = folder / "label_2" / f"{image_id}.txt"
        samples.append(Sample(images[image_id], read_labels(path), kitti_file=path))
    if not samples:
        raise DataError(f"{listing} lists no pictures")
    return Dataset(ROAD_CLASSES, tuple(samples))


def read_labels(path: Path) -> Labels:
    boxes, class_ids, ignored = [], [], []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if not (fields := line.split()):
            continue
        kind, box = fields[0].lower(), _box(fields, f"{path}:{number}")
        if kind in CLASS_IDS:
            boxes.append(box)
            class_ids.append(CLASS_IDS[kind])
        elif kind == IGNORED:
            ignored.append(box)
        elif kind not in BACKGROUND:
            raise DataError(f"{path}:{number}: {fields[0]!r} is not a KITTI class")
    return Labels(
        np.array(boxes, np.float32).reshape(-1, 4),
        np.array(class_ids, np.int32),
        np.array(ignored, np.float32).reshape(-1, 4),
    )


def _box(fields: list[str], where: str) -> list[float]:
    try:
        left, top, right, bottom = box = [float(field) for field in fields[4:8]]
    except ValueError:
        raise DataError(f"{where}: fields 5 to 8 must be the box's left, top, right and bottom") from None
    if not all(map(math.isfinite, box)) or right < left or bottom < top:
        raise DataError(f"{where}: {box} is not a box")
    return box
