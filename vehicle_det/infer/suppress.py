"""From a graph's candidates to one box for each object and class."""

import cv2
import numpy as np

from vehicle_det.core.boxes import Boxes, box_iou
from vehicle_det.core.detections import Detections
from vehicle_det.infer.backend import Candidates

MAX_CANDIDATES = 3000  # bounds the time without a clock, so that load never changes the result
MAX_DETECTIONS = 300
MAX_IOU = 0.58
CLASS_GAP_PX = 1e5
VOTER_IOU = 0.65
VOTER_SHARE = 0.5  # of the winner's score. Being relative, it gives the same boxes at any minimum score.
STRIP_WINNERS = 32


def suppress(candidates: Candidates, min_score: float) -> Detections:
    """Greedy non-maximum suppression within each class, then box voting. Boxes stay in input pixels."""
    rivals = _above(candidates, min_score * VOTER_SHARE)
    # Moving the classes apart lets one pass serve them all.
    xywh = rivals.xyxy.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    xywh[:, 0] += rivals.class_ids * CLASS_GAP_PX
    kept = cv2.dnn.NMSBoxes(xywh, rivals.scores, min_score, MAX_IOU)  # type: ignore[arg-type]
    winners = rivals[np.asarray(kept, np.intp).reshape(-1)[:MAX_DETECTIONS]]
    return Detections(_vote_in_strips(winners, rivals), winners.scores, winners.class_ids)


def _above(candidates: Candidates, min_score: float) -> Detections:
    """A cell stands for every class that it scores, since the likelier of person and rider is often the wrong one."""
    scores = candidates[:, 4:].T.ravel()  # numpy goes slowly along a short last axis
    places = np.flatnonzero(scores >= min_score)
    if len(places) > MAX_CANDIDATES:
        places = places[np.argpartition(-scores[places], MAX_CANDIDATES)[:MAX_CANDIDATES]]
    class_ids, rows = np.divmod(places, len(candidates))
    return Detections(candidates[rows, :4], scores[places], class_ids.astype(np.int32))


def _vote_in_strips(winners: Detections, rivals: Detections) -> Boxes:
    """In a crowd, each upright strip of the picture votes alone, which spares comparing every pair."""
    if len(winners) <= STRIP_WINNERS:
        return _vote(winners, rivals)
    voted, centres = np.empty_like(winners.xyxy), (rivals.xyxy[:, 0] + rivals.xyxy[:, 2]) / 2
    for rows in np.array_split(np.argsort(winners.xyxy[:, 0]), len(winners) // STRIP_WINNERS + 1):
        strip = winners[rows]
        # A box that overlaps another by more than half has its centre inside that one.
        near = (centres >= strip.xyxy[0, 0]) & (centres <= strip.xyxy[:, 2].max())
        voted[rows] = _vote(strip, rivals[near])
    return voted


def _vote(winners: Detections, rivals: Detections) -> Boxes:
    """Move each box to the weighted mean of those that agree with it (Gidaris and Komodakis, ICCV 2015)."""
    agree = box_iou(winners.xyxy, rivals.xyxy) > VOTER_IOU
    agree &= (winners.class_ids[:, None] == rivals.class_ids) & (winners.scores[:, None] * VOTER_SHARE <= rivals.scores)
    weights = agree * rivals.scores**2
    # An inside-out box agrees with none, itself included. It shrinks to nothing, and clipping drops it.
    return weights @ rivals.xyxy / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
