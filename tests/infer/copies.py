import msgspec
import onnx

from vehicle_det.core.spec import METADATA_KEY, decode_spec, encode_spec
from vehicle_det.infer.catalog import onnx_path


def copy_model(path, **changes):
    model = onnx.load(onnx_path("fast", "int8"))
    entry = next(each for each in model.metadata_props if each.key == METADATA_KEY)
    entry.value = encode_spec(msgspec.structs.replace(decode_spec({METADATA_KEY: entry.value}, path), **changes))
    onnx.save(model, path)
    return path
