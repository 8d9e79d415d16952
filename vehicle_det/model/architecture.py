"""A network as data: what a recipe chooses and a checkpoint stores."""

import math
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

Activation = Literal["relu", "silu", "leaky", "hardswish"]
Count = Annotated[int, msgspec.Meta(ge=1)]


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Stage(Part, frozen=True):
    """EfficientNetV2's two blocks, MobileNetV3's, or a 3x3 convolution and then YOLOv5's or DarkNet's bottlenecks."""

    block: Literal["fused", "mbconv", "mobile", "csp", "darknet"]
    channels: Count
    expand: Annotated[float, msgspec.Meta(gt=0)] = 1.0  # hidden channels per input channel
    stride: Literal[1, 2] = 1
    repeats: Count = 1
    kernel: Literal[3, 5] = 3
    squeeze: Annotated[float, msgspec.Meta(ge=0)] = 0.0  # squeeze-excite channels per input channel
    activation: Activation | None = None  # replaces the backbone's
    pyramid: bool = False  # YOLOv5's last stage: SPP before the bottlenecks, which then have no shortcuts

    def __post_init__(self) -> None:
        if self.block in ("csp", "darknet") and (self.expand != 1 or self.squeeze):
            raise ValueError(f"a {self.block} stage takes neither `expand` nor `squeeze`")
        if self.pyramid and self.block != "csp":
            raise ValueError("only a csp stage takes `pyramid`")


class Backbone(Part, frozen=True):
    stem: Literal["darknet", "conv", "focus", "patch"]  # stride 1, 2, 2 or 4
    stem_channels: Count
    stages: tuple[Stage, ...]
    sppf_channels: Annotated[int, msgspec.Meta(ge=0)] = 0  # 0 leaves the pooling pyramid out
    activation: Activation | None = None  # replaces the architecture's
    csp: Literal["c3", "c2f"] = "c3"  # the block of the csp stages
    shallow: bool = False  # pool half of the stride-4 map's channels into every output


class Neck(Part, frozen=True):
    channels: tuple[Count, Count, Count]
    block: Literal["plain", "c3", "c2f", "darknet"] = "plain"
    odconv_kernels: Annotated[int, msgspec.Meta(ge=0)] = 0  # of the two down-sampling convolutions
    bottom_up: bool = True  # false leaves YOLOv3's top-down path alone

    def __post_init__(self) -> None:
        if self.odconv_kernels and not self.bottom_up:
            raise ValueError("the neck's ODConv layers are in its bottom-up path")


class Head(Part, frozen=True):
    kind: Literal["distance", "anchor", "darknet"] = "distance"
    channels: tuple[Count, Count, Count] | None = None  # of each level's tower; None predicts straight from the neck
    odconv_kernel: Literal[1, 3, 5] = 1
    odconv_kernels: Annotated[int, msgspec.Meta(ge=0)] = 1  # 0 puts an ordinary convolution in its place
    bins: Annotated[int, msgspec.Meta(ge=0, le=64)] = 0  # of each distance's distribution; 0 regresses the distance

    def __post_init__(self) -> None:
        if self.bins and (self.bins < 2 or self.kind != "distance"):
            raise ValueError('`bins` must be 2 or more, and needs kind = "distance"')


class Architecture(Part, frozen=True):
    activation: Activation
    backbone: Backbone
    neck: Neck
    head: Head
    width: Annotated[float, msgspec.Meta(gt=0, le=16)] = 1.0  # multiplies every number of channels


def at_width(architecture: Architecture) -> Architecture:
    """The same network with `width` multiplied out, to multiples of 8."""
    if architecture.width == 1:
        return architecture

    def scale(channels: int) -> int:
        return 8 * math.ceil(channels * architecture.width / 8)

    backbone, neck, head = architecture.backbone, architecture.neck, architecture.head
    return Architecture(
        architecture.activation,
        replace(
            backbone,
            stem_channels=scale(backbone.stem_channels),
            stages=tuple(replace(stage, channels=scale(stage.channels)) for stage in backbone.stages),
            sppf_channels=scale(backbone.sppf_channels),
        ),
        replace(neck, channels=tuple(map(scale, neck.channels))),
        replace(head, channels=head.channels and tuple(map(scale, head.channels))),
    )
