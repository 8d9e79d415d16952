"""Records as ROS 2 messages, in CDR. Only standard types are used, so that `ros2 bag play` needs no package of ours."""

import math
import re
import struct
from functools import cache

import msgspec

from vehicle_det.stream.record import Record, RoadUser

# The fields of each type, as in ROS 2 Humble and later (vision_msgs 4).
_TYPES = {
    "builtin_interfaces/Time": "int32 sec; uint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp; string frame_id",
    "std_msgs/String": "string data",
    "sensor_msgs/CompressedImage": "std_msgs/Header header; string format; uint8[] data",
    "geometry_msgs/Point": "float64 x; float64 y; float64 z",
    "geometry_msgs/Quaternion": "float64 x; float64 y; float64 z; float64 w",
    "geometry_msgs/Pose": "geometry_msgs/Point position; geometry_msgs/Quaternion orientation",
    "geometry_msgs/PoseWithCovariance": "geometry_msgs/Pose pose; float64[36] covariance",
    "vision_msgs/Point2D": "float64 x; float64 y",
    "vision_msgs/Pose2D": "vision_msgs/Point2D position; float64 theta",
    "vision_msgs/BoundingBox2D": "vision_msgs/Pose2D center; float64 size_x; float64 size_y",
    "vision_msgs/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/ObjectHypothesisWithPose": (
        "vision_msgs/ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/Detection2D": (
        "std_msgs/Header header; vision_msgs/ObjectHypothesisWithPose[] results; vision_msgs/BoundingBox2D bbox; "
        "string id"
    ),
    "vision_msgs/Detection2DArray": "std_msgs/Header header; vision_msgs/Detection2D[] detections",
    "diagnostic_msgs/KeyValue": "string key; string value",
    "diagnostic_msgs/DiagnosticStatus": (
        "byte OK=0; byte WARN=1; byte ERROR=2; byte STALE=3; "
        "byte level; string name; string message; string hardware_id; diagnostic_msgs/KeyValue[] values"
    ),
    "diagnostic_msgs/DiagnosticArray": "std_msgs/Header header; diagnostic_msgs/DiagnosticStatus[] status",
}
_OK, _WARN, _ERROR = range(3)
_LITTLE_ENDIAN = b"\x00\x01\x00\x00"
_NO_ROTATION_OR_COVARIANCE = struct.pack("<4d", 0, 0, 0, 1) + bytes(36 * 8)


@cache
def definition(name: str) -> bytes:
    """The type's .msg text followed by that of each type that it uses, as MCAP's `ros2msg` encoding wants."""
    used = [name]
    for outer in used:
        used += [inner for inner in dict.fromkeys(re.findall(r"\w+/\w+", _TYPES[outer])) if inner not in used]
    sections = [_TYPES[name], *(f"{'=' * 80}\nMSG: {inner}\n{_TYPES[inner]}" for inner in used[1:])]
    return ("\n".join(sections).replace("; ", "\n") + "\n").encode()


class _Cdr:
    def __init__(self) -> None:
        self._body = bytearray()

    def numbers(self, code: str, *values: float) -> None:
        """Values of one `struct` type, aligned to its size."""
        self._body += bytes(-len(self._body) % struct.calcsize(code)) + struct.pack(f"<{len(values)}{code}", *values)

    def raw(self, data: bytes) -> None:
        self._body += data

    def sized(self, data: bytes) -> None:
        self.numbers("I", len(data))
        self._body += data

    def text(self, text: str) -> None:
        self.sized(text.encode() + b"\0")

    def header(self, unix_ns: int, camera: str) -> None:
        self.numbers("I", *divmod(unix_ns, 10**9))
        self.text(camera)

    def done(self) -> bytes:
        return _LITTLE_ENDIAN + self._body


def detections(users: list[RoadUser], unix_ns: int, camera: str) -> bytes:
    """vision_msgs/Detection2DArray. Positions are in the camera's optical frame, and NaN where unknown."""
    cdr = _Cdr()
    cdr.header(unix_ns, camera)
    cdr.numbers("I", len(users))
    for user in users:
        left, top, right, bottom = user.xyxy
        position = (math.nan if metres is None else metres for metres in (user.lateral_m, None, user.range_m))
        cdr.header(unix_ns, camera)
        cdr.numbers("I", 1)
        cdr.text(user.label)
        cdr.numbers("d", user.score, *position)
        cdr.raw(_NO_ROTATION_OR_COVARIANCE)
        cdr.numbers("d", (left + right) / 2, (top + bottom) / 2, 0, right - left, bottom - top)
        cdr.text("" if user.track_id is None else str(user.track_id))
    return cdr.done()


def image(jpeg: bytes, unix_ns: int, camera: str) -> bytes:
    """sensor_msgs/CompressedImage."""
    cdr = _Cdr()
    cdr.header(unix_ns, camera)
    cdr.text("jpeg")
    cdr.sized(jpeg)
    return cdr.done()


def diagnostics(record: Record, unix_ns: int) -> bytes:
    """diagnostic_msgs/DiagnosticArray: ERROR when blind, WARN with a warning."""
    cdr = _Cdr()
    cdr.header(unix_ns, record.camera)
    cdr.numbers("I", 1)
    kinds = ", ".join(sorted({hazard.kind for hazard in record.warnings or []}))
    blind = record.objects is None
    cdr.numbers("B", _ERROR if blind else _WARN if kinds else _OK)
    for text in (f"vehicle_det: {record.camera}", f"blind: {record.reason}" if blind else kinds or "ok", record.camera):
        cdr.text(text)
    values = {"frame": record.frame, "latency_ms": record.latency_ms, "dropped": record.dropped}
    cdr.numbers("I", len(values))
    for key, value in values.items():
        cdr.text(key)
        cdr.text(str(value))
    return cdr.done()


def json_record(record: Record) -> bytes:
    """std_msgs/String."""
    cdr = _Cdr()
    cdr.sized(msgspec.json.encode(record) + b"\0")
    return cdr.done()
