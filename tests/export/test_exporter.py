from copy import deepcopy

import msgspec
import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import load_file

from tests.train.drawn import TINY
from vehicle_det import Detector
from vehicle_det.core.errors import ModelError
from vehicle_det.core.spec import ModelSpec
from vehicle_det.export import exporter
from vehicle_det.export.graph import suit_integers
from vehicle_det.export.jetpack import jetpack_problems
from vehicle_det.export.pictures import drawn_pictures
from vehicle_det.infer.catalog import checkpoint_path, onnx_path
from vehicle_det.model.architecture import Head, Neck
from vehicle_det.model.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from vehicle_det.model.network import Network
from vehicle_det.train.recipe import load_recipe


@pytest.fixture(scope="module")
def full_odconv():
    """The paper's kind of network, small: anchors, C3, and ODConv with all four attentions."""
    neck = Neck((16, 24, 32), "c3", odconv_kernels=2)
    design = msgspec.structs.replace(load_recipe(str(TINY)).architecture, neck=neck, head=Head("anchor"))
    torch.manual_seed(0)
    network = Network(design, 3)
    for output in network.head.outputs:
        torch.nn.init.normal_(output.weight, std=0.2)
    with torch.no_grad():
        for _ in range(100):
            network(torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8))
    return Checkpoint(ModelSpec(name="od", classes=("a", "b", "c"), long_side=192, parameters=1), network.eval())


def computed_convolutions(path):
    graph = onnx.load(path).graph
    constants = {tensor.name for tensor in graph.initializer}
    return sum(node.op_type == "Conv" and node.input[1] not in constants for node in graph.node)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(("computed", "count"), [(False, 0), (True, 2)])
def test_both_forms_of_odconv_agree_with_the_checkpoint(full_odconv, tmp_path, precision, computed, count):
    gap = exporter.export(full_odconv, precision, None, drawn_pictures(1), tmp_path / "m.onnx", computed)
    assert gap < {"fp32": 1e-4, "fp16": 0.01}[precision]
    assert computed_convolutions(tmp_path / "m.onnx") == count


@pytest.mark.parametrize("fixed_hw", [None, (128, 192)])
@pytest.mark.parametrize("kind", ["the paper's", "ours"])
def test_every_convolution_is_quantised(full_odconv, tmp_path, kind, fixed_hw):
    checkpoint = load_checkpoint(checkpoint_path("fast")) if kind == "ours" else full_odconv
    exporter.export(checkpoint, "int8", fixed_hw, drawn_pictures(2), path := tmp_path / "m.onnx")
    nodes = onnx.load(path).graph.node
    makers = {output: node.op_type for node in nodes for output in node.output}
    assert {makers.get(node.input[1]) for node in nodes if node.op_type == "Conv"} == {"DequantizeLinear"}
    assert len(Detector(path, threads=1, min_score=0.001)(drawn_pictures(1)[0]))


def test_a_graph_that_disagrees_leaves_no_file(full_odconv, tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, "make_static", lambda network: network.head.anchors.mul_(1.5))
    with pytest.raises(ModelError, match="disagrees"):
        exporter.export(full_odconv, "fp32", None, drawn_pictures(1), tmp_path / "m.onnx")
    assert not any(tmp_path.iterdir())


@torch.no_grad()
def test_cells_that_tie_may_be_left_out_but_better_ones_may_not(full_odconv, tmp_path, monkeypatch):
    young = Checkpoint(full_odconv.spec, deepcopy(full_odconv.network))
    for output in young.network.head.outputs:
        output.weight *= 1e-4  # below what FP16 can add to the bias
    assert exporter.export(young, "fp16", None, drawn_pictures(1), tmp_path / "m.onnx") < 1e-3

    young.network.head.outputs[2].bias[4] = 0
    monkeypatch.setattr(exporter, "make_static", lambda network: network.head.outputs[2].bias[4].fill_(-9))
    with pytest.raises(ModelError, match="disagrees"):
        exporter.export(young, "fp16", None, drawn_pictures(1), tmp_path / "m.onnx")


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_fixed_size_export_describes_itself_and_takes_any_frame(cli, tmp_path, precision):
    out = tmp_path / "m.onnx"
    assert cli("export", "fast", "--precision", precision, "--size", "736x288", "--out", out)[0] == 0
    detector, bgr = Detector(out), drawn_pictures(1)[0]
    assert (detector.spec.precision, detector.input_hw((1080, 1920))) == (precision, (288, 736))
    assert [side.dim_value for side in onnx.load(out).graph.input[0].type.tensor_type.shape.dim] == [1, 288, 736, 3]
    assert np.abs(detector(bgr).xyxy - Detector()(bgr).xyxy[0]).max(axis=1).min() < 4


