"""From boxes to metres. Objects are taken as upright blocks that stand on the road and lie along it."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.detections import Detections
from vehicle_det.core.letterbox import Pixels
from vehicle_det.stream.perception.camera import Camera, Floats
from vehicle_det.stream.perception.ground import CUES, Ground
from vehicle_det.stream.perception.kinds import Kind
from vehicle_det.stream.perception.size_model import crop, size_factors

WITNESS_SCORE = 0.35  # fixed, so that no range depends on which boxes the user asks to see
EDGE_PX, EDGE_SHARE = 2.0, 0.015  # a box this near to the frame's edge is taken as cut by it
JITTER_OF_FRAME, JITTER = 0.001, 0.02  # of a box's side: a share of the frame's longer side, and of its own
MIN_RANGE_M = 0.3
MIN_SLOPE = 1e-4
MAX_LOOK = 1.15  # the most that pixels may change a range, since they may be unlike any that were learnt


class Sighting(NamedTuple):
    """One box in metres. The gauge is range as told by one side of the box alone: its scale is less sure than that of
    `range_m`, but only motion changes it."""

    range_m: float
    lateral_m: float
    half_width_m: float
    gauge: Literal["height", "width"] | None
    gauge_m: float
    jitter: float  # of the gauge, as a share
    look: float | None = None  # the factor that the pixels put on `range_m`, if they were looked at
    rough: bool = False  # a track knows the object's size better than this box does


class Survey(NamedTuple):
    """What geometry alone says of a frame's boxes, a row for each."""

    slopes: Floats
    cut: NDArray[np.bool_]  # by the frame's left, top, right and bottom
    by_height_m: Floats
    fitted: Floats  # 1 for the size model's classes, else 0
    features: NDArray[np.float32]  # for the size model


