"""Pictures of a model's worst mistakes."""

import base64
from typing import NamedTuple

import cv2
import numpy as np

from vehicle_det.core.boxes import Boxes
from vehicle_det.core.images import read_image
from vehicle_det.data.dataset import Dataset, Sample
from vehicle_det.eval.evaluation import Evaluation
from vehicle_det.eval.mistakes import Mistake

TILE_WH = (320, 200)
CONTEXT = 1.8  # the view's size over the box's
MIN_VIEW_PX = 160
LABEL_BGR, FOUND_BGR, MISTAKE_BGR = (115, 220, 0), (255, 190, 80), (40, 40, 255)


class Tile(NamedTuple):
    source: str  # a data URL
    caption: str
    picture: str


def miss_tile(dataset: Dataset, evaluation: Evaluation, miss: Mistake) -> Tile:
    sample = dataset.samples[miss.picture]
    box = sample.labels.xyxy[miss.row]
    caption = f"{dataset.classes[sample.labels.class_ids[miss.row]]}, {box[2] - box[0]:.0f}x{box[3] - box[1]:.0f} px"
    return Tile(_draw(sample, _reported(evaluation, miss), box), caption, sample.image.name)


def false_alarm_tile(dataset: Dataset, evaluation: Evaluation, alarm: Mistake) -> Tile:
    sample, found = dataset.samples[alarm.picture], evaluation.found[alarm.picture]
    caption = f"{dataset.classes[found.class_ids[alarm.row]]}, score {alarm.weight:.2f}"
    return Tile(_draw(sample, _reported(evaluation, alarm), found.xyxy[alarm.row]), caption, sample.image.name)


def _reported(evaluation: Evaluation, mistake: Mistake) -> Boxes:
    found = evaluation.found[mistake.picture]
    return found.xyxy[found.scores >= evaluation.spec.min_score]


def _draw(sample: Sample, reported: Boxes, box: Boxes) -> str:
    """The mistake among its surroundings, with the labels and the other detections."""
    bgr = read_image(sample.image)
    tile, picture = np.array(TILE_WH), np.array(bgr.shape[1::-1])
    scale = min((tile / (CONTEXT * (box[2:] - box[:2]))).min(), TILE_WH[0] / MIN_VIEW_PX)
    scale = max(scale, (tile / picture).min())
    view = np.minimum(np.ceil(tile / scale), picture).astype(int)
    corner = np.clip((box[:2] + box[2:] - view) / 2, 0, picture - view).astype(int)
    crop = bgr[corner[1] : corner[1] + view[1], corner[0] : corner[0] + view[0]]
    size = np.maximum(view * scale, 1).astype(int).tolist()
    canvas = cv2.resize(crop, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    layers = (sample.labels.xyxy, LABEL_BGR, 1), (reported, FOUND_BGR, 1), (box[None], MISTAKE_BGR, 2)
    for boxes, colour, thickness in layers:
        for start, end in ((boxes.reshape(-1, 2, 2) - corner) * scale).round().astype(int).tolist():
            cv2.rectangle(canvas, start, end, colour, thickness)
    jpeg = cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
