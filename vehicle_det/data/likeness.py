"""Finds pictures that are nearly the same: copies, re-encodings, and neighbouring frames of a slow scene."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.letterbox import Pixels

SIDE = 24
MIN_LIKENESS = 0.9
BLOCK = 2048

Signatures = NDArray[np.int8]


def signature(bgr: Pixels) -> Signatures:
    """A thumbnail's detail. Broad shading is taken out, since all roads have a bright sky over a dark ground."""
    small = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    grey = small.astype(np.float32)
    return np.clip(grey - cv2.blur(grey, (3, 3)), -127, 127).round().astype(np.int8).ravel()


def near_duplicates(asked: Signatures, known: Signatures) -> list[tuple[int, int]]:
    """Each row of `asked` that has a near-duplicate, with the row of `known` that it is most like."""
    pairs = []
    for start in range(0, len(asked), BLOCK):
        block = _unit(asked[start : start + BLOCK])
        best, rows = np.zeros(len(block), np.float32), np.zeros(len(block), np.intp)
        for first in range(0, len(known), BLOCK):
            likeness = block @ _unit(known[first : first + BLOCK]).T
            highest = likeness.max(axis=1)
            rows = np.where(highest > best, likeness.argmax(axis=1) + first, rows)
            best = np.maximum(best, highest)
        pairs += [(start + int(row), int(rows[row])) for row in np.flatnonzero(best >= MIN_LIKENESS)]
    return pairs


def _unit(signatures: Signatures) -> NDArray[np.float32]:
    vectors = signatures.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
