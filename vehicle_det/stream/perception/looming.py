"""How much the vehicle ahead grows, measured on its pixels.

A box's edges wander by several percent, which hides the first half second of braking. Lining the vehicle's picture up
with an earlier one, by inverse compositional Lucas-Kanade (Baker and Matthews, 2004), is far more exact.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.letterbox import Pixels

SIDE, INNER = 48, 30  # a patch's side, and that of the template in its middle
SURROUND = 1.25  # a patch's size over the box's
MIN_BOX_PX = 14
TEMPLATE_S = 0.3  # a template's life: errors add up with each new one, and looks change under an old one
MAX_STEPS, SETTLED_PX = 10, 0.03
MAX_UNEXPLAINED = 0.3  # share of the template's variance
MAX_SIGMA = 0.02
SHARED_ERRORS, BLUR_PX = 3.0, 0.25  # the fit's own sigma takes its pixels as independent, and as free of background

_ROWS, _COLUMNS = np.indices((INNER, INNER)).reshape(2, -1) - (INNER - 1) / 2


class Patch(NamedTuple):
    pixels: NDArray[np.float32]  # (SIDE, SIDE)
    width_px: int  # in the frame
    height_px: int


class Growth(NamedTuple):
    factor: float
    sigma: float


class Template:
    def __init__(self, patch: Patch, time_s: float) -> None:
        self._width_px, self._height_px, self.time_s = patch.width_px, patch.height_px, time_s
        rim = (SIDE - INNER) // 2
        pixels, dx, dy = (
            image[rim:-rim, rim:-rim].ravel()
            for image in (patch.pixels, *(cv2.Sobel(patch.pixels, -1, x, 1 - x, ksize=1, scale=0.5) for x in (1, 0)))
        )
        # How the picture changes with size, shift, contrast and brightness.
        self._basis = np.array([dx * _COLUMNS + dy * _ROWS, dx, dy, pixels - pixels.mean(), np.ones(INNER**2)])
        normal = self._basis @ self._basis.T + 1e-6 * np.eye(5)
        inverse = np.linalg.inv(normal)
        self._solver, self._size_variance, self._energy = inverse @ self._basis, inverse[0, 0], normal[3, 3]

    def find(self, patch: Patch, size: float) -> Growth | None:
        """The object's size in `patch` over that in the template, starting from a guess."""
        zoom_x, zoom_y = self._width_px / patch.width_px, self._height_px / patch.height_px
        x = y = (SIDE - 1) / 2
        for _ in range(MAX_STEPS):
            step_x, step_y, half = size * zoom_x, size * zoom_y, (INNER - 1) / 2
            warp = np.array([[step_x, 0, x - step_x * half], [0, step_y, y - step_y * half]])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            seen = cv2.warpAffine(patch.pixels, warp, (INNER, INNER), None, flags, cv2.BORDER_REPLICATE).ravel()
            solution = self._solver @ seen
            grown, right, down, contrast, _ = solution.tolist()
            if contrast < 0.2 or abs(grown) > contrast / 2:
                return None
            size *= 1 - grown / contrast
            x, y = x - step_x * right / contrast, y - step_y * down / contrast
            if math.hypot(grown * half, right, down) < SETTLED_PX * contrast:
                rest = seen - solution @ self._basis
                unexplained = rest @ rest / contrast**2
                sigma = math.sqrt(unexplained / INNER**2 * self._size_variance)
                return (
                    Growth(size, sigma) if unexplained < MAX_UNEXPLAINED * self._energy and sigma < MAX_SIGMA else None
                )
        return None


class Looming:
    def __init__(self) -> None:
        self._template: Template | None = None
        self._size = 1.0  # at the last call, over that in the template

    def growth(self, bgr: Pixels, xyxy: Sequence[float], time_s: float) -> Growth | None:
        """Since the last call. None on the first, and if the pictures do not line up."""
        patch, template, before = _cut_out(bgr, xyxy), self._template, self._size
        found = template.find(patch, before) if template and patch else None
        if found and template and time_s - template.time_s < TEMPLATE_S:
            self._size = found.factor
        else:
            self._template, self._size = Template(patch, time_s) if patch else None, 1.0
        if not found:
            return None
        return Growth(found.factor / before, SHARED_ERRORS * found.sigma + BLUR_PX / (xyxy[3] - xyxy[1]))


def _cut_out(bgr: Pixels, xyxy: Sequence[float]) -> Patch | None:
    left, top, right, bottom = xyxy
    if min(right - left, bottom - top) < MIN_BOX_PX:
        return None
    pad_x, pad_y = (right - left) * (SURROUND - 1) / 2, (bottom - top) * (SURROUND - 1) / 2
    rows = slice(max(round(top - pad_y), 0), round(bottom + pad_y))
    columns = slice(max(round(left - pad_x), 0), round(right + pad_x))
    green = bgr[rows, columns, 1]  # which brake lights change least
    step = max(min(green.shape) // (2 * SIDE), 1)
    green = np.ascontiguousarray(green[::step, ::step])
    pixels = cv2.pyrDown(cv2.resize(green, (2 * SIDE, 2 * SIDE))).astype(np.float32)
    return Patch(pixels, green.shape[1] * step, green.shape[0] * step)
