"""NVIDIA's TensorRT-RTX compiles without a GPU. It gets the graphs through the product's own builder."""

from dataclasses import replace

import msgspec
import pytest

from vehicle_det.core.errors import ModelError
from vehicle_det.infer.catalog import checkpoint_path, onnx_path, shipped_names
from vehicle_det.infer.detector import network_hw
from vehicle_det.infer.model_file import read_model
from vehicle_det.infer.tensorrt.builder import build
from vehicle_det.infer.tensorrt.library import Library

pytestmark = pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops in TensorRT-RTX")

LIBRARY = Library(pytest.importorskip("tensorrt_rtx"))
CAMERAS = {"KITTI": (375, 1242), "720p": (720, 1280), "1080p": (1080, 1920)}


def compiles(model, frame_hw, timings=b""):
    built = build(LIBRARY, model, network_hw(model.spec, frame_hw), timings)
    assert len(built.plan) > model.spec.parameters
    return built


def traced(half, fixed_hw=None, **head):
    """The graph of the shipped architecture with these changes to its head, and a file of it that claims FP16."""
    from vehicle_det.export.graph import TOP_ROWS, trace
    from vehicle_det.model.checkpoint import load_checkpoint
    from vehicle_det.model.network import Network

    shipped = read_model(onnx_path("fast", "fp16"))
    architecture = load_checkpoint(checkpoint_path("fast")).network.architecture
    architecture = msgspec.structs.replace(architecture, head=msgspec.structs.replace(architecture.head, **head))
    network = Network(architecture, len(shipped.spec.classes)).eval()
    graph = trace(network.half() if half else network, fixed_hw, TOP_ROWS // 2)
    spec = msgspec.structs.replace(shipped.spec, fixed_hw=fixed_hw)
    return graph.graph, replace(shipped, content=graph.SerializeToString(), spec=spec)


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("name", shipped_names())
def test_every_shipped_model_compiles_in_fp16(name, camera):
    model = read_model(onnx_path(name, "fp16"))
    assert model.spec.precision == "fp16"
    compiles(model, CAMERAS[camera])


@pytest.mark.parametrize("fixed_hw", [None, (224, 736)])
def test_the_full_odconv_compiles_with_its_computed_weights(fixed_hw):
    graph, model = traced(True, fixed_hw, odconv_kernel=3, odconv_kernels=4)
    constants = {tensor.name for tensor in graph.initializer}
    assert sum(node.op_type == "Conv" and node.input[1] not in constants for node in graph.node) == 3
    for frame_hw in CAMERAS.values():
        compiles(model, frame_hw)


def test_an_fp32_graph_compiles_only_under_its_own_name():
    model = traced(False)[1]
    with pytest.raises(ModelError, match="calls itself FP16"):
        compiles(model, CAMERAS["KITTI"])
    compiles(replace(model, spec=msgspec.structs.replace(model.spec, precision="fp32")), CAMERAS["KITTI"])


def test_the_calls_for_timings_take_what_they_gave():
    model = read_model(onnx_path("fast", "fp16"))
    compiles(model, CAMERAS["KITTI"], compiles(model, CAMERAS["KITTI"], b"not a timing cache").timings)


def test_the_parsers_own_reason_is_passed_on():
    model = read_model(onnx_path("fast", "fp16"))
    with pytest.raises(ModelError, match=r"could not parse .*Sigmoix"):
        compiles(replace(model, content=model.content.replace(b"Sigmoid", b"Sigmoix")), CAMERAS["KITTI"])
