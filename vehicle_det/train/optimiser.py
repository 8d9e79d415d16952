"""From gradients to new weights."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from vehicle_det.model.network import Network
from vehicle_det.train.muon import Muon
from vehicle_det.train.recipe import Schedule
from vehicle_det.train.replay import Recorder

FINAL_RATE_SHARE = 0.01


class Optimiser:
    def __init__(self, parameters: Sequence[nn.Parameter], network: Network, schedule: Schedule, graphs: bool) -> None:
        self._device = parameters[0].device
        # The others change all weights with a few kernels, where Muon takes several for each.
        self._recorder = Recorder[None]() if graphs and schedule.optimiser == "muon" else None
        self.rule = _rule(_groups(parameters, network, schedule), schedule, bool(self._recorder))

    def advance(self, rate: float) -> None:
        if self._recorder:
            self._recorder.run(self._apply, [torch.full((), rate, device=self._device)])
        else:
            self._apply([rate])

    def _apply(self, rate: Sequence[Any]) -> None:
        for group in self.rule.param_groups:
            group["lr"] = rate[0] * group.get("share", 1.0)
        self.rule.step()

    def state_dict(self) -> dict[str, Any]:
        return self.rule.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A run may go on with another kind of device than it began on."""
        groups = [group | {"capturable": bool(self._recorder)} for group in state["param_groups"]]
        self.rule.load_state_dict(state | {"param_groups": groups})


def learning_rate(schedule: Schedule, progress: float) -> float:
    """A linear rise, then a linear or cosine fall."""
    rise = min(progress / schedule.warmup, 1.0) if schedule.warmup else 1.0
    fall = 1 - progress if schedule.decay == "linear" else (1 + math.cos(math.pi * progress)) / 2
    return schedule.rate * max(min(rise, fall), FINAL_RATE_SHARE)


def _groups(parameters: Sequence[nn.Parameter], network: Network, schedule: Schedule) -> list[dict[str, Any]]:
    """Only the hidden weight matrices decay. Muon leaves the outputs, gains and biases to AdamW."""
    outputs = set(network.head.outputs.parameters())
    backbone = set(network.backbone.parameters())
    alike = defaultdict(list)
    for each in parameters:
        alike[each.ndim > 1 and each not in outputs, schedule.backbone_rate if each in backbone else 1.0].append(each)
    return [
        {"params": params, "share": share, "weight_decay": schedule.weight_decay * hidden, "use_fallback": not hidden}
        for (hidden, share), params in alike.items()
    ]


def _rule(groups: list[dict[str, Any]], schedule: Schedule, capturable: bool) -> torch.optim.Optimizer:
    if schedule.optimiser == "adam":
        return torch.optim.Adam(groups, lr=schedule.rate, betas=(schedule.momentum, 0.999))
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(groups, lr=schedule.rate, momentum=schedule.momentum, nesterov=schedule.momentum > 0)
    return Muon(groups, lr=schedule.rate, momentum=schedule.momentum, capturable=capturable)