class Ranger:
    def __init__(self, camera: Camera, kinds: Sequence[Kind]) -> None:
        self._camera, self._kinds = camera, kinds
        self._table = np.array([(k.height_m, k.length_m, k.fitted >= 0, k.fitted == 1, k.fitted == 2) for k in kinds]).T
        self._limits_px = np.array(camera.hw[::-1])[:, None] - EDGE_PX
        self._jitter = JITTER_OF_FRAME * max(camera.hw) / camera.focal_px[1]
        self.ground = Ground(camera.pitch_deg)

    def __call__(
        self, found: Detections, dt: float, bgr: Pixels | None, looked_at: Sequence[int]
    ) -> list[Sighting | None]:
        """None for a box that cannot be placed. The rows `looked_at` are also judged by their pixels in `bgr`."""
        if not len(found):
            return []
        survey = self.survey(found, dt)
        factors, cuts = size_factors(survey.features), survey.cut.tolist()
        looks: list[float | None] = [None] * len(found)
        if bgr is not None and (whole := [row for row in looked_at if survey.fitted[row] and not any(cuts[row])]):
            better = size_factors(survey.features[whole], [crop(bgr, found.xyxy[row].tolist()) for row in whole])
            # Halfway between the two models does best on roads that neither has seen.
            for row, factor in zip(whole, better.tolist(), strict=True):
                looks[row] = min(max(math.sqrt(factor / factors[row]), 1 / MAX_LOOK), MAX_LOOK)
        kinds = [self._kinds[class_id] for class_id in found.class_ids.tolist()]
        range_m = survey.by_height_m * factors**survey.fitted
        rows = zip(kinds, survey.slopes.tolist(), survey.by_height_m.tolist(), range_m.tolist(), strict=True)
        return [
            self._cut(kind, box, gauge_m, cut) if any(cut) else self._whole(kind, box, gauge_m, metres, look)
            for (kind, box, gauge_m, metres), cut, look in zip(rows, cuts, looks, strict=True)
        ]

    def survey(self, found: Detections, dt: float = 0.0) -> Survey:
        """`dt` is the time since the last frame, if there was one."""
        xyxy = found.xyxy.astype(np.float64)
        starts, ends = xyxy.T[:2], xyxy.T[2:]
        margins = (ends - starts) * EDGE_SHARE
        cut = np.concatenate([starts - margins < EDGE_PX, ends + margins > self._limits_px])
        slopes = self._camera.slopes(xyxy)
        height_m, length_m, fitted, is_person, is_rider = self._table[:, found.class_ids]
        left, top, right, foot = slopes.T
        tall, wide, bearing = np.maximum(foot - top, MIN_SLOPE), np.maximum(right - left, MIN_SLOPE), (left + right) / 2
        by_height_m = height_m / tall
        cues = np.zeros((CUES, len(found)))
        if camera_m := self._camera.height_m:
            # From above, the top of a box is the far end of the roof.
            by_height_m *= 1 + np.maximum(camera_m / height_m - 1, 0) * length_m / (by_height_m + length_m)
            witness = ~cut.any(axis=0) & (found.scores >= WITNESS_SCORE) & (fitted > 0)
            drop = np.fmax(camera_m / by_height_m, MIN_SLOPE)
            cues = self.ground.cues(bearing, foot, drop, witness, dt)
        features = [is_person, is_rider, np.log(tall), np.log(wide / tall), np.abs(bearing), *cues]
        return Survey(slopes, cut.T, by_height_m, fitted, np.array(features, np.float32).T.copy())

    def _whole(
        self, kind: Kind, box: list[float], by_height_m: float, range_m: float, look: float | None
    ) -> Sighting | None:
        left, top, right, foot = box
        if not (range_m > 0 and foot > top):  # also true of NaN, which an unknown size gives
            return None
        range_m *= look or 1.0
        lateral_m, half_m = _across(kind, left, right, range_m)
        return Sighting(range_m, lateral_m, half_m, "height", by_height_m, self._noise(foot - top), look)

    def _cut(self, kind: Kind, box: list[float], by_height_m: float, cut: list[bool]) -> Sighting | None:
        """What is left of a box can only be too small, so its height gives the most that the range can be."""
        (left, top, right, foot), (cut_left, cut_top, cut_right, cut_foot) = box, cut
        if not (kind.width_m > 0 and foot > top and right > left):
            return None
        if cut_left or cut_right:
            return None if cut_top or cut_foot else self._beside(kind, box, by_height_m, cut_left, cut_right)
        by_width_m = (kind.width_m + kind.length_m * max(left, -right, 0)) / (right - left)
        drop = foot - self.ground.horizon
        rough = cut_foot or not self._camera.height_m or drop < MIN_SLOPE
        range_m = min(by_width_m, by_height_m) if rough else (self._camera.height_m or 0.0) / drop
        lateral_m, half_m = _across(kind, left, right, range_m)
        return Sighting(range_m, lateral_m, half_m, "width", by_width_m, self._noise(right - left), rough=rough)

    def _beside(self, kind: Kind, box: list[float], edge_m: float, cut_left: bool, cut_right: bool) -> Sighting:
        """The box's height tells the range at the frame's edge. Along a flank, the near end is out of sight."""
        left, top, right, foot = box
        noise = self._noise(foot - top)
        if cut_left and cut_right:
            return Sighting(edge_m, *_across(kind, left, right, edge_m), "height", edge_m, noise)
        side, inner, outer = (-1, -right, -left) if cut_left else (1, left, right)
        if inner > 0 and (tail_m := edge_m * outer / inner - kind.length_m) < edge_m and not kind.human:
            half_m = kind.width_m / 2
            return Sighting(max(tail_m, MIN_RANGE_M), side * (outer * edge_m + half_m), half_m, None, math.nan, noise)
        flank_m = inner * (edge_m + kind.length_m * (inner > 0))
        half_m = max(kind.width_m, outer * edge_m - flank_m) / 2
        return Sighting(edge_m, side * (flank_m + half_m), half_m, "height", edge_m, noise)

    def _noise(self, side: float) -> float:
        return JITTER + self._jitter / side


def _across(kind: Kind, left: float, right: float, range_m: float) -> tuple[float, float]:
    """The centre and half the width. Off the axis, a box's inner edge is the far end of the flank."""
    left_m, right_m = left * range_m, right * range_m
    spare_m = right_m - left_m - kind.width_m
    if spare_m > 0 and left > 0:
        left_m += min(left * kind.length_m, spare_m)
    elif spare_m > 0 and right < 0:
        right_m -= min(-right * kind.length_m, spare_m)
    return (left_m + right_m) / 2, (right_m - left_m) / 2
