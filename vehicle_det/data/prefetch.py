"""Reads pictures a little ahead of their use."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from vehicle_det.core.ahead import ahead

T = TypeVar("T")


def prefetch(read: Callable[[Path], T], paths: Sequence[Path], threads: int = 2) -> Iterator[T]:
    """`read` of each path, in order and with a progress bar. Only a few results are held at a time."""
    for _, reading in tqdm(ahead(read, paths, threads), total=len(paths), leave=False, disable=None):
        yield reading.result()
