import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from vehicle_det.core.errors import ModelError
from vehicle_det.infer.catalog import checkpoint_path, shipped_names
from vehicle_det.model.blocks import PatchStem
from vehicle_det.model.checkpoint import load_checkpoint, save_checkpoint
from vehicle_det.model.network import Network
from vehicle_det.train.recipe import load_recipe


@pytest.mark.parametrize(("name", "per_cell"), [("fast", 1), ("yolov5s-effv2-od", 3)])
def test_heads_are_at_strides_8_16_and_32(name, per_cell):
    predictions = Network(load_recipe(name).architecture, 3).eval()(torch.zeros(1, 64, 96, 3, dtype=torch.uint8))
    strides, counts = predictions.strides.unique(return_counts=True)
    assert (strides.tolist(), (counts / per_cell).tolist()) == ([8, 16, 32], [96, 24, 6])
    assert predictions.centres[per_cell].tolist() == [12, 4]
    assert predictions.scores().shape == (1, 126 * per_cell, 3)


def test_the_patch_stem_is_an_ordinary_convolution():
    stem, x = PatchStem(5, "relu").eval(), torch.randn(2, 3, 16, 24)
    weight = stem.body.conv.weight.unflatten(1, (4, 3)).permute(0, 2, 3, 4, 1).flatten(3)
    plain = functional.conv2d(functional.pad(x, (0, 4, 0, 2)), weight, stride=4)
    torch.testing.assert_close(stem(x), stem.body.norm(plain).relu())


@pytest.mark.parametrize("name", shipped_names())
def test_a_checkpoint_comes_back_whole(name, tmp_path):
    shipped = load_checkpoint(checkpoint_path(name))
    save_checkpoint(shipped, tmp_path / "copy.safetensors")
    copy = load_checkpoint(tmp_path / "copy.safetensors")
    assert (copy.spec, copy.network.architecture) == (shipped.spec, load_recipe(name).architecture)
    torch.testing.assert_close(copy.network.state_dict(), shipped.network.state_dict(), rtol=0, atol=0)


def test_cut_and_foreign_checkpoints_are_named(tmp_path):
    (tmp_path / "cut").write_bytes(checkpoint_path("fast").read_bytes()[:-100])
    save_file({"weight": torch.zeros(1)}, tmp_path / "foreign")
    for name, cause in ("cut", "cut short"), ("foreign", "not a vehicle-det model"):
        with pytest.raises(ModelError, match=cause):
            load_checkpoint(tmp_path / name)
