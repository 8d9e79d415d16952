"""Decoded training pictures, held in memory up to a limit."""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import cast

import cv2
import numpy as np

from vehicle_det.core.ahead import ahead
from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels
from vehicle_det.data.dataset import Labels, Sample

MAX_THREADS = 16


class Pictures:
    """Pictures are shrunk to `max_side` on reading. Those that do not fit in `cache_bytes` are decoded on each use.

    The cache is filled at once, so that forked loader processes share it.
    """

    def __init__(self, samples: Sequence[Sample], max_side: int, cache_bytes: float) -> None:
        self.samples = samples
        self._max_side = max_side
        self._cache: list[tuple[Pixels, Labels]] = []
        with closing(ahead(self._read, samples, min(os.cpu_count() or 1, MAX_THREADS))) as readings:
            for _, reading in readings:
                cache_bytes -= reading.result()[0].nbytes
                if cache_bytes < 0:
                    break
                self._cache.append(reading.result())

    def __getitem__(self, index: int) -> tuple[Pixels, Labels]:
        return self._cache[index] if index < len(self._cache) else self._read(self.samples[index])

    def some_shapes(self) -> list[tuple[int, int]]:
        """Heights and widths of a few pictures, spread over the set."""
        spread = (self[index][0] for index in range(0, len(self.samples), len(self.samples) // 8 + 1))
        return [(bgr.shape[0], bgr.shape[1]) for bgr in spread]

    def _read(self, sample: Sample) -> tuple[Pixels, Labels]:
        bgr, labels = read_image(sample.image), sample.labels
        scale = np.float32(self._max_side / max(bgr.shape[:2]))
        if scale >= 1:
            return bgr, labels
        small = cv2.resize(bgr, None, fx=float(scale), fy=float(scale), interpolation=cv2.INTER_AREA)
        return cast(Pixels, small), Labels(labels.xyxy * scale, labels.class_ids, labels.ignored_xyxy * scale)
