"""Training crops: windows on pictures, drawn toward rare classes and tiled into mosaics."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from vehicle_det.core.boxes import Boxes, box_area, clip_boxes
from vehicle_det.core.letterbox import PAD_GREY, STRIDE, Pixels, input_shape
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.colour import Colour, Share, recolour
from vehicle_det.data.dataset import Labels
from vehicle_det.data.disguise import cover, shear
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import random_scene
from vehicle_det.data.drive.scene import Camera
from vehicle_det.data.paste import joined, paste, shifted
from vehicle_det.data.pictures import Pictures
from vehicle_det.data.stitch import stitch

MIN_VISIBLE = 0.25  # of a box's area; a smaller remnant is neither an object nor background
MIN_SIDE_PX = 2
PATCH_MARGIN = (0.08, 0.4)  # on each side of a pasted object, of its size
MAX_PATCH = 0.75  # of a crop's side
MIXUP_BETA = 32  # keeps both pictures near half strength

Side = Annotated[int, msgspec.Meta(ge=2 * STRIDE, le=4096, multiple_of=STRIDE)]
Scale = Annotated[float, msgspec.Meta(ge=0.05, le=10)]


class Augment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # Batches take these in turn. With none, crops have the shape of whole frames.
    shapes_hw: tuple[tuple[Side, Side], ...] = ((192, 320), (160, 384), (224, 288), (128, 480))
    scale: tuple[Scale, Scale] = (0.6, 1.6)  # log-uniform, relative to the size at inference
    zoom: Share = 0.06  # chance of up to 2.5 times more, for objects that fill the frame
    stretch: Share = 0.15  # spread of the log of the aspect ratio
    flip: Share = 0.5
    mosaic: Share = 0.6  # chance of several tiles
    quadrants: Share = 0.4  # chance that they are four rather than two, where the crop is tall enough
    stitch: Literal["never", "gated", "always"] = "never"  # a crop shows four shrunken pictures, and nothing else
    on_object: Share = 0.8  # chance that a tile is placed on an object rather than anywhere
    balance: Share = 0.6  # 0 picks objects uniformly, 1 picks classes uniformly
    by_drive: Share = 0.0  # the same for drives, within a class: a long drive shows the same few people over and over
    pasted: Annotated[float, msgspec.Meta(ge=0, le=50)] = 0.0  # mean number of patches from other pictures on a crop
    mixup: Share = 0.0  # chance that a second picture shows through the crop, with its labels
    covered: Share = 0.0  # chance for each object that a part of it is hidden
    shear: Annotated[float, msgspec.Meta(ge=0, le=0.3)] = 0.0  # the largest slope along each axis, in half of the crops
    drawn: Share = 0.0  # share of crops that show the drawn drive, if the classes are exactly its own
    mask_ignored: bool = True  # false teaches the data set's ignored areas as background
    colour: Colour = Colour()

    def __post_init__(self) -> None:
        if self.scale[0] > self.scale[1]:
            raise ValueError("`scale` takes the smaller factor first")


class Cropper:
    def __init__(self, pictures: Pictures, classes: Sequence[str], long_side: int, augment: Augment) -> None:
        self._pictures, self._long_side, self._augment = pictures, long_side, augment
        self.stitch = augment.stitch
        self.shapes_hw = augment.shapes_hw or [input_shape(hw, long_side) for hw in pictures.some_shapes()]
        # Any other set may call a drawn object something else, as a set with trucks or bicycles would.
        names = [name.casefold() for name in classes]
        on_road = sorted(names) == sorted(ROAD_CLASSES)
        self._drawn_ids = np.array([names.index(name) for name in ROAD_CLASSES], np.int32) if on_road else None
        per_picture = [sample.labels.class_ids for sample in pictures.samples]
        self._first_objects = np.cumsum([0, *map(len, per_picture)])
        drives = np.unique([sample.drive for sample in pictures.samples], return_inverse=True)[1]
        weights = _weights(np.concatenate(per_picture), drives.repeat(np.diff(self._first_objects)), augment)
        self._cumulative = np.cumsum(weights)

    def crop(self, hw: tuple[int, int], rng: np.random.Generator, stitched: bool = False) -> tuple[Pixels, Labels]:
        if rng.random() < self._augment.drawn and self._drawn_ids is not None:
            return self._drawn(hw, self._drawn_ids, rng)
        if stitched:
            return self._window(*stitch([self._pick(rng)[:2] for _ in range(4)], rng), None, hw, rng)
        canvas = np.empty((*hw, 3), np.uint8)
        tiles = []
        for (top, bottom), (left, right) in self._tiles(hw, rng):
            canvas[top:bottom, left:right], labels = self._window(*self._pick(rng), (bottom - top, right - left), rng)
            tiles.append(shifted(labels, left, top))
        return self._vary(canvas, joined(tiles), hw, rng)

    def _vary(
        self, canvas: Pixels, labels: Labels, hw: tuple[int, int], rng: np.random.Generator
    ) -> tuple[Pixels, Labels]:
        augment = self._augment
        if augment.mixup and rng.random() < augment.mixup:
            other, more = self._window(*self._pick(rng), hw, rng)
            share = rng.beta(MIXUP_BETA, MIXUP_BETA)
            canvas, labels = np.asarray(cv2.addWeighted(canvas, share, other, 1 - share, 0)), joined([labels, more])
        if augment.covered:
            for xyxy in labels.xyxy[rng.random(len(labels.xyxy)) < augment.covered]:
                cover(canvas, xyxy, rng)
        for _ in range(rng.poisson(augment.pasted)):
            labels = paste(canvas, labels, *self._patch(hw, rng), rng)
        if augment.shear and rng.random() < 0.5:
            canvas, labels = shear(canvas, labels, augment.shear, rng)
            labels = _cut(labels, hw)
        return canvas, labels

    def _tiles(self, hw: tuple[int, int], rng: np.random.Generator) -> list[tuple[tuple[int, int], ...]]:
        rows, columns = [0, hw[0]], [0, hw[1]]
        if rng.random() < self._augment.mosaic:
            columns.insert(1, int(hw[1] * rng.uniform(0.3, 0.7)))
            if hw[0] >= 192 and rng.random() < self._augment.quadrants:
                rows.insert(1, int(hw[0] * rng.uniform(0.4, 0.6)))
        return list(product(pairwise(rows), pairwise(columns)))

    def _window(
        self, bgr: Pixels, labels: Labels, focus: Boxes | None, hw: tuple[int, int], rng: np.random.Generator
    ) -> tuple[Pixels, Labels]:
        size = np.array(hw[::-1])
        scale = self._scale(rng) * self._long_side / max(bgr.shape[:2])
        slack = size - scale * bgr.shape[1::-1]
        if focus is None:
            shift = slack * rng.random(2)
        else:
            room = size - scale * (focus[2:] - focus[:2])
            shift = room * rng.uniform(-0.05, 1.05, 2) - scale * focus[:2]
            shift = shift.clip(np.minimum(slack, 0), np.maximum(slack, 0))
        return self._warp(bgr, labels, scale, shift, hw, rng)

    def _patch(self, crop_hw: tuple[int, int], rng: np.random.Generator) -> tuple[Pixels, Labels]:
        """An object with a little of its surroundings. Some patches show none, so that a seam gives nothing away."""
        bgr, labels, focus = self._pick(rng)
        if focus is None:
            corner = rng.uniform(0, 0.7, 2) * bgr.shape[1::-1]
            focus = np.concatenate([corner, corner + bgr.shape[0] * rng.uniform(0.06, 0.3, 2)]).astype(np.float32)
        size = focus[2:] - focus[:2]
        margins = rng.uniform(*PATCH_MARGIN, (2, 2)) * (size + size.mean()) / 2
        low, high = (focus[:2] - margins[0]).clip(min=0), (focus[2:] + margins[1]).clip(max=bgr.shape[1::-1])
        scale = self._scale(rng) * self._long_side / max(bgr.shape[:2])
        scale *= min(1, *(MAX_PATCH * np.array(crop_hw[::-1]) / (scale * (high - low).clip(min=1))))
        width, height = np.ceil(scale * (high - low)).clip(min=1).astype(int).tolist()
        return self._warp(bgr, labels, scale, -scale * low, (height, width), rng)

    def _warp(
        self,
        bgr: Pixels,
        labels: Labels,
        scale: np.ndarray,
        shift: np.ndarray,
        hw: tuple[int, int],
        rng: np.random.Generator,
    ) -> tuple[Pixels, Labels]:
        augment = self._augment
        if rng.random() < augment.flip:
            scale[0], shift[0] = -scale[0], hw[1] - shift[0]
        # Boxes measure from pixel edges and OpenCV from pixel centres.
        matrix = np.column_stack([np.diag(scale), shift + scale / 2 - 0.5])
        pad = int(rng.choice([PAD_GREY, 0, int(rng.integers(256))]))
        window = cv2.warpAffine(bgr, matrix, hw[::-1], flags=cv2.INTER_LINEAR, borderValue=(pad, pad, pad))
        ignored = labels.ignored_xyxy if augment.mask_ignored else labels.ignored_xyxy[:0]
        moved = Labels(labels.xyxy, labels.class_ids, ignored).moved(scale, shift)
        return recolour(np.asarray(window), augment.colour, rng), _cut(moved, hw)

    def _pick(self, rng: np.random.Generator) -> tuple[Pixels, Labels, Boxes | None]:
        if not len(self._cumulative) or rng.random() >= self._augment.on_object:
            return *self._pictures[int(rng.integers(len(self._pictures.samples)))], None
        chosen = np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])
        index = int(np.searchsorted(self._first_objects, chosen, side="right")) - 1
        bgr, labels = self._pictures[index]
        return bgr, labels, labels.xyxy[chosen - self._first_objects[index]]

    def _scale(self, rng: np.random.Generator) -> np.ndarray:
        log_scale = rng.uniform(*np.log(self._augment.scale))
        if rng.random() < self._augment.zoom:
            log_scale += rng.uniform(0, np.log(2.5))
        return np.asarray(np.exp(log_scale + np.array([0.5, -0.5]) * rng.uniform(-1, 1) * self._augment.stretch))

    def _drawn(self, hw: tuple[int, int], ids: np.ndarray, rng: np.random.Generator) -> tuple[Pixels, Labels]:
        camera = Camera(hw[1], hw[0], self._long_side * rng.uniform(0.45, 1.1), rng.uniform(1.2, 1.7))
        bgr, truth = render(random_scene(rng, camera), 0.0)
        seen = truth.visible >= MIN_VISIBLE
        labels = Labels(truth.xyxy[seen], ids[truth.class_ids[seen]], truth.xyxy[~seen])
        return recolour(bgr, self._augment.colour, rng), _cut(labels, hw)


def _weights(class_ids: np.ndarray, drives: np.ndarray, augment: Augment) -> np.ndarray:
    """How often to pick each object."""
    _, group, sizes = np.unique(np.column_stack([class_ids, drives]), axis=0, return_inverse=True, return_counts=True)
    weights = sizes[group.ravel()] ** -float(augment.by_drive)
    counts = np.bincount(class_ids)[class_ids]
    return np.asarray(weights * counts / np.bincount(class_ids, weights)[class_ids] * counts ** -float(augment.balance))


def _cut(labels: Labels, hw: tuple[int, int]) -> Labels:
    """Clip to the window. Slivers join the ignored areas."""
    inside = clip_boxes(labels.xyxy, *hw)
    large = (inside[:, 2:] - inside[:, :2]).min(axis=1) >= MIN_SIDE_PX
    kept = large & (box_area(inside) >= MIN_VISIBLE * box_area(labels.xyxy))
    ignored = np.concatenate([clip_boxes(labels.ignored_xyxy, *hw), inside[~kept]])
    return Labels(inside[kept], labels.class_ids[kept], ignored[box_area(ignored) > 0])
