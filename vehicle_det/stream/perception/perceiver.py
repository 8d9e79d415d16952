"""From one camera's boxes to road users and warnings."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vehicle_det.core.detections import Detections
from vehicle_det.core.errors import ConfigError
from vehicle_det.core.letterbox import Pixels
from vehicle_det.stream.perception.camera import Camera
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.kinds import families_of, kinds_of
from vehicle_det.stream.perception.lookout import GRAZE_M, Lookout
from vehicle_det.stream.perception.motion import MAX_UNMEASURED_S, Motion
from vehicle_det.stream.perception.ranging import Ranger, Sighting
from vehicle_det.stream.perception.tracker import WEAK_SCORE, Track, Tracker
from vehicle_det.stream.record import Hazard, RoadUser

BLINK_S = 0.25  # tracks outlive a blind spell this short, such as a wiper's pass
# Judging a size by the pixels is slow. A lone picture's best boxes all get it, but tracks take turns, and remember.
MAX_LOOKS, LOOK_S = 50, 0.19

log = logging.getLogger(__name__)


class Perceiver:
    """One for each camera, used by one thread. `sequential=False` means unrelated pictures: range, but no tracks.

    `min_score` only chooses which boxes are reported: tracks, ranges and warnings do not depend on it.
    A calibration that cannot be used raises `ConfigError` here.
    """

    def __init__(self, config: PerceptionConfig, classes: Sequence[str], min_score: float, sequential: bool) -> None:
        self._config, self._classes, self._min_score, self._sequential = config, classes, min_score, sequential
        self._calibration = _read_calibration(config)
        self._kinds = kinds_of(classes, config.class_heights_m)
        tracking = sequential and config.tracking
        self._tracker = Tracker(families_of(self._kinds), config.start_score, config.keep_s) if tracking else None
        can_warn = tracking and config.warnings and any(kind.height_m > 0 for kind in self._kinds)
        self._lookout = Lookout(config) if can_warn else None
        self._ranger: Ranger | None = None
        self._frame_hw, self._time_s, self._was_blind, self._told_of_shape = (0, 0), -math.inf, False, False
        self._looked_s = -math.inf
        self._weak_score = min(WEAK_SCORE, config.start_score)
        # What the detector must be set to.
        ranging = self._calibration or config.fov_deg
        self.detector_min_score = min(min_score, self._weak_score) if tracking or ranging else min_score

    def update(
        self, detections: Detections, time_s: float, frame_hw: tuple[int, int], bgr: Pixels | None = None
    ) -> tuple[list[RoadUser], list[Hazard] | None]:
        """The boxes at or above `min_score`, in order, and the warnings; None where warnings cannot be given.

        Pass the frame as `bgr`: boxes alone give worse ranges, and show braking later. It is not kept or changed.
        """
        dt = self._advance(time_s, frame_hw)
        usable = int(np.count_nonzero(detections.scores >= self._weak_score))
        wanted = int(np.count_nonzero(detections.scores >= self._min_score))
        found = _best(detections, max(usable, wanted))
        tracks: list[Track | None] = [None] * len(found)
        if self._tracker:
            tracks[:usable] = self._tracker.update(_best(found, usable), time_s, frame_hw)
        sightings: list[Sighting | None] = [None] * len(found)
        if self._ranger:
            looked_at = self._next_look(tracks) if self._tracker else range(min(usable, MAX_LOOKS))
            sightings = self._ranger(found, dt, bgr, looked_at)
        scores = [round(score * 1e5) / 1e5 for score in found.scores.tolist()]
        boxes = np.rint(np.multiply(found.xyxy, 100, dtype=np.float64)) / 100
        lead = self._lead(tracks, sightings) if self._ranger else None
        rows = zip(found.class_ids.tolist(), scores, boxes.tolist(), tracks, sightings, strict=True)
        users = []
        for class_id, score, xyxy, track, seen in rows:
            if track:
                metres = self._follow(track, seen, bgr if track is lead else None, xyxy)
                users.append(RoadUser(self._classes[track.class_id], score, tuple(xyxy), track.id, *metres))
            else:
                users.append(RoadUser(self._classes[class_id], score, tuple(xyxy), None, *_place(seen)))
        hazards = self._lookout.hazards(time_s) if self._lookout else None
        return users[:wanted], hazards if self._ranger and dt <= MAX_UNMEASURED_S else None

    def blind(self) -> None:
        """Call for each frame that could not be seen. Warnings end, and must be earned again from what is seen."""
        self._was_blind = True
        if self._lookout:
            self._lookout.clear()

    def _advance(self, time_s: float, frame_hw: tuple[int, int]) -> float:
        """The time since the last frame, or 0 where this one does not follow on from it."""
        dt = time_s - self._time_s
        follows = frame_hw == self._frame_hw and 0 <= dt <= (BLINK_S if self._was_blind else math.inf)
        if frame_hw != self._frame_hw:
            camera = self._camera(frame_hw)
            self._ranger = Ranger(camera, self._kinds) if camera else None
        if self._tracker and not follows:
            self._tracker.tracks.clear()
            self.blind()
        self._frame_hw, self._time_s, self._was_blind = frame_hw, time_s, False
        return dt if follows and self._sequential else 0.0

    def _camera(self, frame_hw: tuple[int, int]) -> Camera | None:
        config, calibration = self._config, self._calibration
        if calibration is None:
            camera = Camera.from_fov(config.fov_deg, frame_hw) if config.fov_deg else None
        elif (camera := calibration.resized(frame_hw)) is None and not self._told_of_shape:
            self._told_of_shape = True
            message = "%s is for %dx%d pictures, not %dx%d, so these get no range and no warnings"
            log.warning(message, config.calibration, *calibration.hw[::-1], *frame_hw[::-1])
        if camera is None:
            return None
        pitch_deg = camera.pitch_deg if config.pitch_deg is None else config.pitch_deg
        return replace(camera, height_m=config.height_m or camera.height_m, pitch_deg=pitch_deg)

    def _next_look(self, tracks: list[Track | None]) -> list[int]:
        """Every `LOOK_S`, the row of the track that has waited longest."""
        if 0 <= self._time_s - self._looked_s < LOOK_S:
            return []
        waiting = [
            (track.motion.looked_s, row, track.motion) for row, track in enumerate(tracks) if track and track.motion
        ]
        if not waiting:
            return []
        _, row, motion = min(waiting)
        self._looked_s = motion.looked_s = self._time_s
        return [row]

    def _lead(self, tracks: list[Track | None], sightings: list[Sighting | None]) -> Track | None:
        """The nearest vehicle in the path, which alone is worth the time that measuring pixels takes."""
        edge_m = self._config.path_width_m / 2 - GRAZE_M
        ranges_m = {
            track: seen.range_m
            for track, seen in zip(tracks, sightings, strict=True)
            if seen and abs(seen.lateral_m) - seen.half_width_m < edge_m and track and track.id
            if self._kinds[track.class_id].vehicle
        }
        return min(ranges_m, key=ranges_m.__getitem__, default=None)

    def _follow(
        self, track: Track, seen: Sighting | None, bgr: Pixels | None, xyxy: list[float]
    ) -> tuple[float | None, ...]:
        """Range, lateral offset, closing speed and time to collision, as far as they are known."""
        if not (seen and seen.gauge):
            if self._lookout:
                self._lookout.hold(track, self._time_s)
            return _place(seen)
        human = self._kinds[track.class_id].human
        if (motion := track.motion) is None:
            track.motion = Motion(seen, self._time_s, human)
            return _place(seen)
        motion.update(seen, self._time_s, bgr, xyxy)
        if (closing := motion.closing()) is None:
            return _place(motion)
        closing_mps, ttc_s = closing
        if self._lookout and (warned_s := self._lookout.assess(track, motion, human)) is not None:
            ttc_s = warned_s
        return *_place(motion), _rounded(closing_mps), ttc_s and _rounded(ttc_s)


def _best(found: Detections, count: int) -> Detections:
    return found if count == len(found) else found[:count]


def _place(known: Sighting | Motion | None) -> tuple[float, ...]:
    return (_rounded(known.range_m), _rounded(known.lateral_m)) if known else ()


def _rounded(value: float) -> float:
    return round(value * 100) / 100  # several times as quick as round(value, 2)


def _read_calibration(config: PerceptionConfig) -> Camera | None:
    if config.calibration is not None and config.fov_deg:
        raise ConfigError("give a calibration file or fov_deg, not both")
    if config.calibration is None:
        if not config.fov_deg and (config.height_m or config.pitch_deg is not None):
            raise ConfigError("height_m and pitch_deg give no range alone; add fov_deg or a calibration file")
        return None
    from vehicle_det.stream.perception.calibration import read_calibration  # spares other runs PyYAML's import

    return read_calibration(Path(config.calibration))
