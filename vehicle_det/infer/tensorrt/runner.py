"""An engine made ready: per frame, one graph launch and one wait."""

import weakref
from contextlib import ExitStack
from math import prod
from typing import Any

import numpy as np

from vehicle_det.core.letterbox import Pixels
from vehicle_det.infer.backend import INPUT_NAME, OUTPUT_NAME, Candidates
from vehicle_det.infer.tensorrt.cuda import Buffer, Provider, Stream
from vehicle_det.infer.tensorrt.library import Library, TensorRtError


class EngineRunner:
    """`pixels` and the result of `run` are views of pinned memory, and must not be touched after `close`."""

    def __init__(self, library: Library, provider: Provider, plan: bytes, input_hw: tuple[int, int]) -> None:
        with ExitStack() as owned:
            self._stream = provider.open_stream()
            owned.callback(self._stream.close)
            execution = _Execution(library, self._stream)
            owned.callback(execution.close)
            with self._stream:
                self.pixels, self._candidates = execution.load(plan, input_hw)
                self.pixels[:] = 0
                execution.enqueue()  # a first run sets things up in ways that a capture forbids
                self._stream.wait()
                graph = self._stream.capture(execution.enqueue)
            self.has_graph = graph is not None
            self._launch = graph or execution.enqueue
            self._release = weakref.finalize(self, owned.pop_all().close)
        self._release.atexit = False  # another thread may still be running a frame then

    def run(self) -> Candidates:
        with self._stream:
            self._launch()
            self._stream.wait()  # releases the GIL, so capture and output go on meanwhile
        return self._candidates

    def close(self) -> None:
        self._release()


class _Execution:
    """TensorRT's objects, apart from the runner so that they can be freed in order once it is gone."""

    def __init__(self, library: Library, stream: Stream) -> None:
        self._library, self._stream = library, stream
        self._objects: list[Any] = []  # runtime, engine, context; each needs those before it

    def load(self, plan: bytes, input_hw: tuple[int, int]) -> tuple[Pixels, Candidates]:
        trt = self._library.trt
        runtime = self._keep(self._library.construct(trt.Runtime), "start its runtime")
        engine = self._keep(runtime.deserialize_cuda_engine(plan), "load the engine")
        found = {
            name: (engine.get_tensor_dtype(name), tuple(engine.get_tensor_shape(name)))
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors))
        }
        shape = found[OUTPUT_NAME][1] if OUTPUT_NAME in found else ()
        wanted = {INPUT_NAME: (trt.DataType.UINT8, (1, *input_hw, 3)), OUTPUT_NAME: (trt.DataType.FLOAT, shape)}
        if found != wanted or len(shape) != 3 or min(shape) < 1:
            raise TensorRtError(f"the engine must turn uint8 pixels into FP32 candidates, but it has {found}")
        self._keep(engine.create_execution_context(), "make room to run the engine")
        self._input = self._bind(INPUT_NAME, prod(input_hw) * 3)
        self._output = self._bind(OUTPUT_NAME, prod(shape) * np.dtype(np.float32).itemsize)
        return self._input.host.reshape(*input_hw, 3), self._output.host.view(np.float32).reshape(shape[1:])

    def enqueue(self) -> None:
        self._stream.upload(self._input)
        self._library.need(self._objects[-1].execute_async_v3(self._stream.handle), "run the engine")
        self._stream.download(self._output)

    def close(self) -> None:
        while self._objects:
            self._objects.pop()

    def _keep(self, result: Any, step: str) -> Any:
        self._objects.append(self._library.need(result, step))
        return result

    def _bind(self, name: str, size: int) -> Buffer:
        buffer = self._stream.allocate(size)
        self._library.need(self._objects[-1].set_tensor_address(name, buffer.address), f"bind {name}")
        return buffer
