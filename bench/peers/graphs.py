"""What costs most at batch 1 on a Jetson: the layers that are launched, and the values that they read and write."""

from math import prod
from pathlib import Path

import onnx
from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed

from bench.parts import Table
from bench.peers.exports import DEFAULT_HW, PEERS, STRIP_HW, Bench, exported, size
from vehicle_det.infer.backend import FREE_AXES
from vehicle_det.infer.catalog import onnx_path, shipped_names
from vehicle_det.infer.detector import network_hw
from vehicle_det.infer.model_file import read_model

BYTES = 2  # of each value, in FP16
VIEWS = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"}  # they move nothing


def measure(bench: Bench) -> Table:
    graphs = []
    for name in shipped_names():
        path = onnx_path(name, "fp16")
        graphs.append((f"`{name}`", path, network_hw(read_model(path).spec, bench.frames[0].shape[:2])))
    graphs += [
        (name, exported(name, hw), hw) for name, hw in (*((name, STRIP_HW) for name in PEERS), (PEERS[0], DEFAULT_HW))
    ]
    return Table(
        ("Model", "Input", "Convolutions", "All layers", "MB moved by convolutions", "MB moved by all", "GFLOP"),
        [(name, size(hw), *_costs(path, hw)) for name, path, hw in graphs],
        "Counted on the ONNX graphs at that input, in FP16, with constants folded and reshapes left out. A runtime"
        " fuses some layers into the convolutions, so its figures lie between each pair. GFLOP are the convolutions'.",
    )


def _costs(path: Path, hw: tuple[int, int]) -> tuple[object, ...]:
    import onnxslim

    model = onnx.load(path)
    for axis, side in zip(FREE_AXES, hw, strict=True):
        make_dim_param_fixed(model.graph, axis, side)
    graph = onnx.shape_inference.infer_shapes(onnxslim.slim(model), data_prop=True).graph
    shapes = {each.name: list(each.dims) for each in graph.initializer}
    for each in (*graph.value_info, *graph.input, *graph.output):
        shapes[each.name] = [side.dim_value for side in each.type.tensor_type.shape.dim]
    layers = [node for node in graph.node if node.op_type not in VIEWS]
    convolutions = [node for node in layers if node.op_type == "Conv"]
    assert all(prod(shapes[name]) for node in layers for name in node.output), f"{path} has shapes that are not known"

    def moved_mb(nodes: list[onnx.NodeProto]) -> str:
        names = (name for node in nodes for name in (*node.input, *node.output) if name)
        return f"{BYTES * sum(prod(shapes[name]) for name in names) / 1e6:.1f}"

    flop = sum(2 * prod(shapes[node.output[0]]) * prod(shapes[node.input[1]][1:]) for node in convolutions)
    return len(convolutions), len(layers), moved_mb(convolutions), moved_mb(layers), f"{flop / 1e9:.2f}"
