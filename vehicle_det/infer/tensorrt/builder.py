"""From an ONNX file to an engine's bytes. The file sets every layer's precision; no flag does."""

from dataclasses import dataclass
from typing import Any

from vehicle_det.infer.model_file import ModelFile
from vehicle_det.infer.tensorrt.library import Library, TensorRtError

WORKSPACE_BYTES = 512 << 20  # the default is all of the GPU's memory, which on a Jetson is the system's


@dataclass(frozen=True, slots=True)
class Built:
    plan: bytes
    timings: bytes  # how fast each kernel was on this GPU, which shortens the next build


def build(library: Library, model: ModelFile, input_hw: tuple[int, int], timings: bytes = b"") -> Built:
    trt, need = library.trt, library.need
    builder = need(library.construct(trt.Builder), "start its builder")
    typed = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)  # the bit moved between 10 and 11
    network = need(builder.create_network(typed), "create a network")
    parser = trt.OnnxParser(network, library.logger)  # owns the weights, so it must outlive the build
    if not parser.parse(model.content):
        reasons = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise TensorRtError(f"TensorRT {library.version} could not parse {model.path}: {reasons}")
    network.get_input(0).shape = (1, *input_hw, 3)
    if model.spec.precision == "fp16" and not _convolves_in_fp16(trt, network):
        raise TensorRtError(f"{model.path} calls itself FP16, but its convolutions are not; export it again")

    config = need(builder.create_builder_config(), "create a builder's settings")
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    config.clear_flag(trt.BuilderFlag.TF32)  # what the file keeps in FP32 needs all of its digits
    cache = _attach_timings(config, timings) or need(_attach_timings(config, b""), "create a timing cache")
    plan = need(builder.build_serialized_network(network, config), f"build an engine from {model.path}")
    return Built(bytes(plan), bytes(need(cache.serialize(), "save its timing cache")))


def _convolves_in_fp16(trt: Any, network: Any) -> bool:
    layers = (network.get_layer(index) for index in range(network.num_layers))
    types = [layer.get_output(0).dtype for layer in layers if layer.type == trt.LayerType.CONVOLUTION]
    return bool(types) and all(dtype == trt.DataType.HALF for dtype in types)


def _attach_timings(config: Any, timings: bytes) -> Any:
    """None if the timings are damaged or come from another GPU."""
    cache = config.create_timing_cache(timings)
    return cache if cache is not None and config.set_timing_cache(cache, False) else None
