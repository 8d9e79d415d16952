"""INT8 by post-training quantisation, as Q/DQ pairs that ONNX Runtime turns into integer kernels."""

import logging
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime import quantization

from vehicle_det.core.letterbox import Pixels
from vehicle_det.infer.backend import INPUT_NAME
from vehicle_det.model.network import PIXEL_SCALE, PIXEL_ZERO

MIN_RANGE_KEPT = 0.9  # of a concatenation's, when it takes the scale of an input


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[Pixels]) -> None:
        self._feeds = ({INPUT_NAME: pixels[None]} for pixels in inputs)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._feeds, None)


def quantise(model: onnx.ModelProto, inputs: Sequence[Pixels]) -> onnx.ModelProto:
    """`inputs` are letterboxed training pictures. The output layers and box decoding stay in FP32."""
    normalised = next(node.input[0] for node in model.graph.node if node.op_type == "Conv")
    exact = {"scale": np.array(PIXEL_SCALE, np.float32), "zero_point": np.array(PIXEL_ZERO, np.uint8)}
    logging.disable(logging.WARNING)  # the quantiser advises, on the root logger, a step that `trace` has done
    try:
        with TemporaryDirectory() as folder:
            quantization.quantize_static(
                model,
                path := Path(folder) / "int8.onnx",
                _Reader(inputs),
                per_channel=True,
                reduce_range=True,  # x86 without VNNI sums products in 16 bits, which 8-bit weights would saturate
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                nodes_to_exclude=[node.name for node in _normalising(model.graph)] + _tail(model.graph),
                # A range is the mean of each picture's extremes, so that one odd picture does not coarsen it for all.
                extra_options={"TensorQuantOverrides": {normalised: [exact]}, "CalibMovingAverage": True},
            )
            quantised = onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)
    _feed_pixels_directly(quantised.graph, normalised)
    _join_at_widest_scale(quantised.graph)
    return quantised


def _consumer(graph: onnx.GraphProto, tensor: str) -> onnx.NodeProto:
    return next(node for node in graph.node if tensor in node.input and node.op_type != "Shape")


def _normalising(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The Cast, Sub and Mul that follow the input."""
    cast = _consumer(graph, INPUT_NAME)
    centre = _consumer(graph, cast.output[0])
    return [cast, centre, _consumer(graph, centre.output[0])]


def _tail(graph: onnx.GraphProto) -> list[str]:
    """The nodes that lead to no convolution: the output layers and the decoding."""
    feeds_conv: set[str] = set()
    tail = []
    for node in reversed(graph.node):
        inner = any(output in feeds_conv for output in node.output)
        if inner or node.op_type in ("Conv", "MatMul", "Gemm"):  # an output layer is a Gemm once its shape is fixed
            feeds_conv.update(node.input)
        if not inner:
            tail.append(node.name)
    return tail


def _join_at_widest_scale(graph: onnx.GraphProto) -> None:
    """A concatenation copies an input whose scale it shares, and converts any other byte by byte."""
    constants = {each.name: each for each in graph.initializer}
    makers = {output: node for node in graph.node for output in node.output}

    def value(name: str) -> np.ndarray:
        return numpy_helper.to_array(constants[name])

    def put(name: str, array: np.ndarray) -> None:
        constants[name].CopyFrom(numpy_helper.from_array(np.asarray(array, value(name).dtype), name))

    for quantiser in graph.node:
        joint = makers.get(quantiser.input[0]) if quantiser.op_type == "QuantizeLinear" else None
        if not joint or joint.op_type != "Concat":
            continue
        joined = _consumer(graph, quantiser.output[0]).output[0]
        readers = [node for node in graph.node if joined in node.input]
        widest = max((makers[name] for name in joint.input), key=lambda node: value(node.input[1]).item())
        ratio = value(widest.input[1]) / value(quantiser.input[1])
        if ratio < MIN_RANGE_KEPT or any(node.op_type != "Conv" for node in readers):
            continue
        for bias in (makers[name] for node in readers for name in node.input[2:]):  # its scale follows the input's
            put(bias.input[0], np.rint(value(bias.input[0]) / ratio))
            put(bias.input[1], value(bias.input[1]) * ratio)
        for index in 1, 2:
            put(quantiser.input[index], value(widest.input[index]))


def _feed_pixels_directly(graph: onnx.GraphProto, normalised: str) -> None:
    """Normalising and then quantising gives the pixels back, so both go."""
    for skipped in [*_normalising(graph), _consumer(graph, normalised)]:
        source, result = skipped.input[0], skipped.output[0]
        graph.node.remove(skipped)
        for node in graph.node:
            node.input[:] = [source if name == result else name for name in node.input]
    del graph.value_info[:]
    used = {name for node in graph.node for name in node.input}
    for unused in [each for each in graph.initializer if each.name not in used]:
        graph.initializer.remove(unused)
