"""The CAN frames, bit by bit. The sender and the DBC file both come from this table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vehicle_det.core.spec import ROAD_CLASSES

VERSION = 1
IDS_PER_CAMERA = 4
REASON_CODES = ("none", "no_signal", "hung", "frozen", "covered", "dazzled", "stale", "fault", "unreadable", "stopped")
STATES = ("blind", "ok")  # so that a frame of zeros says blind
WARNING_STATES = ("unavailable", "clear", "active")
HAZARD_KINDS = ("none", "collision", "crossing")


@dataclass(frozen=True)
class Signal:
    """Little-endian and unsigned. A value out of range is sent as the nearest one in range."""

    name: str
    bits: int
    comment: str
    step: float = 1
    offset: float = 0
    unit: str = ""
    optional: bool = False  # all ones then means that it is not known
    choices: tuple[str, ...] = ()
    top: int = field(init=False)  # the largest raw value that is a number

    def __post_init__(self) -> None:
        object.__setattr__(self, "top", (1 << self.bits) - 1 - self.optional)

    def raw(self, value: float | None) -> int:
        if value is None or value != value:
            return (1 << self.bits) - 1
        return round(min(max((value - self.offset) / self.step, 0), self.top))


_GUARDS = (
    Signal("Checksum", 8, "CRC-8 SAE J1850 of the identifier (low byte, high byte) and data bytes 1 to 7."),
    Signal("Counter", 4, "Rises by one with each Status of this camera. Its objects carry the same value."),
)
_INDEX = Signal("Index", 4, "Position in this cycle: warned objects first, then the nearest.")

# In the order of their identifiers.
MESSAGES: Mapping[str, tuple[Signal, ...]] = {
    "Status": (
        *_GUARDS,
        Signal("State", 2, "Also treat the camera as blind when Status stops or its counter stands.", choices=STATES),
        Signal("Reason", 4, "Why it is blind.", choices=REASON_CODES),
        Signal("ObjectsSent", 5, "How many Object and Box pairs follow.", optional=True),
        Signal("ObjectsSeen", 8, "How many objects were found.", optional=True),
        Signal("Collision", 2, "Forward collision warning.", choices=WARNING_STATES),
        Signal("Crossing", 2, "A person or rider is entering the path.", choices=WARNING_STATES),
        Signal("WarningTtc", 9, "Least time to collision among the warnings.", 0.05, unit="s", optional=True),
        Signal("Age", 12, "Time from capture to sending.", unit="ms"),
        Signal("Dropped", 8, "Frames that the detector skipped before this one."),
    ),
    "Object": (
        *_GUARDS,
        _INDEX,
        Signal("TrackId", 8, "The track's number modulo 255.", optional=True),
        Signal("Range", 11, "Forward distance to the nearest point.", 0.1, unit="m", optional=True),
        Signal("Lateral", 10, "Offset, positive to the right.", 0.1, -51.1, "m", optional=True),
        Signal("Closing", 9, "Speed, positive when getting nearer.", 0.25, -50, "m/s", optional=True),
        Signal("Ttc", 8, "Time to collision.", 0.1, unit="s", optional=True),
        Signal("Warning", 2, "The warning that this object causes.", choices=HAZARD_KINDS),
    ),
    "Box": (
        *_GUARDS,
        _INDEX,
        Signal("Class", 7, "Any other class is 3 plus its index in the model.", optional=True, choices=ROAD_CLASSES),
        Signal("Score", 5, "Confidence.", 1 / 31),
        *(
            Signal(edge, 9, "Edge of the box, as a share of the picture.", 1 / 511)
            for edge in ("Left", "Top", "Right", "Bottom")
        ),
    ),
}


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 ^ 0x1D if crc & 0x80 else crc << 1) & 0xFF
    return crc


_CRC_TABLE = bytes(_crc_of_byte(byte) for byte in range(256))


def pack(message: str, identifier: int, values: Mapping[str, float | None]) -> bytes:
    """The eight bytes of a frame, from the value of every signal but the checksum."""
    bits = 0
    for signal in MESSAGES[message][:0:-1]:
        bits = bits << signal.bits | signal.raw(values[signal.name])
    data = bits.to_bytes(7, "little")
    crc = 0xFF
    for byte in identifier.to_bytes(2, "little") + data:
        crc = _CRC_TABLE[crc ^ byte]
    return bytes([crc ^ 0xFF]) + data


def dbc_text(base_id: int, cameras: int) -> str:
    """A DBC file for this many cameras, whose messages are named Cam0Status, Cam0Object, Cam0Box, Cam1Status, ..."""
    layouts, comments, names = [], [], []
    for camera in range(cameras):
        for identifier, (message, signals) in enumerate(MESSAGES.items(), base_id + camera * IDS_PER_CAMERA):
            layouts += ["", f"BO_ {identifier} Cam{camera}{message}: 8 VehicleDet"]
            start = 0
            for signal in signals:
                scaling = f"({signal.step:.10g},{signal.offset:g})"
                span = f"[{signal.offset:g}|{signal.offset + signal.top * signal.step:g}]"
                layouts.append(
                    f' SG_ {signal.name} : {start}|{signal.bits}@1+ {scaling} {span} "{signal.unit}" Vehicle'
                )
                comments.append(f'CM_ SG_ {identifier} {signal.name} "{signal.comment}";')
                choices = [*enumerate(signal.choices), *[(signal.top + 1, "unknown")] * signal.optional]
                if choices:
                    listed = " ".join(f'{raw} "{name}"' for raw, name in choices)
                    names.append(f"VAL_ {identifier} {signal.name} {listed} ;")
                start += signal.bits
    header = [f'VERSION "{VERSION}"', "", "NS_ :", "    CM_", "    VAL_", "", "BS_:", "", "BU_: VehicleDet Vehicle"]
    return "\n".join([*header, *layouts, "", *comments, *names, ""])
