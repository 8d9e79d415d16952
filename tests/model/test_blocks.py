import msgspec
import pytest
import torch
from torch.nn import functional

from tests.train.drawn import TINY
from vehicle_det.model.backbone import StagedBackbone
from vehicle_det.model.blocks import SPPF, focus
from vehicle_det.model.head import MAX_LOG_SCALE
from vehicle_det.model.network import Network
from vehicle_det.train.recipe import extend, load_recipe

RECIPE = load_recipe(str(TINY))


def boxes_from(biases, **head):
    """The first cell's first box, where the output layers give these numbers."""
    network = Network(extend(RECIPE, {"architecture": {"head": head}}).architecture, 3).eval().requires_grad_(False)
    network.head.outputs[0].weight.zero_()
    network.head.outputs[0].bias[: len(biases)] = biases
    return network(torch.zeros(1, 64, 64, 3, dtype=torch.uint8)).xyxy[0, 0]


def test_focus_equals_stacked_pixels_and_a_3x3_convolution():
    layer, x = focus(5, "silu").conv, torch.randn(1, 3, 12, 16)
    stacked = functional.conv2d(
        functional.pixel_unshuffle(x, 2), functional.pixel_unshuffle(layer.weight, 2), padding=1
    )
    torch.testing.assert_close(layer(x), stacked)


def test_the_pooling_pyramid_equals_spp():
    block, x = SPPF(4, 4, "silu").eval(), torch.randn(1, 4, 20, 20)
    pools = [functional.max_pool2d(block.narrow(x), side, 1, side // 2) for side in (1, 5, 9, 13)]
    torch.testing.assert_close(block(x), block.merge(torch.cat(pools, 1)))


def test_half_of_the_shallow_map_is_pooled_into_each_output():
    backbone = StagedBackbone(msgspec.structs.replace(RECIPE.architecture.backbone, shallow=True), "relu").eval()
    x = torch.randn(1, 3, 64, 96)
    assert [each.shape[1] for each in backbone(x)] == backbone.channels == [24, 32, 40]
    for output, side in zip(backbone(x), (2, 4, 8), strict=True):
        torch.testing.assert_close(output[:, -8:], functional.max_pool2d(backbone.stem(x)[:, :8], side))


def test_a_distance_is_the_mean_of_its_bins():
    chances = torch.tensor([[1.0, 0, 0], [0, 1, 0], [0, 0.5, 0.5], [0, 0, 1]])
    assert boxes_from((chances + 1e-9).log().flatten(), bins=3).tolist() == pytest.approx([4, -4, 16, 20], abs=1e-4)


@pytest.mark.parametrize("power", [-2.0, 0.0, 1.5, 1e4])
def test_yolov3s_sizes_are_exponentials_and_finite(power):
    xyxy = boxes_from(torch.tensor([20, -20, power, power]), kind="darknet")
    expected = torch.tensor([16, 32]) * torch.tensor(min(power, MAX_LOG_SCALE)).exp()
    torch.testing.assert_close(xyxy[2:] - xyxy[:2], expected, rtol=1e-4, atol=0)
    assert ((xyxy[:2] + xyxy[2:]) / 2).tolist() == pytest.approx([8, 0], abs=1e-3)
