"""The CUDA seam on cuda-bindings. The driver API needs no toolkit library, only the driver's own."""

import ctypes
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

import numpy as np
from cuda.bindings import driver

from vehicle_det.core.errors import ModelError
from vehicle_det.infer.tensorrt.cuda import Buffer, CudaError, Gpu, NoGpuError

log = logging.getLogger(__name__)


def find_gpu() -> Gpu:
    device, attribute = _device(), driver.CUdevice_attribute
    name = _call(driver.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()
    major = _call(driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = _call(driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return Gpu(name, (major, minor), _call(driver.cuDriverGetVersion))


def open_stream() -> "BindingsStream":
    return BindingsStream(_primary_context())


class BindingsStream:
    def __init__(self, context: Any) -> None:
        self._context = context
        self._owned = ExitStack()  # frees ignore their status: after a fault every call repeats that fault
        with self:
            self._stream = _call(driver.cuStreamCreate, int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self._owned.callback(driver.cuStreamDestroy, self._stream)
        self.handle = int(self._stream)

    def __enter__(self) -> None:
        _call(driver.cuCtxPushCurrent, self._context)

    def __exit__(self, *exception: object) -> None:
        driver.cuCtxPopCurrent()

    def allocate(self, size: int) -> Buffer:
        host = _call(driver.cuMemHostAlloc, size, 0)
        self._owned.callback(driver.cuMemFreeHost, host)
        device = _call(driver.cuMemAlloc, size)
        self._owned.callback(driver.cuMemFree, device)
        return Buffer(np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(int(host))), int(device))

    def upload(self, buffer: Buffer) -> None:
        _call(driver.cuMemcpyHtoDAsync, buffer.address, buffer.host.ctypes.data, buffer.host.size, self._stream)

    def download(self, buffer: Buffer) -> None:
        _call(driver.cuMemcpyDtoHAsync, buffer.host.ctypes.data, buffer.address, buffer.host.size, self._stream)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None] | None:
        try:
            launchable = self._record(enqueue)
        except ModelError as error:
            log.warning("running without a CUDA graph, which is slower: %s", error)
            return None
        self._owned.callback(driver.cuGraphExecDestroy, launchable)
        return lambda: _call(driver.cuGraphLaunch, launchable, self._stream)

    def wait(self) -> None:
        _call(driver.cuStreamSynchronize, self._stream)

    def close(self) -> None:
        with suppress(CudaError), self:
            self._owned.close()

    def _record(self, enqueue: Callable[[], None]) -> Any:
        # The global mode would make other threads' CUDA calls, such as a video decoder's, fail meanwhile.
        _call(driver.cuStreamBeginCapture, self._stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        with ExitStack() as template:
            try:
                enqueue()
            finally:  # until the capture ends, the stream runs nothing
                graph = _call(driver.cuStreamEndCapture, self._stream)
                template.callback(driver.cuGraphDestroy, graph)
            return _call(driver.cuGraphInstantiate, graph, 0)


def _device() -> Any:
    try:
        _call(driver.cuInit, 0)
        return _call(driver.cuDeviceGet, 0)
    except (CudaError, RuntimeError) as error:  # the second when there is no driver library at all
        raise NoGpuError(str(error).partition("\n")[0]) from error


@cache
def _primary_context() -> Any:
    """Held until the process ends, as the CUDA runtime inside TensorRT holds it."""
    return _call(driver.cuDevicePrimaryCtxRetain, _device())


def _call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """The bindings return a status, followed by the result if there is one."""
    answer = function(*arguments)
    if answer[0] != driver.CUresult.CUDA_SUCCESS:
        raise CudaError(f"{function.__name__} failed with {answer[0].name}")
    return answer[-1]
