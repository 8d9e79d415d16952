"""A frame in, boxes out. The daemon, the evaluator and the benchmark all call this."""

import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.boxes import clip_boxes
from vehicle_det.core.detections import Detections
from vehicle_det.core.errors import ConfigError, ModelError
from vehicle_det.core.images import as_bgr
from vehicle_det.core.letterbox import input_shape, letterbox
from vehicle_det.core.spec import ModelSpec
from vehicle_det.infer.backend import Runner
from vehicle_det.infer.catalog import DEFAULT_MODEL
from vehicle_det.infer.onnx_runner import OnnxRunner
from vehicle_det.infer.selection import Backend, CudaProvider, select
from vehicle_det.infer.suppress import suppress

MAX_SHAPES = 8  # runners kept ready; the one unused for longest makes room
MAX_DEFAULT_THREADS = 4  # layers this small gain nothing from more


def default_threads() -> int:
    return min(os.cpu_count() or 1, MAX_DEFAULT_THREADS)


def network_hw(spec: ModelSpec, frame_hw: tuple[int, int]) -> tuple[int, int]:
    """The shape at which the network sees frames of this shape."""
    return spec.fixed_hw or input_shape(frame_hw, spec.long_side)


class Detector:
    """`model` is a shipped name or an exported ONNX file. `min_score` defaults to the model's own.

    The backend "auto" is TensorRT on a Jetson, and for an FP16 model wherever else it is installed beside a GPU.
    Threads may share a detector; their calls take turns.
    """

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        *,
        threads: int | None = None,
        min_score: float | None = None,
        backend: Backend = "auto",
        cuda: CudaProvider = "bindings",
    ) -> None:
        if threads is not None and threads < 1:
            raise ConfigError(f"threads must be 1 or more, not {threads}")
        if min_score is not None and not 0 <= min_score <= 1:
            raise ConfigError(f"the minimum score must be from 0 to 1, not {min_score}")
        self.backend, self._model = select(model, backend, cuda)
        self.spec = self._model.spec
        self.classes = self.spec.classes
        self.min_score = self.spec.min_score if min_score is None else min_score
        self.threads = threads or default_threads()
        self._open_runner = self._opener(cuda)
        self._runners: dict[tuple[int, int], Runner] = {}
        self._turn = threading.Lock()

    def __call__(self, bgr: NDArray[Any]) -> Detections:
        """Boxes come back in the frame's pixels, clipped to it. The caller owns the result."""
        bgr = as_bgr(bgr)
        height, width = bgr.shape[:2]
        with self._turn:
            runner = self._runner(self.input_hw((height, width)))
            scale_x, scale_y = letterbox(bgr, runner.pixels)
            candidates = runner.run()
            if not np.isfinite(candidates).all():
                raise ModelError(f"{self._model.path} gave numbers that are not finite on {self.backend}")
            found = suppress(candidates, self.min_score)
        xyxy = clip_boxes(found.xyxy * np.array([scale_x, scale_y, scale_x, scale_y], np.float32), height, width)
        return Detections(xyxy, found.scores, found.class_ids)[(xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1])]

    def prepare(self, frame_hw: tuple[int, int]) -> None:
        """Do now what the first frame of this shape would wait for. A first TensorRT build takes minutes."""
        with self._turn:
            self._runner(self.input_hw(frame_hw))

    def input_hw(self, frame_hw: tuple[int, int]) -> tuple[int, int]:
        return network_hw(self.spec, frame_hw)

    def close(self) -> None:
        with self._turn:
            while self._runners:
                self._runners.popitem()[1].close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _opener(self, cuda: CudaProvider) -> Callable[[tuple[int, int]], Runner]:
        if self.backend == "onnxruntime":
            return partial(OnnxRunner, self._model.content, threads=self.threads)
        from vehicle_det.infer.tensorrt.engines import Engines

        return Engines(self._model, cuda).runner

    def _runner(self, input_hw: tuple[int, int]) -> Runner:
        runner = self._runners.pop(input_hw, None) or self._open_runner(input_hw)
        self._runners[input_hw] = runner
        if len(self._runners) > MAX_SHAPES:
            self._runners.pop(next(iter(self._runners))).close()
        return runner
