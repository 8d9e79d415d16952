"""EfficientNetV2, with its stages given as data."""

from torch import Tensor, nn

from vehicle_det.core.errors import ConfigError
from vehicle_det.model.architecture import Activation, Backbone
from vehicle_det.model.blocks import SPPF, InvertedResidual, PatchStem, conv

STRIDES = (8, 16, 32)


class EfficientNetV2(nn.Module):
    """Returns the last feature map at each of `STRIDES`; `channels` gives their widths."""

    def __init__(self, backbone: Backbone, act: Activation) -> None:
        super().__init__()
        width, patch = backbone.stem_channels, backbone.stem == "patch"
        self.stem = PatchStem(width, act) if patch else conv(3, width, act, 3, 2)
        self.stages = nn.ModuleList()
        stride, last_at = 4 if patch else 2, {}
        for index, stage in enumerate(backbone.stages):
            first = InvertedResidual(width, stage, stage.stride, act)
            width, stride = stage.channels, stride * stage.stride
            rest = (InvertedResidual(width, stage, 1, act) for _ in range(stage.repeats - 1))
            self.stages.append(nn.Sequential(first, *rest))
            last_at[stride] = index
        if stride != STRIDES[-1]:
            raise ConfigError(f"the backbone must end at stride {STRIDES[-1]}, not {stride}")
        self._taps = [last_at[stride] for stride in STRIDES]
        self.channels = [backbone.stages[index].channels for index in self._taps]
        if backbone.sppf_channels:
            self.stages[-1].add_module("sppf", SPPF(width, backbone.sppf_channels, act))
            self.channels[-1] = backbone.sppf_channels

    def forward(self, x: Tensor) -> list[Tensor]:
        x, maps = self.stem(x), []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return [maps[index] for index in self._taps]
