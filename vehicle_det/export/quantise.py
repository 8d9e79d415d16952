"""INT8 by post-training quantisation, as Q/DQ pairs that ONNX Runtime turns into integer kernels."""

import logging
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime import quantization

from vehicle_det.core.letterbox import Pixels
from vehicle_det.infer.backend import INPUT_NAME
from vehicle_det.model.network import PIXEL_SCALE, PIXEL_ZERO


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
        if inner or node.op_type == "Conv":
            feeds_conv.update(node.input)
        if not inner:
            tail.append(node.name)
    return tail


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
