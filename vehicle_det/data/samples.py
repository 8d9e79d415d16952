"""From labels as a file states them to checked boxes in the upright picture. Every format comes through here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vehicle_det.core.errors import DataError
from vehicle_det.data.catalog import Annotation, Box, Catalog, number_classes
from vehicle_det.data.dataset import Dataset, Labels, Sample
from vehicle_det.data.findings import Findings
from vehicle_det.data.headers import Header, read_header

MAX_OVERSHOOT = 0.5  # of the picture's side; a box that goes further is in other units, or another picture's
ROUNDING_PX = 0.01
_NO_BOXES = np.zeros((0, 4), np.float32)


def read_samples(catalog: Catalog, pictures: Sequence[str], rename: Mapping[str, str]) -> Dataset:
    """Notes and errors go to the catalog's findings."""
    classes, ids = number_classes(catalog, rename)
    samples = []
    for picture in pictures:
        with catalog.findings.collecting():
            sample = _sample(catalog.tree.root / picture, catalog.annotate(picture), ids, catalog.findings)
            samples.append(replace(sample, drive=catalog.drives.get(picture, "")))
    return Dataset(classes, tuple(samples))


def _sample(image: Path, annotation: Annotation, ids: Mapping[str, int | None], findings: Findings) -> Sample:
    header = read_header(image)
    turned = _labelled_before_turning(image, annotation, header)
    if turned:
        findings.note("rotated photos labelled as stored, boxes turned upright", [annotation.source])
    objects: list[tuple[float, ...]] = []
    crowds: list[tuple[float, ...]] = []
    areas: list[tuple[float, ...]] = []
    for box in annotation.boxes:
        xyxy = None
        with findings.collecting():
            xyxy = _place(box, annotation.in_fractions, header, turned, findings)
        if xyxy is None:
            continue
        if not box.name:
            areas.append(xyxy)
        elif (class_id := ids[box.name.casefold()]) is None:
            findings.note("boxes of dropped classes, left out", [box.where])
        else:
            if (*xyxy, class_id) in objects:
                findings.note("boxes given twice, kept", [box.where])
            (crowds if box.ignored else objects).append((*xyxy, class_id))
    class_ids = np.array([row[4] for row in objects], np.int32)
    labels = Labels(_boxes(objects), class_ids, _boxes(crowds + areas))
    return Sample(image, labels, tuple(int(row[4]) for row in crowds), annotation.kitti_file)


def _labelled_before_turning(image: Path, annotation: Annotation, header: Header) -> bool:
    stated = annotation.stated_hw
    if not stated or not all(stated) or stated == header.upright_hw:
        return False
    if stated == header.stored_hw:
        return True
    height, width = header.upright_hw
    raise DataError(
        f"{annotation.source}: the labels are for a picture of {stated[1]:g}x{stated[0]:g}, "
        f"but {image.name} is {width}x{height}"
    )


def _place(box: Box, in_fractions: bool, header: Header, turned: bool, findings: Findings) -> tuple[float, ...] | None:
    height, width = header.upright_hw
    left, top, right, bottom = box.xyxy
    if right < left or bottom < top:
        raise DataError(f"{box.where}: the box has a negative width or height")
    if in_fractions:
        left, top, right, bottom = left * width, top * height, right * width, bottom * height
    if turned:
        left, top, right, bottom = header.turn_upright(left, top, right, bottom)
    over_x, over_y = max(-left, right - width), max(-top, bottom - height)
    if not (over_x <= MAX_OVERSHOOT * width and over_y <= MAX_OVERSHOOT * height):
        hint = "; YOLO boxes are fractions of the picture, from 0 to 1, not pixels" if in_fractions else ""
        raise DataError(f"{box.where}: the box lies far outside the {width}x{height} picture{hint}")
    left, top, right, bottom = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    if right <= left or bottom <= top:
        findings.note("boxes with no area in the picture, left out", [box.where])
        return None
    if not in_fractions and max(box.xyxy) <= 1 and right - left < 1 and bottom - top < 1:
        raise DataError(f"{box.where}: the box is smaller than a pixel; this format takes pixels, not fractions")
    if max(over_x, over_y) > ROUNDING_PX:
        findings.note("boxes over the picture's edge, clipped", [box.where])
    return left, top, right, bottom


def _boxes(rows: Sequence[Sequence[float]]) -> np.ndarray:
    return np.array([row[:4] for row in rows], np.float32) if rows else _NO_BOXES
