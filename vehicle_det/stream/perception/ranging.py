"""From boxes to metres. Objects are taken as upright blocks that stand on the road and lie along it."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from vehicle_det.core.detections import Detections
from vehicle_det.stream.perception.camera import Camera, Floats
from vehicle_det.stream.perception.ground import CUES, Ground
from vehicle_det.stream.perception.kinds import Kind
from vehicle_det.stream.perception.size_model import size_factors

WITNESS_SCORE = 0.35  # fixed, so that no range depends on which boxes the user asks to see
EDGE_PX, EDGE_SHARE = 2.0, 0.015  # a box this near to the frame's edge is taken as cut by it
JITTER_OF_FRAME, JITTER = 0.001, 0.02  # of a box's side: a share of the frame's longer side, and of its own
MIN_RANGE_M = 0.3
MIN_SLOPE = 1e-4


class Sighting(NamedTuple):
    """One box in metres. The gauge is range as told by one side of the box alone: its scale is less sure than that of
    `range_m`, but only motion changes it."""

    range_m: float
    lateral_m: float
    half_width_m: float
    gauge: Literal["height", "width"] | None
    gauge_m: float
    jitter: float  # of the gauge, as a share


class Ranger:
    """`size_model` turns features into each object's height over that of its kind."""

    def __init__(
        self, camera: Camera, kinds: Sequence[Kind], size_model: Callable[[Floats], Floats] = size_factors
    ) -> None:
        self._camera, self._kinds, self._size_model = camera, kinds, size_model
        self._table = np.array([(k.height_m, k.length_m, k.fitted >= 0, k.fitted == 1, k.fitted == 2) for k in kinds]).T
        self._limits_px = np.array(camera.hw[::-1])[:, None] - EDGE_PX
        self._jitter = JITTER_OF_FRAME * max(camera.hw) / camera.focal_px[1]
        self.ground = Ground(camera.pitch_deg)

    def __call__(self, found: Detections, dt: float = 0.0) -> list[Sighting | None]:
        """None for a box that cannot be placed. `dt` is the time since the last frame, if there was one."""
        if not len(found):
            return []
        xyxy = found.xyxy.astype(np.float64)
        starts, ends = xyxy.T[:2], xyxy.T[2:]
        margins = (ends - starts) * EDGE_SHARE
        cut = np.concatenate([starts - margins < EDGE_PX, ends + margins > self._limits_px])
        slopes = self._camera.slopes(xyxy)
        height_m, length_m, fitted, is_person, is_rider = self._table[:, found.class_ids]
        left, top, right, foot = slopes.T
        tall = np.maximum(foot - top, MIN_SLOPE)
        by_height_m = height_m / tall
        cues = np.zeros((CUES, len(found)))
        if camera_m := self._camera.height_m:
            # From above, the top of a box is the far end of the roof.
            by_height_m *= 1 + np.maximum(camera_m / height_m - 1, 0) * length_m / (by_height_m + length_m)
            witness = ~cut.any(axis=0) & (found.scores >= WITNESS_SCORE) & (fitted > 0)
            drop = np.fmax(camera_m / by_height_m, MIN_SLOPE)
            cues = self.ground.cues((left + right) / 2, foot, drop, witness, dt)
        range_m = by_height_m * self._size_model(np.array([is_person, is_rider, np.log(tall), *cues])) ** fitted
        kinds = [self._kinds[class_id] for class_id in found.class_ids.tolist()]
        rows = zip(kinds, slopes.tolist(), by_height_m.tolist(), range_m.tolist(), cut.T.tolist(), strict=True)
        return [
            self._cut(kind, box, gauge_m, edges) if any(edges) else self._whole(kind, box, gauge_m, metres)
            for kind, box, gauge_m, metres, edges in rows
        ]

    def _whole(self, kind: Kind, box: list[float], by_height_m: float, range_m: float) -> Sighting | None:
        left, top, right, foot = box
        if not (range_m > 0 and foot > top):  # also true of NaN, which an unknown size gives
            return None
        return Sighting(range_m, *_across(kind, left, right, range_m), "height", by_height_m, self._noise(foot - top))

    def _cut(self, kind: Kind, box: list[float], by_height_m: float, cut: list[bool]) -> Sighting | None:
        """What is left of a box can only be too small, so its height gives the most that the range can be."""
        (left, top, right, foot), (cut_left, cut_top, cut_right, cut_foot) = box, cut
        if not (kind.width_m > 0 and foot > top and right > left):
            return None
        if cut_left or cut_right:
            return None if cut_top or cut_foot else self._beside(kind, box, by_height_m, cut_left, cut_right)
        by_width_m = (kind.width_m + kind.length_m * max(left, -right, 0)) / (right - left)
        drop = foot - self.ground.horizon
        if cut_foot or not self._camera.height_m or drop < MIN_SLOPE:
            range_m = min(by_width_m, by_height_m)
        else:
            range_m = self._camera.height_m / drop
        return Sighting(range_m, *_across(kind, left, right, range_m), "width", by_width_m, self._noise(right - left))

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
