"""Blocks of EfficientNetV2 (Tan and Le, 2021) and of YOLOv5."""

import torch
from torch import Tensor, nn

from vehicle_det.model.architecture import Activation, Stage

ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}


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


class PatchStem(nn.Module):
    """A 6x8 convolution at stride 4, with each four pixels of a row taken as twelve channels.

    Integer kernels need channels in fours, and on interleaved pixels the regrouping moves no data.
    """

    def __init__(self, out_chs: int, act: Activation) -> None:
        super().__init__()
        self.body = Normed(nn.Conv2d(12, out_chs, (6, 2), (4, 1), bias=False), out_chs, act)

    def forward(self, x: Tensor) -> Tensor:
        grouped = x.permute(0, 2, 3, 1).reshape(x.shape[0], x.shape[2], -1, 12).permute(0, 3, 1, 2)
        return self.body(nn.functional.pad(grouped, (0, 1, 0, 2)))


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int, act: Activation) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(channels, squeezed, 1),
            ACTIVATIONS[act](),
            nn.Conv2d(squeezed, channels, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x)


class InvertedResidual(nn.Module):
    """MBConv, or Fused-MBConv, which expands with one dense convolution."""

    def __init__(self, in_chs: int, stage: Stage, stride: int, act: Activation) -> None:
        super().__init__()
        hidden = round(in_chs * stage.expand)
        self.residual = stride == 1 and in_chs == stage.channels
        if stage.block == "fused" and stage.expand == 1:
            self.body = nn.Sequential(conv(in_chs, stage.channels, act, stage.kernel, stride))
            return
        layers: list[nn.Module]
        if stage.block == "fused":
            layers = [conv(in_chs, hidden, act, stage.kernel, stride)]
        else:
            layers = [conv(in_chs, hidden, act), conv(hidden, hidden, act, stage.kernel, stride, groups=hidden)]
        if stage.squeeze:
            layers.append(SqueezeExcite(hidden, round(in_chs * stage.squeeze), act))
        self.body = nn.Sequential(*layers, conv(hidden, stage.channels, None))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.residual else self.body(x)


class SPPF(nn.Module):
    """YOLOv5's pooling pyramid: three 5x5 pools in a row see 5, 9 and 13 cells."""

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


class C3(nn.Module):
    """YOLOv5's cross-stage block as its neck uses it: one bottleneck, no shortcut."""

    def __init__(self, in_chs: int, out_chs: int, act: Activation) -> None:
        super().__init__()
        half = out_chs // 2
        self.deep = nn.Sequential(conv(in_chs, half, act), Plain(half, half, act))
        self.bypass = conv(in_chs, half, act)
        self.merge = conv(2 * half, out_chs, act)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.deep(x), self.bypass(x)], 1))
