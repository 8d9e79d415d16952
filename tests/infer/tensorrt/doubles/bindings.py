"""Stands in for `cuda.bindings.driver`."""

from enum import IntEnum
from functools import wraps

from tests.infer.tensorrt.doubles.gpu import Queue, gpu


class CUresult(IntEnum):
    CUDA_SUCCESS = 0
    CUDA_ERROR_UNKNOWN = 999


class CUdevice_attribute(IntEnum):
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76


class CUstream_flags(IntEnum):
    CU_STREAM_NON_BLOCKING = 1


class CUstreamCaptureMode(IntEnum):
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1


def _status(function):
    @wraps(function)
    def call(*arguments):
        if gpu.fails(function.__name__):
            if function.__name__ == "cuStreamEndCapture":  # a spoilt capture ends all the same
                gpu.live[arguments[0]].captured = None
            return CUresult.CUDA_ERROR_UNKNOWN, None
        result = function(*arguments)
        return (CUresult.CUDA_SUCCESS,) if result is None else (CUresult.CUDA_SUCCESS, result)

    return call


@_status
def cuInit(Flags):
    assert Flags == 0


@_status
def cuDriverGetVersion():
    return 12060


@_status
def cuDeviceGet(ordinal):
    return ordinal


@_status
def cuDeviceGetName(length, dev):
    return (gpu.name.encode() + b"\0").ljust(length)


@_status
def cuDeviceGetAttribute(attrib, dev):
    return {75: 8, 76: 7}[attrib]


@_status
def cuDevicePrimaryCtxRetain(dev):
    return "primary"


@_status
def cuCtxPushCurrent(ctx):
    gpu.contexts.append(ctx)


@_status
def cuCtxPopCurrent():
    return gpu.contexts.pop()


@_status
def cuStreamCreate(Flags):
    assert Flags == CUstream_flags.CU_STREAM_NON_BLOCKING
    return gpu.create(Queue())


@_status
def cuStreamDestroy(hStream):
    gpu.free(hStream)


@_status
def cuStreamSynchronize(hStream):
    gpu.live[hStream].drain()


@_status
def cuMemHostAlloc(bytesize, Flags):
    return gpu.allocate("pinned", bytesize)


@_status
def cuMemFreeHost(p):
    gpu.free(p)


@_status
def cuMemAlloc(bytesize):
    return gpu.allocate("device", bytesize)


@_status
def cuMemFree(dptr):
    gpu.free(dptr)


@_status
def cuMemcpyHtoDAsync(dstDevice, srcHost, ByteCount, hStream):
    gpu.copy(hStream, ("device", dstDevice), ("pinned", srcHost), ByteCount)


@_status
def cuMemcpyDtoHAsync(dstHost, srcDevice, ByteCount, hStream):
    gpu.copy(hStream, ("pinned", dstHost), ("device", srcDevice), ByteCount)


@_status
def cuStreamBeginCapture(hStream, mode):
    gpu.live[hStream].captured = []


@_status
def cuStreamEndCapture(hStream):
    jobs, gpu.live[hStream].captured = gpu.live[hStream].captured, None
    return gpu.create(jobs)


@_status
def cuGraphInstantiate(hGraph, flags):
    return gpu.create(list(gpu.live[hGraph]))


@_status
def cuGraphDestroy(hGraph):
    gpu.free(hGraph)


@_status
def cuGraphExecDestroy(hGraphExec):
    gpu.free(hGraphExec)


@_status
def cuGraphLaunch(hGraphExec, hStream):
    for job in gpu.live[hGraphExec]:
        gpu.enqueue(hStream, job)
