"""Drawing on a canvas with text and strokes in proportion to its size."""

from functools import cache

import cv2
import numpy as np

from vehicle_det.core.letterbox import Pixels

Colour = tuple[int, int, int]  # blue, green, red
Rect = tuple[int, int, int, int]  # left, top, right, bottom

_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Pen:
    """Sizes are in units of one pixel of a 1280x720 canvas."""

    def __init__(self, canvas: Pixels) -> None:
        self.canvas = canvas
        self.height, self.width = canvas.shape[:2]
        self._unit = min(
            max((self.height * self.width / (1280 * 720)) ** 0.5, self.width / 1500, 0.7), self.width / 480
        )

    def px(self, units: float) -> int:
        return max(1, round(units * self._unit))

    def fill(self, rect: Rect, colour: Colour, opacity: float = 1) -> None:
        left, top, right, bottom = (max(0, edge) for edge in rect)
        area = self.canvas[top:bottom, left:right]
        if area.size and opacity == 1:
            cv2.rectangle(self.canvas, (left, top), (right - 1, bottom - 1), colour, cv2.FILLED)
        elif area.size:
            blend = np.column_stack([np.eye(3) * (1 - opacity), np.multiply(colour, opacity)])
            cv2.transform(area, blend, dst=area)

    def outline(self, rect: Rect, colour: Colour, stroke_px: int) -> None:
        left, top, right, bottom = rect
        for inset in range(stroke_px):  # OpenCV's own thick lines have round corners and odd widths
            cv2.rectangle(self.canvas, (left + inset, top + inset), (right - 1 - inset, bottom - 1 - inset), colour)

    def measure(self, text: str, size: float) -> int:
        return cv2.getTextSize(text, _FONT, *_font(self.px(size)))[0][0]

    def text(self, text: str, left: int, middle: int, size: float, colour: Colour) -> None:
        """`size` is the height of a capital."""
        scale, weight = _font(self.px(size))
        cv2.putText(self.canvas, text, (left, middle + self.px(size) // 2), _FONT, scale, colour, weight, cv2.LINE_AA)

    def centred(self, text: str, middle: int, size: float, colour: Colour) -> None:
        self.text(text, (self.width - self.measure(text, size)) // 2, middle, size, colour)


@cache
def _font(capital_px: int) -> tuple[float, int]:
    """Scale and weight. OpenCV 4 and 5 draw different faces at different sizes, so a capital is measured."""
    sample = np.zeros((200, 200), np.uint8)
    cv2.putText(sample, "H", (20, 160), _FONT, 3, (255,))
    return 3 * capital_px / int(sample.any(axis=1).sum()), max(1, round(capital_px / 10))
