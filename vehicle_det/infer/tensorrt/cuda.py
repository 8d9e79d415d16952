"""The little of CUDA that running an engine needs. Each provider is a module, imported when it is chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.errors import ModelError
from vehicle_det.infer.selection import CudaProvider

EXTRAS: dict[CudaProvider, str] = {"bindings": "tensorrt", "pycuda": "pycuda"}


class CudaError(ModelError):
    """A call that the driver refused."""


class NoGpuError(CudaError):
    def __init__(self, cause: object) -> None:
        super().__init__(
            f"CUDA does not start ({cause}); check NVIDIA's driver, and on a Jetson that this user is in the groups"
            " video and render"
        )


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    driver: int  # the newest CUDA that it runs: 12060 is 12.6

    @property
    def cuda_version(self) -> str:
        return f"{self.driver // 1000}.{self.driver % 1000 // 10}"


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    """Pinned host memory and its twin on the device. Both are gone once their stream closes."""

    host: NDArray[np.uint8]
    address: int


class Stream(Protocol):
    """A stream of the primary context, which TensorRT uses too, with the memory and graphs made through it.

    Any thread may use it, one at a time. Every call but `close` belongs inside `with stream:`.
    """

    @property
    def handle(self) -> int: ...

    def __enter__(self) -> None: ...

    def __exit__(self, *exception: object) -> None: ...

    def allocate(self, size: int) -> Buffer: ...

    def upload(self, buffer: Buffer) -> None: ...

    def download(self, buffer: Buffer) -> None: ...

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None] | None:
        """One launch that repeats all that `enqueue` puts on the stream, or None if that cannot be had."""

    def wait(self) -> None: ...

    def close(self) -> None: ...


class Provider(Protocol):
    def find_gpu(self) -> Gpu: ...

    def open_stream(self) -> Stream: ...


def load_provider(name: CudaProvider) -> Provider:
    try:
        return import_module(f"{__package__}.cuda_{name}")
    except ImportError as error:
        raise CudaError(
            f"the CUDA provider '{name}' does not load ({error}); install vehicle-det with its [{EXTRAS[name]}] extra"
        ) from error
