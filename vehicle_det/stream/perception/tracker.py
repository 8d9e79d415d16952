"""Which box is which object: ByteTrack's two rounds (Zhang et al., 2022), on capture time.

Pairs are rated by how likely the box is under the track's forecast, not by overlap: at 10 Hz, in a bend or past
oncoming traffic, an object's boxes often do not touch from one frame to the next.
"""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

from vehicle_det.core.boxes import box_iou
from vehicle_det.core.detections import Detections
from vehicle_det.stream.perception.filters import Steady
from vehicle_det.stream.perception.motion import Motion

WEAK_SCORE = 0.1  # weaker boxes are not looked at
MAX_TRACKS = 500
TENTATIVE_S = 0.25  # how long a track with one box waits for its second
SAME_OBJECT_IOU = 0.6
CLASS_MEMORY_S, CLASS_LEAD = 2.0, 1.0

# Sigmas, as shares of the box's size and of the frame's width: what objects do scales with the one, and what the
# vehicle does, turning and pitching, with the other.
JITTER, JITTER_OF_FRAME = 0.035, 0.0008
X_SPEED, X_SPEED_OF_FRAME = 2.5, 0.1
X_AGILITY, X_AGILITY_OF_FRAME = 1.5, 0.05
Y_SPEED, Y_SPEED_OF_FRAME = 0.4, 0.015
GROWTH, GROWTH_AGILITY = 0.7, 0.4
ASPECT, CUT_JITTER = 0.25, 0.07

MAX_COST, MAX_WEAK_COST = 18.0, 10.0  # twice the negative log-likelihood
TAILS = 6.0  # Student's degrees of freedom: now and then one edge of a box jumps


class Track:
    """The tracker gives the `id`, and a new one after a change of class: `class_id` never changes under one id."""

    __slots__ = ("aspect", "boxes", "class_id", "id", "motion", "seen_s", "size", "votes", "x", "y")

    def __init__(self, shape: Sequence[float], class_id: int, score: float, time_s: float, frame_px: int) -> None:
        x, y, size, self.aspect = shape
        height = math.exp(size)
        jitter = (JITTER * height + JITTER_OF_FRAME * frame_px) ** 2
        self.x = Steady(x, jitter, (X_SPEED * height + X_SPEED_OF_FRAME * frame_px) ** 2)
        self.y = Steady(y, jitter, (Y_SPEED * height + Y_SPEED_OF_FRAME * frame_px) ** 2)
        self.size = Steady(size, jitter / height**2, GROWTH**2)  # the logarithm of the height
        self.id: int | None = None
        self.class_id, self.votes = class_id, {class_id: score}
        self.seen_s, self.boxes = time_s, 1
        self.motion: Motion | None = None  # kept here so that it ends with the track

    def forecast(self, dt: float, frame_hw: tuple[int, int], frame_px: int) -> tuple[float, ...]:
        """Move on by `dt`. Returns the shape expected, the inverse of its variances, and the cost of their spread."""
        x, y, size = self.x, self.y, self.size
        height, widening = math.exp(size.value), math.exp(self.aspect)
        # A box that the frame cuts stops growing, and slows down, at once.
        half_x, half_y = 0.6 * height * widening, 0.6 * height
        inside = half_x < x.value < frame_hw[1] - half_x and half_y < y.value < frame_hw[0] - half_y
        # Under perspective, what grows also speeds up across the picture.
        looming = 1 + 0.3 * math.tanh(size.rate * dt / 0.3)
        x.rate *= looming
        x.predict(dt, (X_AGILITY * height + X_AGILITY_OF_FRAME * frame_px) ** 2)
        x.rate *= looming
        y.predict(dt, (Y_SPEED * height + Y_SPEED_OF_FRAME * frame_px) ** 2)
        size.predict(dt, GROWTH_AGILITY**2)
        if not 0 < size.value < 10:
            size.value, size.rate = math.log(height), 0.0
        jitter = ((JITTER if inside else CUT_JITTER) * height + JITTER_OF_FRAME * frame_px) ** 2
        x_variance = x.variance + jitter * (widening * widening if widening > 1 else 1)
        y_variance, size_jitter = y.variance + jitter, 2 * jitter / height**2
        return (
            x.value, y.value, size.value, self.aspect,
            1 / x_variance, 1 / y_variance, 1 / (size.variance + size_jitter), 1 / (ASPECT * ASPECT + size_jitter),
            math.log(x_variance * y_variance / (jitter * jitter)),
        )  # fmt: skip

    def correct(self, shape: Sequence[float], time_s: float, frame_px: int) -> None:
        x, y, size, aspect = shape
        height = math.exp(size)
        jitter = (JITTER * height + JITTER_OF_FRAME * frame_px) ** 2
        self.x.correct(x, jitter)
        self.y.correct(y, jitter)
        self.size.correct(size, jitter / height**2)
        self.aspect += (aspect - self.aspect) / 2
        self.seen_s = time_s
        self.boxes += 1

    def vote(self, class_id: int, score: float, time_s: float) -> None:
        """A class that wins clearly takes the track over, under a new id."""
        votes = self.votes
        fading = math.exp((self.seen_s - time_s) / CLASS_MEMORY_S)
        for other in votes:
            votes[other] *= fading
        votes[class_id] = votes.get(class_id, 0.0) + score
        if votes[class_id] > (1.5 * votes[self.class_id] + CLASS_LEAD if self.id else votes[self.class_id]):
            self.class_id, self.id = class_id, None


