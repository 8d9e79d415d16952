"""Holds a graph to what the ONNX parsers of JetPack's TensorRT accept. Newer parsers are more lenient."""

import onnx

MAX_OPSET = 17
MAX_TOP_K = 3840
# From onnx-tensorrt's docs/operators.md. None has a result whose size depends on the data.
OPERATORS = frozenset(
    """Add ArgMax BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv Div Equal Exp Expand Flatten
    Gather GatherElements Gemm GlobalAveragePool HardSigmoid HardSwish LeakyRelu MatMul MaxPool Mul Neg Pad Range
    ReduceMax ReduceMean ReduceSum Relu Reshape Resize Shape Sigmoid Slice Softmax Split Squeeze Sub TopK Transpose
    Unsqueeze Where""".split()  # noqa: SIM905
)


def jetpack_problems(model: onnx.ModelProto) -> list[str]:
    """Why JetPack would refuse this FP32 or FP16 graph; empty if it would not."""
    problems = [
        f"opset {opset.version} is newer than {MAX_OPSET}"
        for opset in model.opset_import
        if opset.domain in ("", "ai.onnx") and opset.version > MAX_OPSET
    ]
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    bytes_in = {each.name for each in model.graph.input if each.type.tensor_type.elem_type == onnx.TensorProto.UINT8}
    for node in model.graph.node:
        if problem := _problem(node, constants, bytes_in):
            problems.append(f"{node.op_type} {node.name}: {problem}")
    return problems


def _problem(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto], bytes_in: set[str]) -> str | None:
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if node.domain or node.op_type not in OPERATORS:
        return "the operator is outside the supported set"
    if node.op_type != "Cast" and bytes_in.intersection(node.input):
        return "uint8 must be cast before any other use"
    if node.op_type == "Conv" and "kernel_shape" not in attributes:
        return "kernel_shape is missing"
    if node.op_type == "Resize" and attributes.get("mode", b"nearest") not in (b"nearest", b"linear"):
        return "only nearest and linear are supported"
    if node.op_type == "Slice" and len(node.input) > 3 and node.input[3] not in ("", *constants):
        return "the axes must be constant"
    if node.op_type == "TopK":
        count = constants.get(node.input[1])
        if count is None or onnx.numpy_helper.to_array(count).item() > MAX_TOP_K or not attributes.get("sorted", 1):
            return f"K must be a constant of at most {MAX_TOP_K}, and the result sorted"
    return None
