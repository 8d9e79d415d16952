"""Which runtime runs which file of a model. The command line imports the choices, so this loads no runtime."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args

from vehicle_det.core.errors import ConfigError, ModelError
from vehicle_det.infer import board
from vehicle_det.infer.catalog import has_int8, is_checkpoint, onnx_path
from vehicle_det.infer.model_file import ModelFile, read_model

Backend = Literal["auto", "onnxruntime", "tensorrt"]
CudaProvider = Literal["bindings", "pycuda"]

CUDA_PACKAGES: dict[CudaProvider, str] = {"bindings": "cuda", "pycuda": "pycuda"}


def select(model: str | Path, backend: Backend, cuda: CudaProvider) -> tuple[Backend, ModelFile]:
    """Never "auto". On a Jetson that means TensorRT, whether or not it works: the CPU has to be asked for."""
    for name, value, choices in (("backend", backend, get_args(Backend)), ("cuda", cuda, get_args(CudaProvider))):
        if value not in choices:
            raise ConfigError(f"{name} must be one of {', '.join(choices)}; not {value!r}")
    if is_checkpoint(model):
        raise ModelError(f"{model} is not an ONNX file; make one from a checkpoint with `vehicle-det export`")
    if backend == "tensorrt" or (backend == "auto" and board.is_jetson()):
        return "tensorrt", read_model(onnx_path(model, "fp16"))
    if backend == "auto" and board.has_desktop_gpu() and find_spec("tensorrt") and find_spec(CUDA_PACKAGES[cuda]):
        file = read_model(onnx_path(model, "fp16"))
        return "tensorrt" if file.spec.precision == "fp16" else "onnxruntime", file
    return "onnxruntime", read_model(onnx_path(model, "int8" if has_int8(model) else "fp16"))
