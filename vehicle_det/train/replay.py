"""CUDA graphs for training. A step is thousands of small kernels, which take longer to launch than to run."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


class Replayed(Generic[T]):
    """Calls `work(tensors, *settings)`, and replays a recording of it once those shapes and settings have been seen.

    `work` must not wait for the GPU, and all else that it reads must change only in place.
    Its result holds until the next call.
    """

    def __init__(self, work: Callable[..., T]) -> None:
        self._work = work
        self._seen: set[Hashable] = set()
        self._recordings: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], T]] = {}
        self._memory = torch.cuda.graph_pool_handle()

    def __call__(self, tensors: Sequence[Tensor], *settings: Hashable) -> T:
        key = (*(tensor.shape for tensor in tensors), *settings)
        if key not in self._seen:  # a first run chooses kernels and creates state, which a recording forbids
            self._seen.add(key)
            return self._work(tensors, *settings)
        if key not in self._recordings:
            graph, inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in tensors]
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(graph, self._memory, capture_error_mode="thread_local"):
                self._recordings[key] = graph, inputs, self._work(inputs, *settings)
        graph, inputs, result = self._recordings[key]
        for recorded, tensor in zip(inputs, tensors, strict=True):
            recorded.copy_(tensor)
        graph.replay()
        return result
