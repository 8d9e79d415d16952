"""ImageNet's weights in a backbone that is narrower, shallower or plainer than the network that learnt them.

Each layer takes the donor's most telling channels and is fitted to them by least squares, from what the layers before
it really produce. So it makes up for their errors, for a changed activation and for a missing squeeze-excite.
"""

import logging
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_det.core.errors import ConfigError
from vehicle_det.data.crops import Cropper
from vehicle_det.model.backbone import StagedBackbone
from vehicle_det.model.blocks import InvertedResidual, Normed, SqueezeExcite
from vehicle_det.model.network import normalise
from vehicle_det.train.pretrained import Pretrained

log = logging.getLogger(__name__)

CROPS, CROP_HW = 160, (192, 256)
MAX_ROWS = 60_000  # of one regression
RIDGE = 3e-3  # of each input's variance
ROW_NORM = 1.0  # batch norm hides a filter's length from the network, but the optimiser's steps are relative to it


@torch.no_grad()
def transplant(backbone: StagedBackbone, donor_name: str, cropper: Cropper) -> None:
    """Fit a backbone on the CPU, on the cropper's pictures."""
    # TensorFlow's padding would shift the donor's cells against ours at every stride.
    pretrained = Pretrained(donor_name, torch.device("cpu"), pad_type="")
    rng = np.random.default_rng(0)
    bgr = torch.from_numpy(np.stack([cropper.crop(CROP_HW, rng)[0] for _ in range(CROPS)]))
    donor, theirs, ours = pretrained.network, pretrained.normalise(bgr), normalise(bgr.float())
    stages = len(getattr(donor, "blocks", ()))
    if [type(next(stage.children())) for stage in backbone.stages] != [InvertedResidual] * stages:
        raise ConfigError(f"{donor_name} can fill only an EfficientNetV2 of {stages} stages")
    if not isinstance(backbone.stem, Normed) or backbone.stem.conv.stride != (2, 2):
        raise ConfigError(f"{donor_name} can fill only a backbone with a `conv` stem")
    backbone.eval()
    sums, theirs = _run(nn.Sequential(donor.conv_stem, donor.bn1), theirs)
    ours = _fit_hidden([backbone.stem], ours, sums, theirs)
    for index, (stage, donor_stage) in enumerate(zip(backbone.stages, donor.blocks, strict=True)):
        blocks = [block for block in stage.children() if isinstance(block, InvertedResidual)]
        if len(blocks) > len(donor_stage):
            raise ConfigError(f"stage {index + 1} has more blocks than the donor's {len(donor_stage)}")
        end = donor_stage(theirs)
        kept = _choose(end, end, _layers(blocks[0])[-1].norm.num_features)
        for block, donor_block in zip(blocks, donor_stage, strict=False):
            sums, theirs = _run(donor_block, theirs)
            _prepare_gate(block, donor_block)
            ours = _fit_block(block, ours, sums, (end if block is blocks[-1] else theirs)[:, kept])
        theirs = end
        log.debug("stage %d explains %.2f of the donor's", index + 1, _explained(ours, theirs))


def _run(block: nn.Module, x: Tensor) -> tuple[list[Tensor], Tensor]:
    """What each of a donor block's activations is given, and the block's output."""
    sums = []

    def note(norm: Any, inputs: tuple[Tensor]) -> None:
        sums.append(nn.BatchNorm2d.forward(norm, inputs[0]))  # timm's own includes the activation

    hooks = [each.register_forward_pre_hook(note) for each in block.modules() if isinstance(each, nn.BatchNorm2d)]
    y = block(x)
    for hook in hooks:
        hook.remove()
    return sums, y


def _layers(block: InvertedResidual) -> list[Any]:
    return [layer for layer in block.body if isinstance(layer, Normed)]


def _prepare_gate(block: InvertedResidual, donor_block: Any) -> None:
    """A squeeze-excite of the donor's shape is copied. Any other starts nearly flat."""
    for gate in (layer.gate for layer in block.body if isinstance(layer, SqueezeExcite)):
        ours, theirs = list(gate.parameters()), list(getattr(donor_block, "se", nn.Identity()).parameters())
        if [each.shape for each in ours] == [each.shape for each in theirs]:
            for mine, its in zip(ours, theirs, strict=True):
                mine.copy_(its)
        else:
            cast(nn.Conv2d, gate[-2]).weight.mul_(0.1)