class Tracker:
    """A box continues a track only if their classes have the same number in `families`."""

    def __init__(self, families: Sequence[int], start_score: float, keep_s: float) -> None:
        self._families, self._start_score, self._keep_s = families, start_score, keep_s
        self._ids = count(1)
        self._time_s = -math.inf
        self.tracks: list[Track] = []

    def update(self, found: Detections, time_s: float, frame_hw: tuple[int, int]) -> list[Track | None]:
        """Each box's track, if it has one."""
        frame_px = max(frame_hw)
        dt, self._time_s = time_s - self._time_s, time_s
        tentative_s = min(self._keep_s, max(TENTATIVE_S, dt))
        oldest_s = time_s - self._keep_s - 1e-6, time_s - tentative_s - 1e-6
        self.tracks = [track for track in self.tracks if dt >= 0 and track.seen_s >= oldest_s[track.boxes == 1]]
        forecasts = [track.forecast(dt, frame_hw, frame_px) for track in self.tracks]
        shapes = [_shape(*box) for box in found.xyxy.tolist()]
        scores, class_ids = found.scores.tolist(), found.class_ids.tolist()
        owners = self._match(forecasts, shapes, scores, class_ids)
        for owner, shape, score, class_id in zip(owners, shapes, scores, class_ids, strict=True):
            if owner:
                owner.vote(class_id, score, time_s)
                owner.correct(shape, time_s, frame_px)
                if owner.id is None:
                    owner.id = next(self._ids)
        for row in self._newcomers(found, owners, scores, class_ids):
            track = owners[row] = Track(shapes[row], class_ids[row], scores[row], time_s, frame_px)
            track.id = next(self._ids)
            self.tracks.append(track)
        if len(self.tracks) > MAX_TRACKS:
            self.tracks = sorted(self.tracks, key=lambda track: -track.seen_s)[:MAX_TRACKS]
        return owners

    def _match(
        self, forecasts: list[tuple[float, ...]], shapes: list[tuple[float, ...]], scores: list[float], ids: list[int]
    ) -> list[Track | None]:
        """Likeliest pair first, and strong boxes before weak ones."""
        owners: list[Track | None] = [None] * len(shapes)
        if not forecasts or not shapes:
            return owners
        expected = np.array(forecasts).T[:, :, None]
        misses = np.array(shapes, order="F").T[:, None] - expected[:4]
        misses *= misses
        misses *= expected[4:8]
        misses += TAILS
        costs = (TAILS + 1) * np.log(np.multiply.reduce(misses) / TAILS**4) + expected[8]
        near = (costs < MAX_COST).nonzero()
        pairs = zip(costs[near].tolist(), near[0].tolist(), near[1].tolist(), strict=True)
        taken = set()
        for weak, cost, index, row in sorted((scores[row] < self._start_score, c, i, row) for c, i, row in pairs):
            track = self.tracks[index]
            if owners[row] or index in taken or self._families[track.class_id] != self._families[ids[row]]:
                continue
            if not weak or cost < MAX_WEAK_COST:
                owners[row] = track
                taken.add(index)
        return owners

    def _newcomers(
        self, found: Detections, owners: list[Track | None], scores: list[float], class_ids: list[int]
    ) -> list[int]:
        """Strong boxes with no track, less those that repeat another box under a kindred class."""
        rows = [row for row, owner in enumerate(owners) if not owner and scores[row] >= self._start_score]
        new, families, classes = set(rows), self._families, set(class_ids)
        if not rows or len({families[class_id] for class_id in classes}) == len(classes):
            return rows
        overlapping = np.nonzero(box_iou(found.xyxy[rows], found.xyxy) > SAME_OBJECT_IOU)
        for index, other in zip(overlapping[0].tolist(), overlapping[1].tolist(), strict=True):
            row = rows[index]
            kindred = class_ids[row] != class_ids[other] and families[class_ids[row]] == families[class_ids[other]]
            if kindred and (owners[other] or (other < row and other in new)):
                new.discard(row)
        return sorted(new)


def _shape(left: float, top: float, right: float, bottom: float) -> tuple[float, ...]:
    """The centre, and the logarithms of height and aspect."""
    width, height = max(right - left, 1.0), max(bottom - top, 1.0)
    return (left + right) / 2, (top + bottom) / 2, math.log(height), math.log(width / height)
