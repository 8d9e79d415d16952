"""KITTI's official 2D metric, AP at 40 recalls, and its result files."""

import sys
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.boxes import box_iou
from vehicle_det.core.detections import Detections
from vehicle_det.data.kitti import DONT_CARE, KittiObject
from vehicle_det.eval.matching import covered

RECALLS = 40
MIN_IOU = {"Car": 0.7, "Pedestrian": 0.5, "Cyclist": 0.5}  # to be exceeded
NEIGHBOURS = {"Car": "van", "Pedestrian": "person_sitting"}  # neither a miss nor, when found, a false alarm
SCORED_KINDS = {*map(str.lower, MIN_IOU), *NEIGHBOURS.values()}
OFFICIAL_NAMES = {name.lower(): name for name in MIN_IOU} | {"person": "Pedestrian", "rider": "Cyclist"}

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]
KittiScores = dict[str, dict[str, float | None]]  # percent, by class and level; None where no object counts


class Level(NamedTuple):
    min_height_px: float
    max_occlusion: float
    max_truncation: float


LEVELS = {"easy": Level(40, 0, 0.15), "moderate": Level(25, 1, 0.3), "hard": Level(25, 2, 0.5)}


@dataclass(frozen=True, slots=True, eq=False)
class _Table:
    """The objects and detections of all pictures, and the pairs of them that overlap."""

    kinds: NDArray[np.object_]  # of each object
    limits: NDArray[np.float64]  # of each object: height, occlusion, truncation
    class_ids: NDArray[np.int32]  # of each detection
    scores: NDArray[np.float32]
    heights: NDArray[np.float64]
    dont_care: NDArray[np.float64]  # the largest share of each detection that one DontCare area covers
    pairs: Rows  # picture, object, detection
    ious: NDArray[np.float64]


def kitti_scores(
    objects: Iterable[Sequence[KittiObject]], found: Sequence[Detections], classes: Sequence[str]
) -> KittiScores:
    """`classes` names the detections' ids. Each official class that is among them gets a score."""
    table = _tabulate(objects, found)
    names = np.array([OFFICIAL_NAMES.get(name.casefold(), "") for name in classes])
    return {
        name: {level: _ap40(table, name, (names == name)[table.class_ids], limits) for level, limits in LEVELS.items()}
        for name in MIN_IOU
        if name in names
    }


def write_results(path: Path, found: Detections, classes: Sequence[str]) -> None:
    """The 3D fields hold KITTI's values for unknown."""
    lines = []
    for xyxy, score, class_id in zip(found.xyxy.tolist(), found.scores.tolist(), found.class_ids, strict=True):
        name = OFFICIAL_NAMES.get(classes[class_id].casefold()) or "_".join(classes[class_id].split())
        box = " ".join(f"{side:.4f}" for side in xyxy)
        lines.append(f"{name} -1 -1 -10 {box} -1 -1 -1 -1000 -1000 -1000 -10 {score:.8f}\n")
    path.write_text("".join(lines), "utf-8")


def _tabulate(objects: Iterable[Sequence[KittiObject]], found: Sequence[Detections]) -> _Table:
    """One picture's objects are held at a time, and only plain numbers are kept of them."""
    class_ids = np.concatenate([each.class_ids for each in found])
    heights, dont_care = np.empty((2, len(class_ids)))
    kinds: list[str] = []
    limits, pairs, ious = array("d"), array("q"), array("d")
    first_found = 0
    for index, (picture, seen) in enumerate(zip(objects, found, strict=True)):
        scored = [each for each in picture if each.kind in SCORED_KINDS]
        xyxy: Any = seen.xyxy.astype(np.float64)
        iou = box_iou(_boxes(scored), xyxy)
        rows, columns = np.nonzero(iou > min(MIN_IOU.values()))
        ids = np.column_stack([np.full(len(rows), index), rows + len(kinds), columns + first_found])
        pairs.frombytes(ids.astype(np.int64).tobytes())
        ious.frombytes(iou[rows, columns].astype(np.float64).tobytes())
        for each in scored:
            kinds.append(sys.intern(each.kind))
            limits.extend((each.xyxy[3] - each.xyxy[1], each.occlusion, each.truncation))
        own = slice(first_found, first_found := first_found + len(seen))
        heights[own] = xyxy[:, 3] - xyxy[:, 1]
        dont_care[own] = covered(xyxy, _boxes(each for each in picture if each.kind == DONT_CARE))
    return _Table(
        np.array(kinds, object),
        np.asarray(limits).reshape(-1, 3),
        class_ids,
        np.concatenate([each.scores for each in found]),
        heights,
        dont_care,
        np.asarray(pairs).reshape(-1, 3).T,
        np.asarray(ious),
    )


