"""One camera's settings for tracking, range and warnings."""

from typing import Annotated

import msgspec
from msgspec import Meta


class PerceptionConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Range needs `calibration`, or `fov_deg` with `height_m`."""

    calibration: str | None = None  # path of a KITTI, OpenCV or ROS camera file
    fov_deg: Annotated[float, Meta(ge=5, le=150)] | None = None  # horizontal
    height_m: Annotated[float, Meta(ge=0.1, le=10)] | None = None  # of the lens above the road
    tracking: bool = True
    keep_s: Annotated[float, Meta(gt=0, le=10)] = 1.0  # how long an unseen track keeps its id
    warnings: bool = True
    warn_ttc_s: Annotated[float, Meta(gt=0, le=10)] = 2.7
    path_width_m: Annotated[float, Meta(gt=0, le=10)] = 1.8  # the vehicle's own width
