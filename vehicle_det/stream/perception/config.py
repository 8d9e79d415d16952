"""One camera's settings for tracking, range and warnings."""

from typing import Annotated

import msgspec
from msgspec import Meta


class PerceptionConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Range, and all that follows from it, needs `calibration` or `fov_deg`."""

    calibration: str | None = None  # path of a KITTI, OpenCV or ROS camera file
    fov_deg: Annotated[float, Meta(ge=5, le=150)] | None = None  # horizontal
    height_m: Annotated[float, Meta(ge=0.1, le=10)] | None = None  # of the lens above the road
    pitch_deg: Annotated[float, Meta(ge=-20, le=20)] | None = None  # downwards; learnt from traffic if not given
    class_heights_m: dict[str, Annotated[float, Meta(ge=0.05, le=10)]] = msgspec.field(default_factory=dict)
    tracking: bool = True
    start_score: Annotated[float, Meta(gt=0, le=1)] = 0.29  # a weaker box can continue a track, but not start one
    keep_s: Annotated[float, Meta(gt=0, le=10)] = 1.0  # how long an unseen track keeps its id
    warnings: bool = True
    warn_ttc_s: Annotated[float, Meta(gt=0, le=10)] = 3.0
    path_width_m: Annotated[float, Meta(gt=0, le=10)] = 1.8  # the vehicle's own width
    bumper_m: Annotated[float, Meta(ge=0, le=10)] = 0.0  # how far the vehicle reaches ahead of the lens
