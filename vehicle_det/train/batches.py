"""Batches as a pure function of the step number, so that a resumed run sees what an unbroken one would."""

from collections.abc import Iterator
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from vehicle_det.data.crops import Cropper
from vehicle_det.data.stitch import BetaGate

MIN_PADDED = 256
OUTSIDE_PX = -1000.0


class Batch(NamedTuple):
    bgr: Tensor  # (B, H, W, 3) uint8
    xyxy: Tensor  # (G, 4), the boxes of all crops
    class_ids: Tensor  # (G,)
    owners: Tensor  # (G,), the crop that each box is in
    ignored_xyxy: Tensor  # (M, 4)
    ignored_owners: Tensor  # (M,)

    @property
    def crop_px(self) -> int:
        return self.bgr.shape[1] * self.bgr.shape[2]

    def mirrored(self) -> "Batch":
        def across(xyxy: Tensor) -> Tensor:
            left, top, right, bottom = xyxy.unbind(1)
            return torch.stack([self.bgr.shape[2] - right, top, self.bgr.shape[2] - left, bottom], 1)

        return self._replace(bgr=self.bgr.flip(2), xyxy=across(self.xyxy), ignored_xyxy=across(self.ignored_xyxy))

    def padded(self) -> "Batch":
        """With points far outside the first crop as further boxes, so that few different shapes occur."""
        boxes = _padded(self.xyxy, OUTSIDE_PX), _padded(self.class_ids, 0), _padded(self.owners, 0)
        return Batch(self.bgr, *boxes, _padded(self.ignored_xyxy, OUTSIDE_PX), _padded(self.ignored_owners, 0))


def _padded(rows: Tensor, value: float) -> Tensor:
    missing = max(1 << len(rows).bit_length(), MIN_PADDED) - len(rows)
    return torch.cat([rows, rows.new_full((missing, *rows.shape[1:]), value)])


class Batches(Dataset[Batch]):
    def __init__(self, cropper: Cropper, size: int, seed: int, rank: int) -> None:
        self._cropper, self._size, self._seed, self._rank = cropper, size, seed, rank
        self._gate = BetaGate([seed, rank, 0, 1])  # a seed that no step has

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, self._rank, step])
        shapes, first = self._cropper.shapes_hw, step * self._size
        hw, numbers = shapes[step % len(shapes)], range(first, first + self._size)
        crops, labels = zip(*(self._cropper.crop(hw, rng, self._stitched(each)) for each in numbers), strict=True)
        arrays = (
            np.stack(crops),
            np.concatenate([each.xyxy for each in labels]),
            np.concatenate([each.class_ids for each in labels]).astype(np.int64),
            np.repeat(np.arange(self._size), [len(each.xyxy) for each in labels]),
            np.concatenate([each.ignored_xyxy for each in labels]),
            np.repeat(np.arange(self._size), [len(each.ignored_xyxy) for each in labels]),
        )
        return Batch(*map(torch.from_numpy, arrays))

    def _stitched(self, crop: int) -> bool:
        return self._gate(crop) if self._cropper.stitch == "gated" else self._cropper.stitch == "always"

    def stream(self, earlier: int, step: int, workers: int, device: torch.device, echo: bool) -> Iterator[Batch]:
        """Endless, from this `step` of a pass that follows `earlier` steps.

        With workers, batches are made ahead and copied from pinned memory while the GPU computes.
        """
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=count(earlier + (step // 2 if echo else step)),
            num_workers=workers,
            pin_memory=device.type == "cuda",
            # Any other way to start a worker, such as Python 3.14's default, gives each its own copy of the cache.
            multiprocessing_context="fork" if workers else None,
        )
        batches = (Batch(*(tensor.to(device, non_blocking=True) for tensor in batch)) for batch in loader)
        if not echo:
            return batches
        # Choi et al., "Faster Neural Network Training with Data Echoing", 2019
        return islice(chain.from_iterable((batch, batch.mirrored()) for batch in batches), step % 2, None)
