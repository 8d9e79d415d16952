"""Stands in for `pycuda.driver`."""

import numpy as np

from tests.infer.tensorrt.doubles.gpu import Queue, gpu


class Error(Exception):
    pass


def _check(name):
    if gpu.fails(name):
        raise Error(f"{name} failed: unknown error")


def init():
    _check("cuInit")


def get_driver_version():
    return 12060


class Context:
    def push(self):
        _check("cuCtxPushCurrent")
        gpu.contexts.append(self)

    @staticmethod
    def pop():
        gpu.contexts.pop()


class Device:
    def __init__(self, number):
        _check("cuDeviceGet")

    def name(self):
        return gpu.name

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        _check("cuDevicePrimaryCtxRetain")
        return Context()


class Stream:
    handle = None

    def __init__(self, flags):
        _check("cuStreamCreate")
        self.handle = gpu.create(Queue())

    def synchronize(self):
        _check("cuStreamSynchronize")
        gpu.live[self.handle].drain()

    def __del__(self):
        gpu.live.pop(self.handle, None)


class DeviceAllocation:
    def __init__(self, size):
        self._address = gpu.allocate("device", size)

    def __int__(self):
        return self._address

    def free(self):
        gpu.free(self._address)


class PagelockedHostAllocation:
    def __init__(self, size):
        self._address = gpu.allocate("pinned", size)
        self.__array_interface__ = {"data": (self._address, False), "shape": (size,), "typestr": "|u1", "version": 3}

    def free(self):
        gpu.free(self._address)


def pagelocked_empty(shape, dtype):
    _check("cuMemHostAlloc")
    assert dtype == np.uint8
    return np.asarray(PagelockedHostAllocation(shape))


def mem_alloc(size):
    _check("cuMemAlloc")
    return DeviceAllocation(size)


def memcpy_htod_async(dest, src, stream):
    _check("cuMemcpyHtoDAsync")
    gpu.copy(stream.handle, ("device", dest), ("pinned", src.ctypes.data), src.nbytes)


def memcpy_dtoh_async(dest, src, stream):
    _check("cuMemcpyDtoHAsync")
    gpu.copy(stream.handle, ("pinned", dest.ctypes.data), ("device", src), dest.nbytes)
