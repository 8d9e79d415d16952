"""The same few labelled pictures, written in each format."""

import json

import cv2
import numpy as np

HEIGHT, WIDTH = 80, 160
CLASSES = ("car", "person")
TRUTH = {
    "a_1": [("car", 16, 8, 80, 40), ("person", 100, 20, 120, 70)],
    "a_2": [("person", 0, 0, 40, 80)],
    "b_1": [("car", 40, 40, 160, 80)],
    "b_2": [],
}
KITTI_NAMES = {"car": "Car", "person": "Pedestrian"}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def put_picture(path, seed=0, hw=(HEIGHT, WIDTH)):
    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = np.random.default_rng(seed).integers(0, 255, (10, 20, 3), np.uint8)
    cv2.imencode(path.suffix.lower(), cv2.resize(blocks, hw[::-1], interpolation=cv2.INTER_NEAREST))[1].tofile(path)
    return path


def kitti_line(kind, *xyxy):
    return f"{kind} 0.00 0 0.0 {' '.join(map(str, xyxy))} 1 1 1 0 0 9 0\n"


def voc_text(boxes, hw=(HEIGHT, WIDTH)):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>{n}</name><bndbox>{corners.format(*box)}</bndbox></object>\n" for n, *box in boxes
    )
    size = f"<size><width>{hw[1]}</width><height>{hw[0]}</height></size>"
    return f'<?xml version="1.0"?>\n<annotation>{size}\n{objects}</annotation>\n'


def coco_document(truth):
    boxes = [(index, *box) for index, each in enumerate(truth.values()) for box in each]
    return {
        "images": [
            {"id": i, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT} for i, name in enumerate(truth)
        ],
        "annotations": [
            {"image_id": i, "category_id": 3 + 7 * CLASSES.index(name), "bbox": [x, y, right - x, bottom - y]}
            for i, name, x, y, right, bottom in boxes
        ],
        "categories": [{"id": 10, "name": "person"}, {"id": 3, "name": "car"}],
    }


def write_kitti(root, truth=TRUTH):
    for seed, (name, boxes) in enumerate(truth.items()):
        put_picture(root / f"training/image_2/{name}.png", seed)
        put(root / f"training/label_2/{name}.txt", "".join(kitti_line(KITTI_NAMES[n], *box) for n, *box in boxes))
    return root


def write_yolo(root, truth=TRUTH, split=""):
    for seed, (name, boxes) in enumerate(truth.items()):
        put_picture(root / "images" / split / f"{name}.jpg", seed)
        lines = [
            f"{CLASSES.index(n)} {(x + r) / 2 / WIDTH} {(y + b) / 2 / HEIGHT} {(r - x) / WIDTH} {(b - y) / HEIGHT}\n"
            for n, x, y, r, b in boxes
        ]
        put(root / "labels" / split / f"{name}.txt", "".join(lines))
    put(root / "data.yaml", "names:\n  0: car\n  1: person\n")
    return root


def write_voc(root, truth=TRUTH):
    for seed, (name, boxes) in enumerate(truth.items()):
        put_picture(root / f"JPEGImages/{name}.jpg", seed)
        put(root / f"Annotations/{name}.xml", voc_text(boxes))
    return root


def write_coco(root, truth=TRUTH, split=""):
    for seed, name in enumerate(truth):
        put_picture(root / (split or "images") / f"{name}.jpg", seed)
    put(root / f"annotations/instances_{split or 'default'}.json", json.dumps(coco_document(truth), indent=1))
    return root


WRITERS = [write_kitti, write_yolo, write_voc, write_coco]


def content(dataset):
    """In the shape of TRUTH."""
    return {
        sample.image.stem.lower(): [
            (dataset.classes[class_id].lower(), *(round(side, 2) for side in box))
            for box, class_id in zip(sample.labels.xyxy.tolist(), sample.labels.class_ids, strict=True)
        ]
        for sample in dataset.samples
    }
