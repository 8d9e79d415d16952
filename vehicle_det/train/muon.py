"""Muon (Jordan et al., 2024), on stacks of matrices.

timm's takes each matrix alone and always in BF16, which costs a GPU many kernels and an older CPU seconds a step.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from timm.optim.muon import zeropower_via_newtonschulz
from timm.optim.nadamw import nadamw
from torch import Tensor

from vehicle_det.train.machine import mixed_precision

# One for each Newton-Schulz step, as tuned for modded-nanogpt
POLYNOMIALS = [
    (4.0848, -6.8946, 2.9270),
    (3.9505, -6.3029, 2.6377),
    (3.7418, -5.5913, 2.3037),
    (2.8769, -3.1427, 1.2046),
    (2.8366, -3.0525, 1.2012),
]
ADAM_RMS = 0.2  # of a typical update, so that one rate serves both rules (Liu et al., "Muon is Scalable", 2025)
NADAMW: dict[str, Any] = {"beta1": 0.9, "beta2": 0.95, "eps": 1e-7, "caution": False, "maximize": False, "max_lr": None}
MIN_SIDE, MAX_ASPECT = 4, 128  # they choose each weight's rule, so saved runs depend on them
GRAINS = {"cpu": (1, 1), "cuda": (128, 512)}  # sides are padded to these, since each stack costs a GPU its own kernels


class Muon(torch.optim.Optimizer):
    """What is no matrix, or is in a group with `use_fallback`, takes NAdamW's rule. A rate may be a tensor."""

    def __init__(self, groups: list[dict[str, Any]], lr: float, momentum: float, capturable: bool) -> None:
        super().__init__(groups, {"lr": lr, "momentum": momentum, "capturable": capturable})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            rules = defaultdict(list)
            for each in group["params"]:
                if each.grad is not None:
                    orthogonal = _is_matrix(each) and not group.get("use_fallback")
                    rules[self._muon if orthogonal else self._nadamw].append(each)
            for rule, weights in rules.items():
                rule(weights, [each.grad for each in weights], group)

    def _muon(self, weights: list[Tensor], gradients: list[Tensor], group: dict[str, Any]) -> None:
        momenta = self._kept(weights, "momentum_buffer")
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        stacks = defaultdict(list)
        for weight, update in zip(weights, torch._foreach_lerp(gradients, momenta, group["momentum"]), strict=True):
            sides = zip(_sides(weight), GRAINS[weight.device.type], strict=True)
            stacks[tuple(math.ceil(side / grain) * grain for side, grain in sides)].append((weight, update))
        for shape, pairs in stacks.items():
            changes = _orthogonalised([update for _, update in pairs], shape) * group["lr"]
            for (weight, _), change in zip(pairs, changes, strict=True):
                weight.sub_(_corner(change, weight), alpha=ADAM_RMS * _sides(weight)[1] ** 0.5)

    def _nadamw(self, weights: list[Tensor], gradients: list[Tensor], group: dict[str, Any]) -> None:
        for each in weights:
            if "step" not in self.state[each]:
                self.state[each]["step"] = torch.zeros((), device=each.device if group["capturable"] else "cpu")
        means, squares, steps = (self._kept(weights, name) for name in ("exp_avg", "exp_avg_sq", "step"))
        settings = NADAMW | {name: group[name] for name in ("lr", "weight_decay", "capturable")}
        nadamw(weights, gradients, means, squares, steps, **settings)

    def _kept(self, weights: Sequence[Tensor], name: str) -> list[Tensor]:
        for each in weights:
            if name not in self.state[each]:
                self.state[each][name] = torch.zeros_like(each)
        return [self.state[each][name] for each in weights]


def _is_matrix(weight: Tensor) -> bool:
    if weight.ndim < 2 or weight.shape[1] == 1:  # the latter is depthwise
        return False
    short, long = _sides(weight)
    return short >= MIN_SIDE and long <= MAX_ASPECT * short


def _sides(weight: Tensor) -> list[int]:
    return sorted([len(weight), weight.numel() // len(weight)])


def _corner(wide: Tensor, like: Tensor) -> Tensor:
    """The part of a padded matrix that holds `like`, as a view of its shape."""
    rows, columns = len(like), like.numel() // len(like)
    return (wide if rows <= columns else wide.T)[:rows, :columns].unflatten(1, like.shape[1:])


def _orthogonalised(updates: Sequence[Tensor], shape: tuple[int, ...]) -> Tensor:
    """Rows and columns of zeros change nothing in the result."""
    dtype = torch.bfloat16 if mixed_precision(updates[0].device) == torch.bfloat16 else torch.float32
    stack = updates[0].new_zeros((len(updates), *shape), dtype=dtype)
    for wide, update in zip(stack, updates, strict=True):
        _corner(wide, update).copy_(update)
    return zeropower_via_newtonschulz(stack, len(POLYNOMIALS), POLYNOMIALS, dtype=dtype).float()