def _boxes(objects: Iterable[KittiObject]) -> Any:
    """In double precision, as the labels' two decimals often fall right on a limit."""
    return np.array([each.xyxy for each in objects], np.float64).reshape(-1, 4)


def _ap40(table: _Table, name: str, of_class: Flags, level: Level) -> float | None:
    height, occlusion, truncation = table.limits.T
    own = table.kinds == name.lower()
    counts = own & (height > level.min_height_px)
    counts &= (occlusion <= level.max_occlusion) & (truncation <= level.max_truncation)
    if not counts.any():
        return None
    small = table.heights < level.min_height_px
    valid = of_class & ~small
    _, objects, detections = table.pairs
    near = (table.ious > MIN_IOU[name]) & (own | (table.kinds == NEIGHBOURS.get(name, "")))[objects]

    # The first pass finds the score at each recall. A small detection of any class may use up an object.
    rows = np.flatnonzero(near & (valid | small)[detections])
    taken = _assign(table.pairs[:, rows], table.scores[detections[rows]], np.ones((len(rows), 1), bool))[:, 0]
    hits = detections[rows[taken & counts[objects[rows]] & valid[detections[rows]]]]
    cuts = _sample_scores(np.sort(table.scores[hits])[::-1], int(counts.sum()))

    # The second matches by overlap at every such score at once. Small detections would change neither count.
    rows = np.flatnonzero(near & valid[detections])
    taken = _assign(table.pairs[:, rows], table.ious[rows], table.scores[detections[rows], None] >= cuts)
    liable = valid & (table.dont_care <= MIN_IOU[name])
    true = taken[counts[objects[rows]]].sum(axis=0)
    false = liable.sum() - np.searchsorted(np.sort(table.scores[liable]), cuts)
    false -= taken[liable[detections[rows]]].sum(axis=0)
    precision = np.maximum.accumulate((true / np.maximum(true + false, 1))[::-1])[::-1]
    return round(100 * float(precision[1:].sum()) / RECALLS, 2)


def _assign(pairs: Rows, merit: NDArray[np.floating], allowed: Flags) -> Flags:
    """Each object, in file order, takes its free detection of most merit. Returns the pairs taken.

    Each column of `allowed` is a matching of its own. Pictures never compete, so a step settles one pair of each.
    """
    order = np.lexsort((-merit, pairs[1]))
    pictures = pairs[0, order]
    objects, detections = (np.unique(ids, return_inverse=True)[1] for ids in pairs[1:])
    waiting, free, taken = np.ones_like(allowed), np.ones_like(allowed), np.zeros_like(allowed)
    steps = np.arange(len(order)) - np.searchsorted(pictures, pictures)
    for rows in np.split(order[np.argsort(steps, kind="stable")], np.cumsum(np.bincount(steps))[:-1]):
        taken[rows] = now = allowed[rows] & waiting[objects[rows]] & free[detections[rows]]
        waiting[objects[rows]] &= ~now
        free[detections[rows]] &= ~now
    return taken


def _sample_scores(falling: NDArray[np.float32], objects: int) -> NDArray[np.float32]:
    """The score of the hit nearest to each recall 0, 1/40, 2/40 and so on, each hit once, and then the last hit's."""
    picked: list[int] = []
    recalls, target = np.arange(1, len(falling) + 2) / objects, 0.0
    while (start := picked[-1] + 1 if picked else 0) < len(falling):
        reached = recalls[start + 1 :] - target >= target - recalls[start:-1]
        reached[-1] = True
        picked.append(start + int(reached.argmax()))
        target += 1 / RECALLS
    return falling[picked]
