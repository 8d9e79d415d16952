"""Blocks of EfficientNetV2 (Tan and Le, 2021), MobileNetV3 (Howard et al., 2019), YOLOv3 and YOLOv5."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from vehicle_det.model.architecture import Activation, Stage

ACTIVATIONS: dict[Activation, Callable[..., nn.Module]] = {
    "relu": nn.ReLU,
    "silu": nn.SiLU,
    "leaky": partial(nn.LeakyReLU, 0.1),
    "hardswish": nn.Hardswish,
}


class Normed(nn.Sequential):
    """Any convolution, then batch norm and an optional activation."""

    def __init__(self, conv: nn.Module, channels: int, act: Activation | None) -> None:
        super().__init__()
        self.conv = conv
        self.norm = nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)
        if act:
            self.act = ACTIVATIONS[act](inplace=True)


def conv(
    in_chs: int, out_chs: int, act: Activation | None, kernel: int = 1, stride: int = 1, groups: int = 1
) -> Normed:
    return Normed(nn.Conv2d(in_chs, out_chs, kernel, stride, kernel // 2, groups=groups, bias=False), out_chs, act)


def fold_norms(network: nn.Module) -> None:
    """Merge each batch norm into the ordinary convolution before it. The network must be in evaluation mode."""
    for layer in network.modules():
        if isinstance(layer, Normed) and isinstance(layer.conv, nn.Conv2d):
            layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()  # type: ignore[assignment]


def regroup(x: Tensor, channels: int) -> Tensor:
    """Cut each row, with its channels interleaved, into cells of this many channels."""
    return x.permute(0, 2, 3, 1).reshape(x.shape[0], x.shape[2], -1, channels).permute(0, 3, 1, 2)


class PatchStem(nn.Module):
    """A 6x8 convolution at stride 4, with each four pixels of a row taken as twelve channels.

    Integer kernels need channels in fours, and on interleaved pixels the regrouping moves no data.
    """

    def __init__(self, out_chs: int, act: Activation) -> None:
        super().__init__()
        self.body = Normed(nn.Conv2d(12, out_chs, (6, 2), (4, 1), bias=False), out_chs, act)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(nn.functional.pad(regroup(x, 12), (0, 1, 0, 2)))


def focus(out_chs: int, act: Activation) -> Normed:
    """YOLOv5's Focus stacks each 2x2 of pixels as channels for a 3x3 convolution, which is this one convolution."""
    return Normed(nn.Conv2d(3, out_chs, 6, 2, 2, bias=False), out_chs, act)


class SqueezeExcite(nn.Module):
    """`hard` is MobileNetV3's form."""

    def __init__(self, channels: int, squeezed: int, act: Activation, hard: bool = False) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(channels, squeezed, 1),
            ACTIVATIONS["relu" if hard else act](),
            nn.Conv2d(squeezed, channels, 1),
            nn.Hardsigmoid() if hard else nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x)


class InvertedResidual(nn.Module):
    """MBConv; Fused-MBConv, which expands with one dense convolution; or MobileNetV3's form of MBConv."""

    def __init__(self, in_chs: int, stage: Stage, stride: int, act: Activation) -> None:
        super().__init__()
        hidden, mobile = round(in_chs * stage.expand), stage.block == "mobile"
        self.residual = stride == 1 and in_chs == stage.channels
        self.drop_path = 0.0  # in training, the chance for each picture that a residual block is skipped
        if stage.block == "fused" and stage.expand == 1:
            self.body = nn.Sequential(conv(in_chs, stage.channels, act, stage.kernel, stride))
            return
        layers: list[nn.Module]
        if stage.block == "fused":
            layers = [conv(in_chs, hidden, act, stage.kernel, stride)]
        else:
            layers = [] if mobile and hidden == in_chs else [conv(in_chs, hidden, act)]
            layers.append(conv(hidden, hidden, act, stage.kernel, stride, groups=hidden))
        if stage.squeeze:
            layers.append(SqueezeExcite(hidden, round(in_chs * stage.squeeze), act, hard=mobile))
        self.body = nn.Sequential(*layers, conv(hidden, stage.channels, None))

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        if self.residual and self.training and self.drop_path:  # Huang et al., "Stochastic Depth", ECCV 2016
            y = y * nn.functional.dropout(y.new_ones(len(y), 1, 1, 1), self.drop_path)
        return x + y if self.residual else y


class SPPF(nn.Module):
    """YOLOv5's pooling pyramid: three 5x5 pools in a row give what SPP's pools of 5, 9 and 13 do."""

    def __init__(self, in_chs: int, out_chs: int, act: Activation) -> None:
        super().__init__()
        self.narrow = conv(in_chs, in_chs // 2, act)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.merge = conv(in_chs // 2 * 4, out_chs, act)

    def forward(self, x: Tensor) -> Tensor:
        pyramid = [self.narrow(x)]
        for _ in range(3):
            pyramid.append(self.pool(pyramid[-1]))
        return self.merge(torch.cat(pyramid, 1))


class Plain(nn.Sequential):
    """A 1x1 and a 3x3 convolution: C3's job in two layers instead of five and a concatenation."""

    def __init__(self, in_chs: int, out_chs: int, act: Activation) -> None:
        super().__init__(conv(in_chs, out_chs, act), conv(out_chs, out_chs, act, 3))


class Bottleneck(nn.Sequential):
    def __init__(self, channels: int, hidden: int, act: Activation, shortcut: bool, first_kernel: int = 1) -> None:
        super().__init__(conv(channels, hidden, act, first_kernel), conv(hidden, channels, act, 3))
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x) if self.shortcut else super().forward(x)


class FiveConvs(nn.Sequential):
    """YOLOv3's neck block: three 1x1 convolutions with two wider 3x3 ones between them."""

    def __init__(self, in_chs: int, out_chs: int, act: Activation) -> None:
        super().__init__(conv(in_chs, out_chs, act))
        for _ in range(2):
            self.extend(nn.Sequential(conv(out_chs, 2 * out_chs, act, 3), conv(2 * out_chs, out_chs, act)))


class C3(nn.Module):
    """YOLOv5's cross-stage block. The defaults are its neck's."""

    def __init__(self, in_chs: int, out_chs: int, act: Activation, repeats: int = 1, shortcut: bool = False) -> None:
        super().__init__()
        half = out_chs // 2
        self.deep = nn.Sequential(
            conv(in_chs, half, act), *(Bottleneck(half, half, act, shortcut) for _ in range(repeats))
        )
        self.bypass = conv(in_chs, half, act)
        self.merge = conv(2 * half, out_chs, act)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.deep(x), self.bypass(x)], 1))


class C2f(nn.Module):
    """C3 with two 3x3 convolutions in each bottleneck, and every bottleneck's output merged (Cao, 2024)."""

    def __init__(self, in_chs: int, out_chs: int, act: Activation, repeats: int = 1, shortcut: bool = False) -> None:
        super().__init__()
        half = out_chs // 2
        # Two convolutions do the work of one and a split, which would copy the map.
        self.bypass, self.first = conv(in_chs, half, act), conv(in_chs, half, act)
        self.deep = nn.ModuleList(Bottleneck(half, half, act, shortcut, 3) for _ in range(repeats))
        self.merge = conv((2 + repeats) * half, out_chs, act)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.bypass(x), self.first(x)]
        for bottleneck in self.deep:
            parts.append(bottleneck(parts[-1]))
        return self.merge(torch.cat(parts, 1))


CROSS_STAGE = {"c3": C3, "c2f": C2f}
