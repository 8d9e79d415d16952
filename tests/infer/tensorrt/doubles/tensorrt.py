"""Stands in for `tensorrt`, offering only what 10.3, 10.16 and 11 have in common.

An engine is the ONNX file and a shape. It runs on ONNX Runtime, reading and writing the addresses that it was given.
"""

import struct
from enum import Enum, IntEnum
from functools import cache
from math import prod

from tests.infer.tensorrt.doubles.gpu import ALIGNMENT, gpu
from vehicle_det.infer.onnx_runner import OnnxRunner

__version__ = "10.3.0"

DataType = Enum("DataType", "FLOAT HALF UINT8", module=__name__)
LayerType = Enum("LayerType", "CONVOLUTION CAST", module=__name__)
MemoryPoolType = Enum("MemoryPoolType", "WORKSPACE", module=__name__)
BuilderFlag = Enum("BuilderFlag", "TF32", module=__name__)
NetworkDefinitionCreationFlag = IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1}, module=__name__)

_SHAPE = struct.Struct("II")


class ILogger:
    Severity = Enum("Severity", "INTERNAL_ERROR ERROR WARNING", module=__name__)

    def log(self, severity, msg):
        raise NotImplementedError


def _fails(logger, name):
    if failed := gpu.fails(name):
        logger.log(ILogger.Severity.ERROR, f"reason for\n{name}")
    return failed


class ITensor:
    dtype = shape = None

    def __init__(self, dtype, shape=()):
        self.dtype, self.shape = dtype, shape


class ILayer:
    type = None

    def __init__(self, kind, dtype):
        self.type, self._output = kind, ITensor(dtype)

    def get_output(self, index):
        return self._output


class INetworkDefinition:
    num_layers = 2

    def __init__(self):
        self._input, self._onnx = ITensor(DataType.UINT8, (1, -1, -1, 3)), None

    def get_input(self, index):
        return self._input

    def get_layer(self, index):
        convolution = ILayer(LayerType.CONVOLUTION, DataType.HALF if gpu.half_convolutions else DataType.FLOAT)
        return (convolution, ILayer(LayerType.CAST, DataType.FLOAT))[index]


class OnnxParser:
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network._onnx, self.num_errors = model, int(gpu.fails("parse"))
        return not self.num_errors

    def get_error(self, index):
        return "reason for parse"


class ITimingCache:
    def __init__(self, logger, content):
        self._logger, self._content = logger, content

    def serialize(self):
        return None if _fails(self._logger, "serialize") else memoryview(self._content + b"t")


class IBuilderConfig:
    def __init__(self, logger):
        self._logger, self._limits, self._flags, self._timings = logger, {}, {BuilderFlag.TF32}, None

    def set_memory_pool_limit(self, pool, pool_size):
        self._limits[pool] = pool_size

    def clear_flag(self, flag):
        self._flags.discard(flag)

    def create_timing_cache(self, serialized_timing_cache):
        failed = _fails(self._logger, "create_timing_cache")
        return None if failed else ITimingCache(self._logger, serialized_timing_cache)

    def set_timing_cache(self, cache, ignore_mismatch):
        assert not ignore_mismatch
        self._timings = None if _fails(self._logger, "set_timing_cache") else cache._content
        return self._timings is not None


class Builder:
    def __init__(self, logger):
        if _fails(logger, "Builder"):
            raise TypeError("pybind11::init(): factory function returned nullptr")
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return None if _fails(self._logger, "create_network") else INetworkDefinition()

    def create_builder_config(self):
        return None if _fails(self._logger, "create_builder_config") else IBuilderConfig(self._logger)

    def build_serialized_network(self, network, config):
        gpu.last_config = config
        gpu.on_build()
        if _fails(self._logger, "build_serialized_network"):
            return None
        return memoryview(_SHAPE.pack(*network._input.shape[1:3]) + network._onnx)


class Runtime:
    def __init__(self, logger):
        if _fails(logger, "Runtime"):
            raise TypeError("pybind11::init(): factory function returned nullptr")
        self._logger = logger

    def deserialize_cuda_engine(self, serialized_engine):
        failed = _fails(self._logger, "deserialize_cuda_engine")
        return None if failed else ICudaEngine(self._logger, *_load(serialized_engine))


@cache
def _load(plan):
    runner = OnnxRunner(plan[_SHAPE.size :], _SHAPE.unpack_from(plan), threads=1)
    return runner, runner.run().shape


class ICudaEngine:
    num_io_tensors = 2

    def __init__(self, logger, runner, output_shape):
        self._logger, self._runner = logger, runner
        self._tensors = {
            "pixels": ITensor(DataType.UINT8 if gpu.input_is_uint8 else DataType.HALF, (1, *runner.pixels.shape)),
            "candidates": ITensor(DataType.FLOAT, (1, *output_shape)),
        }

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_dtype(self, name):
        return self._tensors[name].dtype

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def create_execution_context(self):
        return None if _fails(self._logger, "create_execution_context") else IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses = engine, {}

    def set_tensor_address(self, name, memory):
        assert type(memory) is int and memory % ALIGNMENT == 0
        self._addresses[name] = memory
        return not _fails(self._engine._logger, "set_tensor_address")

    def execute_async_v3(self, stream_handle):
        if _fails(self._engine._logger, "execute_async_v3"):
            return False
        gpu.enqueue(stream_handle, self._execute)
        return True

    def _execute(self):
        runner, size = self._engine._runner, 4 * prod(self._engine.get_tensor_shape("candidates"))
        runner.pixels.reshape(-1)[:] = gpu.memory("device", self._addresses["pixels"], runner.pixels.size)
        gpu.memory("device", self._addresses["candidates"], size).view("f4")[:] = gpu.spoil(runner.run()).reshape(-1)
