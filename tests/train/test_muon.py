from copy import deepcopy
from functools import partial

import pytest
import torch
from timm.optim.muon import Muon as Reference
from timm.optim.muon import zeropower_via_newtonschulz

from vehicle_det.train import muon
from vehicle_det.train.muon import Muon

WIDE, TALL, DEPTHWISE, THIN, BIAS = (16, 8, 3, 3), (40, 12, 1, 1), (16, 1, 3, 3), (2, 16, 1, 1), (16,)
SHAPES = WIDE, WIDE, TALL, (12, 40), (12, 12), (4, 600), DEPTHWISE, THIN, BIAS, ()


@pytest.fixture
def fp32(monkeypatch):
    monkeypatch.setattr(muon, "mixed_precision", lambda _: None)
    exact = partial(zeropower_via_newtonschulz, dtype=torch.float32)
    monkeypatch.setattr("timm.optim.muon.zeropower_via_newtonschulz", exact)


def new_groups(device="cpu"):
    torch.manual_seed(0)
    weights = [torch.randn(shape, device=device) for shape in (*SHAPES, WIDE)]
    weights[0] = weights[0].to(memory_format=torch.channels_last)
    return [
        {"params": weights[:-1], "weight_decay": 0.1, "use_fallback": False},
        {"params": weights[-1:], "weight_decay": 0.0, "use_fallback": True},
    ]


def weights_of(rule):
    return [each for group in rule.param_groups for each in group["params"]]


def changes(rule, seeds, size=1.0):
    before = [each.clone() for each in weights_of(rule)]
    for seed in seeds:
        torch.manual_seed(seed)
        for each in weights_of(rule):
            each.grad = torch.empty_like(each).copy_(size * torch.randn(each.shape))
        rule.step()
    return [(each - old).cpu() for each, old in zip(weights_of(rule), before, strict=True)]


def assert_alike(ours, theirs, tolerance):
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() < tolerance * other.norm()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_steps_are_timms_to_the_precision_of_bf16(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    ours = Muon(new_groups(device), 0.01, 0.9, capturable=False)
    theirs = Reference(new_groups(device), 0.01, momentum=0.9, nesterov=True)
    assert_alike(changes(ours, range(4)), changes(theirs, range(4)), 0.1)


@pytest.mark.parametrize("size", [1, 1e-7])
def test_steps_are_timms_in_fp32(fp32, size):
    ours = Muon(new_groups(), 0.01, 0.9, capturable=False)
    theirs = Reference(new_groups(), 0.01, momentum=0.9, nesterov=True)
    assert_alike(changes(ours, range(4), size), changes(theirs, range(4), size), 1e-3)


def test_padding_changes_no_step(fp32, monkeypatch):
    tight = changes(Muon(new_groups(), 0.01, 0.9, capturable=False), range(3))
    monkeypatch.setitem(muon.GRAINS, "cpu", muon.GRAINS["cuda"])
    assert_alike(changes(Muon(new_groups(), 0.01, 0.9, capturable=False), range(3)), tight, 1e-3)


def test_a_run_that_was_saved_with_timms_rule_goes_on(fp32):
    theirs = Reference(new_groups(), 0.01, momentum=0.9, nesterov=True)
    changes(theirs, range(5))
    ours = Muon(deepcopy(theirs.param_groups), 0.01, 0.9, capturable=False)
    ours.load_state_dict(deepcopy(theirs.state_dict()))
    assert_alike(changes(ours, [5]), changes(theirs, [5]), 1e-3)


def test_a_weight_with_no_gradient_stays():
    rule = Muon(new_groups(), 0.01, 0.9, capturable=False)
    rule.step()
    assert all(map(torch.equal, weights_of(rule), (each for group in new_groups() for each in group["params"])))
