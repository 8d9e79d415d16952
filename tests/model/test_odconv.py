from itertools import product

import pytest
import torch
from torch.nn import functional

from vehicle_det.model.odconv import ODConv, make_static, set_temperature

FORMS = list(product([1, 3, 5], [1, 2], [1, 4]))


def layer_and_input(kernel, stride, kernels, batch):
    torch.manual_seed(0)
    layer = ODConv(4, 6, kernel, stride, kernels).double().eval()
    layer.temperature.fill_(0.3)
    return layer, torch.randn(batch, 4, 7, 8).double() + 2 * torch.randn(batch, 4, 1, 1)


def by_the_formula(layer, x):
    """One picture, one kernel and one weight at a time."""
    context, size = layer.trunk(x), layer.kernel

    def attention(head, squash, choices):
        return squash(head(context).flatten() / layer.temperature) if head else torch.ones(choices)

    channel, out = attention(layer.channel_logits, torch.sigmoid, 4), attention(layer.filter_logits, torch.sigmoid, 6)
    spatial = attention(layer.spatial_logits, torch.sigmoid, 1).view(size, size)
    shares = attention(layer.kernel_logits, lambda logits: logits.softmax(0), 1)
    weight = torch.zeros(6, 4, size, size).double()
    for n, o, c, i, j in product(range(layer.kernels), range(6), range(4), range(size), range(size)):
        weight[o, c, i, j] += shares[n] * out[o] * channel[c] * spatial[i, j] * layer.weight[n * 6 + o, c, i, j]
    return functional.conv2d(x, weight, stride=layer.stride, padding=size // 2)


@torch.no_grad()
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize(("kernel", "stride", "kernels"), FORMS)
def test_both_forms_equal_the_formula(kernel, stride, kernels, batch):
    layer, x = layer_and_input(kernel, stride, kernels, batch)
    expected = torch.cat([by_the_formula(layer, picture[None]) for picture in x])
    torch.testing.assert_close(layer(x), expected)
    make_static(layer)
    torch.testing.assert_close(layer(x), expected)


def test_every_attention_learns():
    layer, x = layer_and_input(3, 1, 4, 2)
    layer(x).square().sum().backward()
    assert all(each.grad.abs().sum() > 0 for each in layer.parameters())


@pytest.mark.parametrize(("annealed", "expected"), [(0, 30), (0.5, 15.5), (1, 1), (7, 1)])
def test_the_temperature_falls_and_is_saved(annealed, expected):
    layer = ODConv(4, 4)
    set_temperature(layer, annealed)
    assert layer.state_dict()["temperature"] == expected