def _fit_block(block: InvertedResidual, x: Tensor, sums: list[Tensor], goal: Tensor) -> Tensor:
    layers = _layers(block)
    if len(layers) != len(sums) or block(x[:1]).shape[2:] != goal.shape[2:]:
        raise ConfigError("the stages must have the donor's strides, and each the donor's kind of block")
    goal = goal - x if block.residual else goal
    if len(layers) == 1:
        _fit_hidden(layers, x, sums, goal)
        return block(x)
    _fit_hidden(layers[:-1], x, sums[:-1], goal)
    _fit_layer(layers[-1], block.body[:-1](x), goal)
    return block(x)


def _fit_hidden(layers: list[Any], x: Tensor, sums: list[Tensor], goal: Tensor) -> Tensor:
    """Layers that share their channels, which are chosen for what they say about `goal`."""
    kept = _choose(layers[-1].act(sums[-1].clone()), goal, layers[-1].norm.num_features)
    for layer, wanted in zip(layers, sums, strict=True):
        _fit_layer(layer, x, wanted[:, kept])
        x = layer(x)
    return x


def _fit_layer(layer: Any, x: Tensor, wanted: Tensor) -> None:
    conv, norm, step = layer.conv, layer.norm, _step(wanted)
    patches = functional.unfold(x, conv.kernel_size, padding=conv.padding, stride=conv.stride[0] * step)
    inputs, outputs = (
        each.flatten(2).transpose(0, 1).flatten(1).unflatten(0, (conv.groups, -1))
        for each in (patches, wanted[..., ::step, ::step])
    )
    weight = _regress(inputs, outputs)
    fitted = (weight @ inputs).flatten(0, 1)
    length = weight.flatten(0, 1).norm(dim=1).clamp(min=1e-6) / ROW_NORM
    conv.weight.copy_((weight.flatten(0, 1) / length[:, None]).view(conv.weight.shape))
    norm.running_mean.copy_(fitted.mean(1) / length)
    norm.running_var.copy_(fitted.var(1) / length**2)
    norm.weight.copy_(length * (norm.running_var + norm.eps).sqrt())
    norm.bias.copy_(outputs.flatten(0, 1).mean(1))


def _regress(inputs: Tensor, outputs: Tensor) -> Tensor:
    """(..., features, rows) each. Returns (..., outputs, inputs)."""
    inputs = inputs - inputs.mean(-1, keepdim=True)
    gram = (inputs @ inputs.mT).double()
    variances = gram.diagonal(dim1=-2, dim2=-1)
    variances += RIDGE * (variances + 0.1 * variances.mean(-1, keepdim=True)) + 1e-6
    return torch.linalg.solve(gram, (inputs @ outputs.mT).double()).mT.float()


def _choose(offered: Tensor, goal: Tensor, count: int) -> Tensor:
    """Channels of `offered`, each explaining the most of what those before it leave of `goal`."""
    if count > offered.shape[1]:
        raise ConfigError(f"a layer has {count} channels where the donor has {offered.shape[1]}")
    if count == offered.shape[1]:
        return torch.arange(count)
    offered, goal = _rows(offered), _rows(goal)
    gram, cross = (offered @ offered.T).double(), (offered @ goal.T).double()
    floor, free = RIDGE * gram.diagonal().mean(), torch.ones(len(gram), dtype=torch.bool)
    for _ in range(count):
        best = (cross.square().sum(1) / (gram.diagonal() + floor)).where(free, -1).argmax()
        free[best] = False
        along = gram[best] / (gram[best, best] + floor)
        cross, gram = cross - along.outer(cross[best]), gram - along.outer(gram[best])
    return (~free).nonzero()[:, 0]


def _explained(ours: Tensor, theirs: Tensor) -> float:
    ours, theirs = _rows(ours), _rows(theirs)
    return 1 - float((theirs - _regress(ours, theirs) @ ours).var() / theirs.var())


def _rows(maps: Tensor) -> Tensor:
    """(channels, cells), thinned and centred."""
    step = _step(maps)
    rows = maps[..., ::step, ::step].transpose(0, 1).flatten(1)
    return rows - rows.mean(1, keepdim=True)


def _step(maps: Tensor) -> int:
    return int((maps[:, 0].numel() / MAX_ROWS) ** 0.5) + 1
