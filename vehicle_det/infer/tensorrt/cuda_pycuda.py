"""The CUDA seam on pycuda, which has no graphs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from pycuda import driver

from vehicle_det.infer.tensorrt.cuda import Buffer, CudaError, Gpu, NoGpuError

NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING, for which pycuda has no name


def find_gpu() -> Gpu:
    device = _device()
    return Gpu(device.name(), device.compute_capability(), driver.get_driver_version())


def open_stream() -> "PycudaStream":
    with _translated():
        return PycudaStream(_primary_context())


class PycudaStream:
    def __init__(self, context: Any) -> None:
        self._context = context
        self._owned = ExitStack()
        with self:
            self._stream = driver.Stream(NON_BLOCKING)
        self.handle: int = self._stream.handle

    def __enter__(self) -> None:
        with _translated():
            self._context.push()

    def __exit__(self, *exception: object) -> None:
        with suppress(driver.Error):
            driver.Context.pop()  # a context left pushed aborts the process when it ends

    def allocate(self, size: int) -> Buffer:
        with _translated():
            host = driver.pagelocked_empty(size, np.uint8)
            self._owned.callback(host.base.free)
            device = driver.mem_alloc(size)
            self._owned.callback(device.free)
        return Buffer(host, int(device))

    def upload(self, buffer: Buffer) -> None:
        with _translated():
            driver.memcpy_htod_async(buffer.address, buffer.host, self._stream)

    def download(self, buffer: Buffer) -> None:
        with _translated():
            driver.memcpy_dtoh_async(buffer.host, buffer.address, self._stream)

    def capture(self, enqueue: Callable[[], None]) -> None:
        return None

    def wait(self) -> None:
        with _translated():
            self._stream.synchronize()

    def close(self) -> None:
        with suppress(CudaError), self:  # pycuda frees from another thread only while the context is current there
            self._owned.close()
            self._stream = None


def _device() -> Any:
    try:
        driver.init()
        return driver.Device(0)
    except driver.Error as error:
        raise NoGpuError(error) from error


@cache
def _primary_context() -> Any:
    """Not `pycuda.autoinit`: that makes a context of its own, and in the importing thread only."""
    return _device().retain_primary_context()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except driver.Error as error:
        raise CudaError(str(error)) from error
