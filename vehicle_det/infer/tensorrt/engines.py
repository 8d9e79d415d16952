"""A model's engine for each shape: taken from the cache, or else built, verified and kept."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256

from msgspec.structs import replace

from vehicle_det.core.errors import ModelError
from vehicle_det.infer.model_file import ModelFile
from vehicle_det.infer.selection import CudaProvider
from vehicle_det.infer.tensorrt import cache
from vehicle_det.infer.tensorrt.builder import build
from vehicle_det.infer.tensorrt.cuda import CudaError, load_provider
from vehicle_det.infer.tensorrt.library import TensorRtError, load_library
from vehicle_det.infer.tensorrt.reference import verify
from vehicle_det.infer.tensorrt.runner import EngineRunner

REMEDY = "`vehicle-det doctor` checks the set-up, and the backend onnxruntime runs on the CPU instead"

log = logging.getLogger(__name__)


class Engines:
    def __init__(self, model: ModelFile, cuda: CudaProvider) -> None:
        if model.spec.precision == "int8":
            raise ModelError(
                f"{model.path} is quantised for the CPU, in a form that TensorRT does not take; export it with"
                " --precision fp16, or choose the backend onnxruntime"
            )
        if model.spec.precision == "fp32":
            log.warning("%s is FP32, and so its engine will be; an export in FP16 is faster", model.path)
        self._model = model
        with _with_remedy():
            self.library, self._provider = load_library(), load_provider(cuda)
            self.gpu = self._provider.find_gpu()
        self._machine = cache.Key(tensorrt=self.library.version, gpu=f"{self.gpu.name} {self.gpu.capability}")

    def key(self, input_hw: tuple[int, int]) -> cache.Key:
        return replace(self._machine, model_sha256=sha256(self._model.content).hexdigest(), input_hw=input_hw)

    def runner(self, input_hw: tuple[int, int]) -> EngineRunner:
        with _with_remedy():
            if runner := self._cached(input_hw):
                return runner
            with cache.building():
                return self._cached(input_hw) or self._built(input_hw)  # another process may have built it meanwhile

    def recheck(self, runner: EngineRunner) -> float:
        """Its disagreement with the CPU. An engine that is refused now leaves the cache, so that no run takes it."""
        try:
            return verify(runner, self._model)
        except ModelError:
            height, width, _ = runner.pixels.shape
            cache.path_of(self.key((height, width))).unlink(missing_ok=True)
            raise

    def _cached(self, input_hw: tuple[int, int]) -> EngineRunner | None:
        if (plan := cache.read(self.key(input_hw))) is None:
            return None
        try:
            return EngineRunner(self.library, self._provider, plan, input_hw)
        except TensorRtError as error:
            log.debug("the cached engine is of no use: %s", error)
            return None

    def _built(self, input_hw: tuple[int, int]) -> EngineRunner:
        key, started = self.key(input_hw), time.monotonic()
        what = f"{self._model.spec.precision.upper()} engine for {input_hw[1]}x{input_hw[0]} on {self.gpu.name}"
        if cache.path_of(key).exists():
            log.warning("%s is stale or damaged", cache.path_of(key))
        log.info("building the %s; this is done once, and may take minutes", what)
        built = build(self.library, self._model, input_hw, cache.read(self._machine) or b"")
        with ExitStack() as on_failure:
            runner = EngineRunner(self.library, self._provider, built.plan, input_hw)
            on_failure.callback(runner.close)
            verify(runner, self._model)
            cache.write(key, built.plan)
            cache.write(self._machine, built.timings)
            on_failure.pop_all()
        log.info("built and verified in %.0f s", time.monotonic() - started)
        return runner


@contextmanager
def _with_remedy() -> Iterator[None]:
    try:
        yield
    except (TensorRtError, CudaError) as error:
        raise ModelError(f"{error}. {REMEDY}") from error
