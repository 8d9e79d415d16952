"""A network as data: what a recipe chooses and a checkpoint stores."""

from typing import Annotated, Literal

import msgspec

Activation = Literal["relu", "silu"]
Count = Annotated[int, msgspec.Meta(ge=1)]


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Stage(Part, frozen=True):
    block: Literal["fused", "mbconv"]
    channels: Count
    expand: Annotated[float, msgspec.Meta(gt=0)]  # hidden channels per input channel
    stride: Literal[1, 2] = 1
    repeats: Count = 1
    kernel: Literal[3, 5] = 3
    squeeze: Annotated[float, msgspec.Meta(ge=0)] = 0.0  # squeeze-excite channels per input channel


class Backbone(Part, frozen=True):
    stem: Literal["conv", "patch"]  # stride 2 or 4
    stem_channels: Count
    stages: tuple[Stage, ...]
    sppf_channels: Annotated[int, msgspec.Meta(ge=0)] = 0  # 0 leaves the pooling pyramid out


class Neck(Part, frozen=True):
    channels: tuple[Count, Count, Count]
    block: Literal["plain", "c3"] = "plain"
    odconv_kernels: Annotated[int, msgspec.Meta(ge=0)] = 0  # of the two down-sampling convolutions


class Head(Part, frozen=True):
    kind: Literal["distance", "anchor"] = "distance"
    channels: tuple[Count, Count, Count] | None = None  # of each level's tower; None predicts straight from the neck
    odconv_kernel: Literal[1, 3, 5] = 1
    odconv_kernels: Annotated[int, msgspec.Meta(ge=0)] = 1  # 0 puts an ordinary convolution in its place


class Architecture(Part, frozen=True):
    activation: Activation
    backbone: Backbone
    neck: Neck
    head: Head
