"""CUDA graphs for training. A step is thousands of small kernels, which take longer to launch than to run."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


class Recorder(Generic[T]):
    """Of one function. Holding it would make a cycle, which a forked loader could collect, GPU memory and all."""

    def __init__(self) -> None:
        self._seen: set[Hashable] = set()
        self._recordings: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], T]] = {}
        self._memory = torch.cuda.graph_pool_handle()

    def run(self, work: Callable[..., T], tensors: Sequence[Tensor], *settings: Hashable) -> T:
        """`work(tensors, *settings)`, from a recording once those shapes and settings have been seen.

        It must not wait for the GPU, and all else that it reads must change only in place.
        Its result holds until the next run.
        """
        key = (*(tensor.shape for tensor in tensors), *settings)
        if key not in self._seen:  # a first run chooses kernels and creates state, which a recording forbids
            self._seen.add(key)
            return work(tensors, *settings)
        if key not in self._recordings:
            graph, inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in tensors]
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(graph, self._memory, capture_error_mode="thread_local"):
                self._recordings[key] = graph, inputs, work(inputs, *settings)
        graph, inputs, result = self._recordings[key]
        for recorded, tensor in zip(inputs, tensors, strict=True):
            recorded.copy_(tensor)
        graph.replay()
        return result
