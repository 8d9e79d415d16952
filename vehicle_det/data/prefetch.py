"""Reads pictures a little ahead of their use."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def prefetch(read: Callable[[Path], T], paths: Sequence[Path], threads: int = 2) -> Iterator[T]:
    """`read` of each path, in order and with a progress bar. Only a few results are held at a time."""
    with ThreadPoolExecutor(threads) as pool:
        ahead = deque(pool.submit(read, path) for path in paths[: 2 * threads])
        for index in tqdm(range(2 * threads, len(paths) + 2 * threads), leave=False, disable=None):
            if index < len(paths):
                ahead.append(pool.submit(read, paths[index]))
            yield ahead.popleft().result()
