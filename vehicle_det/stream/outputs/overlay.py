"""A result as a picture: boxes, tracks, range, warnings, and a blind screen that cannot pass for a road."""

import zlib

import cv2
import numpy as np

from vehicle_det.core.letterbox import Pixels
from vehicle_det.stream.outputs.pen import Colour, Pen, Rect
from vehicle_det.stream.outputs.wording import caption, hazard_text, most_urgent, reason_text
from vehicle_det.stream.record import Hazard, Record, Result, RoadUser

STOCK_HW = (720, 1280)
MIN_WIDTH, MIN_HEIGHT, MAX_SIDE = 160, 96, 4096
MAX_CAPTIONS = 30

INK, WHITE, GREY = (26, 20, 16), (255, 255, 255), (205, 198, 192)
GREEN, AMBER, RED = (120, 215, 70), (0, 190, 255), (48, 40, 235)
_PALETTE = ((255, 200, 70), (130, 235, 120), (255, 150, 215), (215, 235, 90), (255, 165, 150), (150, 235, 235))
_CLASS_COLOURS = dict(zip(("car", "person", "rider"), _PALETTE, strict=False))


def canvas_size(result: Result, max_side: int = MAX_SIDE) -> tuple[int, int]:
    """The picture's height and width, made even for the encoders."""
    height, width = STOCK_HW if result.bgr is None else result.bgr.shape[:2]
    scale = min(1, max_side / max(height, width))
    height, width = max(MIN_HEIGHT, round(height * scale)), max(MIN_WIDTH, round(width * scale))
    return height + height % 2, width + width % 2


def annotate(result: Result, size_hw: tuple[int, int]) -> Pixels:
    """A new picture of this size. The result's own is left as it is."""
    record = result.record
    canvas, scale, corner = _fit(result.bgr, size_hw)
    pen = Pen(canvas)
    if record.objects is None:
        _draw_blind(pen, record)
    else:
        _draw_objects(pen, record.objects, record.warnings or [], scale, corner)
        if record.warnings:
            _draw_warning(pen, most_urgent(record.warnings))
    _draw_status(pen, record)
    return canvas


def _fit(bgr: Pixels | None, size_hw: tuple[int, int]) -> tuple[Pixels, float, tuple[int, int]]:
    """The picture centred on a canvas, with its scale and its top left corner."""
    if bgr is None:
        return np.zeros((*size_hw, 3), np.uint8), 1, (0, 0)
    scale = min(size_hw[0] / bgr.shape[0], size_hw[1] / bgr.shape[1])
    if all(0 <= side - own <= 1 for side, own in zip(size_hw, bgr.shape, strict=False)):
        scale, picture, border = 1, bgr, cv2.BORDER_REPLICATE
    else:
        size = max(1, round(bgr.shape[1] * scale)), max(1, round(bgr.shape[0] * scale))
        picture, border = cv2.resize(bgr, size), cv2.BORDER_CONSTANT  # type: ignore[assignment]
    spare_h, spare_w = size_hw[0] - picture.shape[0], size_hw[1] - picture.shape[1]
    top, left = spare_h // 2, spare_w // 2
    canvas = cv2.copyMakeBorder(picture, top, spare_h - top, left, spare_w - left, border)
    return canvas, scale, (left, top)  # type: ignore[return-value]


def _draw_objects(
    pen: Pen, users: list[RoadUser], hazards: list[Hazard], scale: float, corner: tuple[int, int]
) -> None:
    warned: dict[int | None, Hazard] = {hazard.track_id: hazard for hazard in hazards}
    boxes = []
    for user in sorted(users, key=lambda user: (user.track_id in warned, user.xyxy[3])):  # the nearest lies on top
        left, top, right, bottom = (round(edge * scale) + at for edge, at in zip(user.xyxy, corner * 2, strict=True))
        rect, urgent = (left, top, right, bottom), user.track_id in warned
        colour = RED if urgent else _colour(user.label)
        if urgent:
            pen.fill(rect, RED, 0.25)
        pen.outline(rect, colour, pen.px(4 if urgent else 2))
        boxes.append((user, rect, colour))
    taken: list[Rect] = []
    for user, rect, colour in boxes[: -MAX_CAPTIONS - 1 : -1]:
        _draw_caption(pen, caption(user, warned.get(user.track_id)), rect, colour, taken)


def _draw_caption(pen: Pen, text: str, box: Rect, colour: Colour, taken: list[Rect]) -> None:
    """At the first place above or below the box that no nearer object's caption has taken."""
    size = 14 if colour == RED else 11
    width, height = pen.measure(text, size) + pen.px(10), pen.px(size + 10)
    left = max(0, min(box[0], pen.width - width))
    for top in (box[1] - height, box[3], max(0, box[1]), box[1] - 2 * height - 1):
        right, bottom = left + width, top + height
        covers = any(left < r and lf < right and top < b and t < bottom for lf, t, r, b in taken)
        if top >= 0 and bottom <= pen.height and not covers:
            taken.append((left, top, right, bottom))
            pen.fill(taken[-1], colour)
            pen.text(text, left + pen.px(5), top + height // 2, size, WHITE if colour == RED else INK)
            return


def _draw_warning(pen: Pen, hazard: Hazard) -> None:
    text = hazard_text(hazard)
    half, top, bottom = pen.measure(text, 20) // 2 + pen.px(24), pen.px(6), pen.px(54)
    pen.outline((0, 0, pen.width, pen.height), RED, top)
    pen.fill((pen.width // 2 - half, top, pen.width // 2 + half, bottom), RED)
    pen.centred(text, (top + bottom) // 2 - pen.px(2), 20, WHITE)


def _draw_blind(pen: Pen, record: Record) -> None:
    cv2.convertScaleAbs(pen.canvas, dst=pen.canvas, alpha=0.2)
    band, middle = min(pen.px(40), pen.height // 8), pen.height // 2
    stripe = np.array([(0, band), (band, 0), (2 * band, 0), (band, band)], np.int32)
    for top in (0, pen.height - band):
        pen.fill((0, top, pen.width, top + band), INK)
        stripes = [stripe + (left, top) for left in range(-band, pen.width, 2 * band)]
        cv2.fillPoly(pen.canvas, stripes, AMBER, cv2.LINE_AA)
    pen.centred("BLIND", middle - pen.px(30), 84, AMBER)
    pen.centred(reason_text(record), middle + pen.px(48), 18, WHITE)
    pen.centred("The road is not being watched", middle + pen.px(82), 13, GREY)


def _draw_status(pen: Pen, record: Record) -> None:
    blind = record.objects is None
    minutes, seconds = divmod(round(record.time, 1), 60)
    state = "BLIND" if blind else "OK"
    facts = f"{record.camera[-32:]}   {minutes:02.0f}:{seconds:04.1f}   frame {record.frame}"
    if not blind and record.warnings is None:
        facts += "   warnings off"
    margin, pad, height = pen.px(14), pen.px(9), pen.px(26)
    top = pen.height - margin - height - (pen.px(40) if blind else 0)
    split = margin + pen.measure(state, 11) + 2 * pad
    pen.fill((margin, top, split, top + height), AMBER if blind else GREEN)
    pen.fill((split, top, split + pen.measure(facts, 11) + 2 * pad, top + height), INK, 0.75)
    pen.text(state, margin + pad, top + height // 2, 11, INK)
    pen.text(facts, split + pad, top + height // 2, 11, WHITE)


def _colour(label: str) -> Colour:
    return _CLASS_COLOURS.get(label) or _PALETTE[zlib.crc32(label.encode()) % len(_PALETTE)]
