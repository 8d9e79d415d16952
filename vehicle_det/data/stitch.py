"""The four-image stitch of Xing et al. (2021), and the gate that decides when to use it."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from vehicle_det.core.boxes import clip_boxes
from vehicle_det.core.letterbox import PAD_GREY, Pixels
from vehicle_det.data.dataset import Labels
from vehicle_det.data.paste import joined

SHRINK = (0.4, 0.6)
CENTRE = (0.4, 0.6)
MIN_CUT_SIDE = 0.01  # of the picture's long side; the paper's L, whose value it does not give


class BetaGate:
    """Whether each crop of a run is stitched: so if a draw from Beta(stitched + 1, plain + 1) is under a half.

    That rule is our reconstruction; it pulls the two counts together. The answers depend on the seed alone, so a
    resumed run and every loader process get the same ones.
    """

    def __init__(self, seed: Sequence[int]) -> None:
        self._rng, self._answers, self._stitched = np.random.default_rng(seed), bytearray(), 0

    def __call__(self, crop: int) -> bool:
        while len(self._answers) <= crop:
            self._answers.append(self._rng.beta(self._stitched + 1, len(self._answers) - self._stitched + 1) < 0.5)
            self._stitched += self._answers[-1]
        return bool(self._answers[crop])


def stitch(pictures: Sequence[tuple[Pixels, Labels]], rng: np.random.Generator) -> tuple[Pixels, Labels]:
    """Four pictures, shrunk and flipped at random, each with a corner at one centre. It has the first one's size."""
    height, width = pictures[0][0].shape[:2]
    canvas = np.full((height, width, 3), PAD_GREY, np.uint8)
    centre = (rng.uniform(*CENTRE, 2) * (width, height)).astype(int)
    parts = []
    for (bgr, labels), before_centre in zip(pictures, product((1, 0), repeat=2), strict=True):
        own_wh = np.array(bgr.shape[1::-1])
        size = np.ceil(own_wh * rng.uniform(*SHRINK) * max(height, width) / own_wh.max()).astype(int)
        small, scale, corner = cv2.resize(bgr, size.tolist()), size / own_wh, centre - size * before_centre
        shift = corner.copy()
        if rng.random() < 0.5:
            small, scale[0], shift[0] = cv2.flip(small, 1), -scale[0], corner[0] + size[0]
        (left, top), (x, y) = corner.clip(min=0), (-corner).clip(min=0)
        visible = small[y : y + height - top, x : x + width - left]
        canvas[top : top + visible.shape[0], left : left + visible.shape[1]] = visible
        parts.append(labels.moved(scale, shift))
    return canvas, _cut(joined(parts), height, width)


def _cut(labels: Labels, height: int, width: int) -> Labels:
    inside = clip_boxes(labels.xyxy, height, width)
    whole = (inside == labels.xyxy).all(axis=1)
    kept = whole | ((inside[:, 2:] - inside[:, :2]).min(axis=1) >= MIN_CUT_SIDE * max(height, width))
    return Labels(inside[kept], labels.class_ids[kept], clip_boxes(labels.ignored_xyxy, height, width))
