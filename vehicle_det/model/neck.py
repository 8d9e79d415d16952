"""The necks: YOLOv5's top-down FPN and bottom-up PAN, and YOLOv3's FPN."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from vehicle_det.model.architecture import Activation, Neck
from vehicle_det.model.blocks import CROSS_STAGE, FiveConvs, Normed, Plain, conv
from vehicle_det.model.odconv import ODConv

BLOCKS: dict[str, Callable[[int, int, Activation], nn.Module]] = {"plain": Plain, "darknet": FiveConvs, **CROSS_STAGE}


class FpnPan(nn.Module):
    def __init__(self, in_chs: Sequence[int], neck: Neck, act: Activation) -> None:
        super().__init__()
        block, (fine, middle, coarse) = BLOCKS[neck.block], neck.channels
        self.up: nn.Module = nn.Upsample(scale_factor=2)
        self.lateral32 = conv(in_chs[2], middle, act)
        self.top_down16 = block(middle + in_chs[1], middle, act)
        self.lateral16 = conv(middle, fine, act)
        self.out8 = block(fine + in_chs[0], fine, act)
        self.down8 = _halve(fine, neck, act)
        self.out16 = block(2 * fine, middle, act)
        self.down16 = _halve(middle, neck, act)
        self.out32 = block(2 * middle, coarse, act)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        lateral32 = self.lateral32(maps[2])
        lateral16 = self.lateral16(self.top_down16(torch.cat([self.up(lateral32), maps[1]], 1)))
        out8 = self.out8(torch.cat([self.up(lateral16), maps[0]], 1))
        out16 = self.out16(torch.cat([self.down8(out8), lateral16], 1))
        return [out8, out16, self.out32(torch.cat([self.down16(out16), lateral32], 1))]


class Fpn(nn.Module):
    def __init__(self, in_chs: Sequence[int], neck: Neck, act: Activation) -> None:
        super().__init__()
        block, (fine, middle, coarse) = BLOCKS[neck.block], neck.channels
        self.up: nn.Module = nn.Upsample(scale_factor=2)
        self.out32 = block(in_chs[2], coarse, act)
        self.lateral32 = conv(coarse, middle, act)
        self.out16 = block(middle + in_chs[1], middle, act)
        self.lateral16 = conv(middle, fine, act)
        self.out8 = block(fine + in_chs[0], fine, act)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        out32 = self.out32(maps[2])
        out16 = self.out16(torch.cat([self.up(self.lateral32(out32)), maps[1]], 1))
        return [self.out8(torch.cat([self.up(self.lateral16(out16)), maps[0]], 1)), out16, out32]


def _halve(channels: int, neck: Neck, act: Activation) -> nn.Module:
    if neck.odconv_kernels:
        return Normed(ODConv(channels, channels, 3, 2, neck.odconv_kernels), channels, act)
    return conv(channels, channels, act, 3, 2)
