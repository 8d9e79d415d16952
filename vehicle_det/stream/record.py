"""What the daemon says about each frame, and the seam through which outputs get it."""

from dataclasses import dataclass
from typing import Literal, Protocol

import msgspec

from vehicle_det.core.letterbox import Pixels

SCHEMA = 1

Reason = Literal["no_signal", "hung", "frozen", "covered", "dazzled", "stale", "fault", "unreadable"]


class RoadUser(msgspec.Struct, frozen=True, gc=False):
    """What is not known is None, never a guess."""

    label: str
    score: float
    xyxy: tuple[float, float, float, float]
    track_id: int | None = None
    range_m: float | None = None  # along the camera's axis, to the nearest point
    lateral_m: float | None = None  # positive to the right
    closing_mps: float | None = None  # positive when getting nearer
    ttc_s: float | None = None


class Hazard(msgspec.Struct, frozen=True, gc=False):
    kind: Literal["collision", "crossing"]
    track_id: int
    ttc_s: float | None


class Record(msgspec.Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    camera: str
    source: str  # never holds a password
    frame: int
    time: float  # seconds from the start of the source
    width: int | None  # None when there is no picture
    height: int | None
    status: Literal["ok", "blind"]
    reason: Reason | None
    latency_ms: float
    dropped: int  # frames skipped since this camera's last record
    objects: list[RoadUser] | None  # None when blind; [] means that it looked and saw nothing
    warnings: list[Hazard] | None  # None when blind, or when warnings cannot be given


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    record: Record
    bgr: Pixels | None  # shared by all outputs, so none may draw on it
    unix_ns: int  # wall-clock time of capture


class Sink(Protocol):
    """One thread calls both methods, and they may block: the daemon puts a bounded queue in front."""

    def write(self, result: Result) -> None: ...

    def close(self) -> None: ...
