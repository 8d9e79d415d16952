"""The state that training changes, and one step of changing it."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from vehicle_det.model.blocks import InvertedResidual
from vehicle_det.model.head import AnchorHead, DarknetHead
from vehicle_det.model.network import Network
from vehicle_det.model.odconv import set_temperature
from vehicle_det.train.anchor_loss import anchor_loss
from vehicle_det.train.assigner import assign
from vehicle_det.train.batches import Batch
from vehicle_det.train.darknet_loss import darknet_loss
from vehicle_det.train.loss import detection_loss
from vehicle_det.train.machine import mixed_precision, unstride_depthwise
from vehicle_det.train.mimic import Adapters, open_teacher
from vehicle_det.train.optimiser import Optimiser, learning_rate
from vehicle_det.train.recipe import Recipe
from vehicle_det.train.replay import Recorder
from vehicle_det.train.team import Team

MAX_GRADIENT_NORM = 10.0


class Learner:
    def __init__(self, network: Network, recipe: Recipe, team: Team, graphs: bool = True) -> None:
        self._recipe, self._team, graphs = recipe, team, graphs and team.on_gpu
        self._teacher = open_teacher(recipe.mimic.teacher, team.device) if recipe.mimic else None
        self._adapters = Adapters(network.channels, self._teacher.channels) if self._teacher else nn.Identity()
        self._trained = nn.ModuleList([network, self._adapters]).to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        team.follow_leader(list(self._trained.state_dict().values()))  # only gradients are shared from here on
        self.network = network.train()
        self.average = deepcopy(network).eval().requires_grad_(False)
        self._first = deepcopy(self.average) if recipe.schedule.blend else None
        if not team.on_gpu:
            unstride_depthwise(network)
        if frozen := recipe.schedule.frozen_stages:
            nn.Sequential(network.backbone.stem, *network.backbone.stages[:frozen]).eval().requires_grad_(False)
        self._parameters = list(self._trained.parameters())
        self._optimiser = Optimiser(self._parameters, network, recipe.schedule, graphs)
        self._dtype = mixed_precision(team.device)
        self._scaler = torch.amp.GradScaler(team.device.type, enabled=self._dtype == torch.float16)
        self._buffers = list(network.buffers())
        self._pairs = _floats(self.average), _floats(network)
        # YOLOv3's loss gives every box to an anchor, so its batches cannot be padded.
        self._recorder = Recorder[Any]() if graphs and not isinstance(network.head, DarknetHead) else None

    def step(self, batch: Batch, step: int, progress: float) -> dict[str, float] | None:
        """Learn from a batch and return its losses. If they or the gradients are not finite, change nothing."""
        schedule, mimic = self._recipe.schedule, self._recipe.mimic
        set_temperature(self.network, progress / schedule.anneal if schedule.anneal else 1.0)
        if schedule.drop_path:  # seeded by the step, so that a resumed run skips the same blocks
            torch.manual_seed(self._recipe.seed + step * self._team.size + self._team.rank)
        phase = schedule.drop_path if progress < schedule.finish else 0.0, bool(mimic and progress < mimic.until)
        if self._recorder:
            losses, statistics = self._recorder.run(self._fill_gradients, batch.padded(), *phase)
        else:
            losses, statistics = self._fill_gradients(batch, *phase)
        self._team.average([each.grad for each in self._parameters if each.grad is not None])
        self._scaler.unscale_(self._optimiser.rule)
        gradient = nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM)
        # The step's only wait for a GPU. The scaler's own `step` would wait again, to learn the same.
        norm, *values = torch.stack([gradient, *losses.values()]).tolist()
        if finite := math.isfinite(norm):
            self._optimiser.advance(learning_rate(schedule, progress))
            # The average starts with a short memory, so that it soon forgets the first weights.
            get_ema_multi_avg_fn(min(schedule.ema_decay, step / (step + 20)))(*self._pairs, None)
        else:
            for buffer, before in zip(self._buffers, statistics, strict=True):
                buffer.copy_(before)
        self._scaler.update()
        return dict(zip(losses, values, strict=True)) if finite else None

    def _fill_gradients(
        self, batch: Sequence[Tensor], drop_path: float, imitating: bool
    ) -> tuple[dict[str, Tensor], list[Tensor]]:
        """Returns the losses, and the buffers as they were before."""
        for block in self.network.modules():
            if isinstance(block, InvertedResidual):
                block.drop_path = drop_path
        statistics = [buffer.clone() for buffer in self._buffers]
        losses = self._losses(Batch(*batch), imitating)
        self._trained.zero_grad(set_to_none=not self._team.on_gpu)  # recordings share the gradients' addresses
        self._scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        return {name: loss.detach() for name, loss in losses.items()}, statistics

    def _losses(self, batch: Batch, imitating: bool) -> dict[str, Tensor]:
        recipe, losses = self._recipe, {}
        with torch.autocast(self._team.device.type, self._dtype, enabled=self._dtype is not None):
            maps = self.network.maps(batch.bgr)
            predictions = self.network.detect(maps)
            if recipe.mimic and self._teacher and imitating:
                losses["mimic"] = recipe.mimic.weight * self._adapters(maps, self._teacher(batch.bgr))
        head = self.network.head
        if isinstance(head, DarknetHead):
            return losses | darknet_loss(predictions, batch, head.anchors, recipe.box)
        if isinstance(head, AnchorHead):
            return losses | anchor_loss(predictions, batch, head.anchors, recipe.anchor_loss, recipe.box)
        matches = assign(predictions, batch, recipe.assigner)
        return losses | detection_loss(predictions, batch, matches, recipe.loss, recipe.box)

    def result(self) -> Network:
        if self._first is None:
            return self.average
        blended = deepcopy(self.average)
        for ours, first in zip(_floats(blended), _floats(self._first), strict=True):
            ours.lerp_(first, self._recipe.schedule.blend)
        return blended

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            if state[name]:  # a scaler's is empty, unless the run began in FP16
                part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        networks = {"trained": self._trained, "average": self.average} | ({"first": self._first} if self._first else {})
        return networks | {"optimiser": self._optimiser, "scaler": self._scaler}


def _floats(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