def test_refusals_name_their_cause(cli, tmp_path):
    (kept := tmp_path / "kept.onnx").write_text("mine")
    (run_model := tmp_path / "model.safetensors").write_text("mine")
    new = "--out", tmp_path / "new.onnx"
    for arguments, cause in [
        (("fast", "--precision", "fp16", "--out", kept), "exists"),
        (("fast", "--precision", "fp16", "--size", "1280x720", *new), "1280x704"),
        (("fast", "--precision", "fp16", "--size", "big", *new), "WIDTHxHEIGHT"),
        (("quick", "--precision", "fp16", *new), "neither a file nor one of"),
        ((kept, "--precision", "fp16", *new), "is an exported file"),
        ((run_model, "--precision", "fp16", *new), "not a vehicle-det checkpoint"),
        ((tmp_path, "--precision", "fp16", "--out", run_model, "--overwrite"), "is already"),
        ((checkpoint_path("fast"), "--precision", "int8", *new), "pass --data"),
    ]:
        status, _, errors = cli("export", *arguments)
        assert (status, cause in errors, errors.count("\n")) == (1, True, 1), errors
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


def test_the_shipped_fp16_graph_is_half_inside_and_fit_for_jetpack():
    model = onnx.load(onnx_path("fast", "fp16"))
    assert jetpack_problems(model) == []
    assert {tensor.data_type for tensor in model.graph.initializer if len(tensor.dims) == 4} == {
        onnx.TensorProto.FLOAT16
    }
    assert model.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT


@pytest.mark.parametrize(
    ("opset", "body", "cause"),
    [
        (18, "y = Relu(f)", "opset 18"),
        (17, "y = NonZero(f)", "outside the supported set"),
        (17, "y = Transpose(x)", "uint8 must be cast"),
        (17, "y = Conv(f, f)", "kernel_shape"),
        (17, 'y = Resize<mode="cubic">(f, , f)', "nearest and linear"),
        (17, "y = Slice(f, k, k, f)", "axes"),
        (17, "y, i = TopK(f, k)", "at most 3840"),
    ],
)
def test_the_jetpack_check_refuses(opset, body, cause):
    header = f'<ir_version: 8, opset_import: ["": {opset}]> g (uint8[1] x, float[1] f) => (float[1] y)'
    (problem,) = jetpack_problems(onnx.parser.parse_model(f"{header} <int64[1] k = {{3841}}> {{ {body} }}"))
    assert cause in problem


@torch.no_grad()
def test_the_layers_swapped_in_for_integers_compute_the_same():
    network = Network(load_recipe("accurate").architecture, 3).eval()
    torch.nn.init.normal_(network.backbone.stem.norm.bias)
    x = torch.randn(1, 3, 32, 64)
    expected = network.backbone.stem(x), network.neck.up(x)
    suit_integers(network)
    torch.testing.assert_close((network.backbone.stem(x), network.neck.up(x)), expected)


def test_a_checkpoint_borrows_its_large_weights_from_its_graph(full_odconv, tmp_path):
    exporter.export(full_odconv, "fp16", None, drawn_pictures(1), graph := tmp_path / "m.onnx")
    save_checkpoint(full_odconv, slim := tmp_path / "slim", graph)
    assert load_file(slim)["neck.down16.conv.weight"].shape == (48, 1, 1, 1)
    assert load_file(slim)["neck.out32.merge.conv.weight"].shape == (32, 1, 1, 1)
    restored = load_checkpoint(slim).network.state_dict()
    torch.testing.assert_close(restored, full_odconv.network.state_dict(), rtol=2e-3, atol=1e-5)
    graph.unlink()
    with pytest.raises(ModelError, match=r"keeps most of its weights in m\.onnx"):
        load_checkpoint(slim)


def test_sharing_a_concatenations_scale_keeps_each_bias_on_its_inputs_scale(full_odconv, tmp_path, monkeypatch):
    """ONNX Runtime's integer kernels assume that scale, whatever the file says. C3 reads a concatenation twice."""

    def biases_and_inputs(path):
        graph = onnx.load(path).graph
        values = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        makers = {node.output[0]: node.input for node in graph.node}
        biases, scales = [], []
        for node in (node for node in graph.node if node.op_type == "Conv" and "/neck/out" in node.name):
            x, weight, bias = (makers[name] for name in node.input)
            assert values[bias[1]] == pytest.approx(values[x[1]] * values[weight[1]], rel=1e-5)
            biases.append(values[bias[0]] * values[bias[1]])
            scales.append(values[x[1]].item())
        return np.concatenate(biases), scales

    lopsided = deepcopy(full_odconv)  # so that neither input's range holds the other's
    lopsided.network.neck.lateral16.norm.weight.data *= 50
    for name, kept in ("all", 0), ("none", 2):
        monkeypatch.setattr("vehicle_det.export.quantise.MIN_RANGE_KEPT", kept)
        monkeypatch.setitem(exporter.TOLERANCE, "int8", 1)
        exporter.export(lopsided, "int8", None, drawn_pictures(2), tmp_path / name)
    (shared, shared_scales), (own, own_scales) = (biases_and_inputs(tmp_path / name) for name in ("all", "none"))
    assert shared_scales != own_scales and shared == pytest.approx(own, abs=1e-3)
