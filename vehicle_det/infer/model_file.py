"""An ONNX file of ours, read and vouched for."""

from dataclasses import dataclass
from pathlib import Path

from vehicle_det.core.errors import ModelError
from vehicle_det.core.spec import ModelSpec, decode_spec


@dataclass(frozen=True, slots=True, eq=False)
class ModelFile:
    path: Path
    content: bytes  # kept, so that a file replaced during a run changes nothing
    spec: ModelSpec


def read_model(path: Path) -> ModelFile:
    import onnxruntime  # `vehicle-det --help` reaches this module

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    content = path.read_bytes()
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError(f"{path} is cut short or is not an ONNX model: {str(error).splitlines()[0]}") from error
    return ModelFile(path, content, decode_spec(session.get_modelmeta().custom_metadata_map, path))
