"""How a frame becomes a network input. Calibration, export checks and the vehicle all come through here."""

import cv2
import numpy as np
from numpy.typing import NDArray

STRIDE = 32
PAD_GREY = 128

Pixels = NDArray[np.uint8]


def input_shape(frame_hw: tuple[int, int], long_side: int) -> tuple[int, int]:
    """The multiple of the stride that is nearest to the frame's shape at this long side."""
    scale = long_side / max(frame_hw)
    height, width = (max(2, round(side * scale / STRIDE)) * STRIDE for side in frame_hw)
    return height, width


def letterbox(bgr: Pixels, canvas: Pixels) -> tuple[float, float]:
    """Fill `canvas` with the frame at its top left and grey beyond. Returns frame pixels per canvas pixel, x then y."""
    frame_h, frame_w = bgr.shape[:2]
    scale = min(canvas.shape[0] / frame_h, canvas.shape[1] / frame_w)
    height, width = max(1, round(frame_h * scale)), max(1, round(frame_w * scale))
    cv2.resize(bgr, (width, height), dst=canvas[:height, :width], interpolation=cv2.INTER_LINEAR)
    canvas[height:] = PAD_GREY
    canvas[:height, width:] = PAD_GREY
    return frame_w / width, frame_h / height
