"""Each record as one cycle of classic CAN frames: a Status, then an Object and a Box for each road user."""

import errno
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import can

from vehicle_det.core.errors import ConfigError, OutputError
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.outputs import can_layout as layout
from vehicle_det.stream.outputs.config import Can
from vehicle_det.stream.outputs.freshness import age_ms, as_of_now
from vehicle_det.stream.record import Record, Result, RoadUser

CYCLE_TIMEOUT_S = 0.1
REOPEN_S = 1.0
MAX_ID = 0x7FF

Values = dict[str, float | None]
_BLIND: Values = dict.fromkeys(("ObjectsSent", "ObjectsSeen", "WarningTtc")) | dict.fromkeys(
    ("State", "Collision", "Crossing", "Age", "Dropped"), 0
)


class CanSink:
    def __init__(self, config: Can, cameras: Sequence[str], classes: Sequence[str], live: bool) -> None:
        if config.interface not in can.VALID_INTERFACES:
            raise ConfigError(f"outputs.can.interface must be one of {', '.join(sorted(can.VALID_INTERFACES))}")
        if config.base_id + len(cameras) * layout.IDS_PER_CAMERA - 1 > MAX_ID:
            raise ConfigError(f"outputs.can.base_id {config.base_id:#x} leaves no room for {len(cameras)} cameras")
        self._config, self._live = config, live
        self._first_ids = {name: config.base_id + index * layout.IDS_PER_CAMERA for index, name in enumerate(cameras)}
        self._counters = dict.fromkeys(cameras, -1)
        self._class_codes = {name: code for code, name in enumerate((*ROAD_CLASSES, *classes))}
        self._class_codes |= {name: code for code, name in enumerate(ROAD_CLASSES)}
        self._bus: can.BusABC | None = self._open()

    def write(self, result: Result) -> None:
        record = as_of_now(result, self._live).record
        users = sorted(record.objects or [], key=lambda user: _urgency(user, record))[: self._config.max_objects]
        age = age_ms(result) if self._live else record.latency_ms
        frames = [("Status", _status(record, len(users)) | {"Age": age, "Dropped": record.dropped})]
        self._send_cycle(record.camera, [*frames, *self._objects(record, users)])

    def close(self) -> None:
        with suppress(OutputError):
            for camera in self._first_ids:
                self._send_cycle(camera, [("Status", _BLIND | {"Reason": layout.REASON_CODES.index("stopped")})])
        self._shut()

    def _objects(self, record: Record, users: list[RoadUser]) -> Iterator[tuple[str, Values]]:
        kinds = {hazard.track_id: hazard.kind for hazard in reversed(record.warnings or [])}
        for index, user in enumerate(users):
            track = user.track_id
            motion = {"Range": user.range_m, "Lateral": user.lateral_m, "Closing": user.closing_mps, "Ttc": user.ttc_s}
            warning = layout.HAZARD_KINDS.index("none" if track is None else kinds.get(track, "none"))
            yield "Object", motion | {"Index": index, "TrackId": track and track % 255, "Warning": warning}
            sides = (record.width or 1, record.height or 1) * 2
            edges = zip(("Left", "Top", "Right", "Bottom"), user.xyxy, sides, strict=True)
            box: Values = {name: edge / side for name, edge, side in edges}
            yield "Box", box | {"Index": index, "Class": self._class_codes.get(user.label), "Score": user.score}

    def _send_cycle(self, camera: str, frames: list[tuple[str, Values]]) -> None:
        counter = self._counters[camera] = (self._counters[camera] + 1) % 16
        deadline_s = time.monotonic() + CYCLE_TIMEOUT_S
        for name, values in frames:
            identifier = self._first_ids[camera] + list(layout.MESSAGES).index(name)
            data = layout.pack(name, identifier, values | {"Counter": counter})
            self._send(can.Message(arbitration_id=identifier, data=data, is_extended_id=False), deadline_s)

    def _send(self, message: can.Message, deadline_s: float) -> None:
        if self._bus is None:
            if time.monotonic() - self._opened_s < REOPEN_S:
                raise OutputError(f"CAN channel {self._config.channel} is down")
            self._bus = self._open()
        while True:
            try:
                return self._bus.send(message, timeout=CYCLE_TIMEOUT_S)
            except (can.CanError, OSError) as error:
                # SocketCAN's queue holds ten frames, and answers a longer burst with ENOBUFS instead of waiting.
                if getattr(error, "error_code", None) != errno.ENOBUFS or time.monotonic() > deadline_s:
                    self._shut()  # an adapter that was unplugged comes back as a new device
                    raise OutputError(f"cannot send on CAN channel {self._config.channel}: {error}") from error
                time.sleep(0.001)

    def _open(self) -> can.BusABC:
        config, self._opened_s = self._config, time.monotonic()
        try:
            return can.Bus(config.channel, config.interface, ignore_config=True, bitrate=config.bitrate)
        except Exception as error:  # each vendor's backend raises its own kinds
            raise OutputError(f"cannot open CAN channel {config.channel} ({config.interface}): {error}") from error

    def _shut(self) -> None:
        bus, self._bus = self._bus, None
        if bus is not None:
            with suppress(can.CanError, OSError):
                bus.shutdown()


def _urgency(user: RoadUser, record: Record) -> tuple[bool, float, float]:
    """Without a range, the lower a box ends in the picture, the nearer it is."""
    warned = any(hazard.track_id == user.track_id for hazard in record.warnings or [])
    return not warned, math.inf if user.range_m is None else user.range_m, -user.xyxy[3]


def _status(record: Record, sent: int) -> Values:
    if record.objects is None:
        return _BLIND | {"Reason": layout.REASON_CODES.index(record.reason or "fault")}
    hazards = record.warnings or []
    values: Values = {"State": 1, "Reason": 0, "ObjectsSent": sent, "ObjectsSeen": len(record.objects)}
    for kind in ("collision", "crossing"):
        state = "active" if any(hazard.kind == kind for hazard in hazards) else "clear"
        values[kind.title()] = layout.WARNING_STATES.index("unavailable" if record.warnings is None else state)
    return values | {"WarningTtc": min((hazard.ttc_s for hazard in hazards if hazard.ttc_s is not None), default=None)}
