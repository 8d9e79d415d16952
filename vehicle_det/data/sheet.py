"""A contact sheet: labelled pictures side by side, to see at a glance that the boxes fit."""

from contextlib import suppress

import cv2
import numpy as np

from vehicle_det.core.errors import DataError, SourceError
from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels, letterbox
from vehicle_det.data.dataset import Dataset, Sample
from vehicle_det.data.headers import read_header

PICTURES = 24
SHEET_WIDTH_PX = 1920
CAPTION_PX = 18
GAP_PX = 4
IGNORED_BGR = (170, 170, 170)


def contact_sheet(dataset: Dataset) -> Pixels:
    samples = _choose(dataset)
    if not samples:
        raise DataError("there is no readable picture to put on a contact sheet")
    aspect = float(np.median([np.divide(*read_header(sample.image).upright_hw) for sample in samples]).clip(0.2, 2))
    columns = min(len(samples), 3 if aspect < 0.45 else 4 if aspect < 0.9 else 6)
    width = SHEET_WIDTH_PX // columns
    height = round(width * aspect) + CAPTION_PX
    sheet = np.zeros((-(-len(samples) // columns) * height, columns * width, 3), np.uint8)
    for index, sample in enumerate(samples):
        top, left = index // columns * height, index % columns * width
        tile = np.zeros((height - CAPTION_PX, width - GAP_PX, 3), np.uint8)
        with suppress(SourceError):  # the check lists it
            _draw(tile, sample, dataset.classes)
        sheet[top : top + len(tile), left : left + width - GAP_PX] = tile
        _write(sheet[:, left : left + width], sample.image.name, (2, top + height - 6), (255, 255, 255))
    return sheet


def _choose(dataset: Dataset) -> list[Sample]:
    """A picture of each class, as far as half of the sheet goes, and the rest spread over the set."""
    firsts: dict[int, int] = {}
    for row, sample in enumerate(dataset.samples):
        for class_id in sample.labels.class_ids.tolist():
            firsts.setdefault(class_id, row)
    count = len(dataset.samples)
    spread = np.linspace(count - 1, 0, min(count, PICTURES)).round().astype(int).tolist()
    rows = list(dict.fromkeys([*list(firsts.values())[: PICTURES // 2], *spread]))[:PICTURES]
    return [dataset.samples[row] for row in sorted(rows)]


def _draw(tile: Pixels, sample: Sample, classes: tuple[str, ...]) -> None:
    scale = np.tile(letterbox(read_image(sample.image), tile), 2)
    labels = sample.labels
    for box in (labels.ignored_xyxy / scale).astype(int).tolist():
        cv2.rectangle(tile, box[:2], box[2:], IGNORED_BGR)
    for box, class_id in zip((labels.xyxy / scale).astype(int).tolist(), labels.class_ids.tolist(), strict=True):
        hue = np.array([[[(60 + class_id * 111) % 180, 200, 255]]], np.uint8)  # the golden angle keeps hues apart
        colour = tuple(cv2.cvtColor(hue, cv2.COLOR_HSV2BGR)[0, 0].tolist())
        cv2.rectangle(tile, box[:2], box[2:], colour)
        _write(tile, classes[class_id], (box[0] + 1, max(box[1] - 3, 10)), colour)


def _write(canvas: Pixels, text: str, corner: tuple[int, int], colour: tuple[int, ...]) -> None:
    cv2.putText(canvas, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)
