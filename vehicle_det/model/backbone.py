"""The backbone, with its stages given as data."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vehicle_det.core.errors import ConfigError
from vehicle_det.model.architecture import Activation, Backbone, Stage
from vehicle_det.model.blocks import CROSS_STAGE, SPPF, Bottleneck, InvertedResidual, PatchStem, conv, focus

STRIDES = (8, 16, 32)
SHALLOW_STRIDE = 4
STEMS: dict[str, tuple[int, Callable[[int, Activation], nn.Module]]] = {  # with their strides
    "darknet": (1, lambda channels, act: conv(3, channels, act, 3)),
    "conv": (2, lambda channels, act: conv(3, channels, act, 3, 2)),
    "focus": (2, focus),
    "patch": (4, PatchStem),
}


class StagedBackbone(nn.Module):
    """Returns the last feature map at each of `STRIDES`; `channels` gives their widths.

    Its stages make it an EfficientNetV2, a MobileNetV3, or the DarkNet of YOLOv3 or of YOLOv5.
    """

    def __init__(self, backbone: Backbone, act: Activation) -> None:
        super().__init__()
        act, widths = backbone.activation or act, [backbone.stem_channels]
        stride, stem = STEMS[backbone.stem]
        self.stem = stem(widths[0], act)
        self.stages = nn.ModuleList()
        self._last_at = {stride: 0}
        for index, stage in enumerate(backbone.stages, 1):
            self.stages.append(nn.Sequential(*_blocks(widths[-1], stage, backbone.csp, stage.activation or act)))
            widths.append(stage.channels)
            stride *= stage.stride
            self._last_at[stride] = index
        if stride != STRIDES[-1]:
            raise ConfigError(f"the backbone must end at stride {STRIDES[-1]}, not {stride}")
        if backbone.sppf_channels:
            self.stages[-1].add_module("sppf", SPPF(widths[-1], backbone.sppf_channels, act))
            widths[-1] = backbone.sppf_channels
        self._shallow_chs = widths[self._last_at[SHALLOW_STRIDE]] // 2 if backbone.shallow else 0
        self.channels = [widths[self._last_at[stride]] + self._shallow_chs for stride in STRIDES]

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        outputs = [maps[self._last_at[stride]] for stride in STRIDES]
        if self._shallow_chs:  # Xing et al., 2021
            shallow = maps[self._last_at[SHALLOW_STRIDE]][:, : self._shallow_chs]
            for level, output in enumerate(outputs):
                shallow = nn.functional.max_pool2d(shallow, 2)
                outputs[level] = torch.cat([output, shallow], 1)
        return outputs


def _blocks(in_chs: int, stage: Stage, csp: str, act: Activation) -> list[nn.Module]:
    width = stage.channels
    if stage.block not in ("csp", "darknet"):
        first = InvertedResidual(in_chs, stage, stage.stride, act)
        return [first, *(InvertedResidual(width, stage, 1, act) for _ in range(stage.repeats - 1))]
    entry = conv(in_chs, width, act, stage.kernel, stage.stride)
    if stage.block == "darknet":
        return [entry, *(Bottleneck(width, width // 2, act, shortcut=True) for _ in range(stage.repeats))]
    pyramid = [SPPF(width, width, act)] if stage.pyramid else []
    return [entry, *pyramid, CROSS_STAGE[csp](width, width, act, stage.repeats, shortcut=not stage.pyramid)]
