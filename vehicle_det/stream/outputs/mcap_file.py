"""A ROS 2 recording of all cameras in one MCAP file."""

import re
import time
from typing import Any, cast

from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from vehicle_det.stream.outputs import ros_messages as ros
from vehicle_det.stream.outputs.disk import SafeFile
from vehicle_det.stream.outputs.jpeg import encode_jpeg
from vehicle_det.stream.record import Result

CHUNK_BYTES = 1 << 20
CHUNK_S = 0.45


class Mcap:
    """Until it is finished, the file ends in a footer with no index, so that readers open it after a kill."""

    def __init__(self, file: SafeFile) -> None:
        self._file = file
        ending = RecordBuilder()
        DataEnd(data_section_crc=0).write(ending)
        Footer(summary_start=0, summary_offset_start=0, summary_crc=0).write(ending)
        file.ending = bytes(ending.end()) + MCAP0_MAGIC
        # Nearly all of the bytes are JPEG, which compresses no further.
        self._writer = Writer(cast(Any, file), CHUNK_BYTES, CompressionType.NONE)
        self._writer.start(profile="ros2")
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        self._logged_ns = 0
        self._flushed_s = -CHUNK_S

    def add(self, result: Result) -> None:
        record, unix_ns = result.record, result.unix_ns
        # A file with no index must be in order, which neither several cameras nor a clock that is set back are.
        self._logged_ns = max(self._logged_ns + 1, unix_ns)
        camera = "/" + re.sub(r"^(?![A-Za-z])", "cam", re.sub(r"[^A-Za-z0-9]+", "_", record.camera))
        self._put("/diagnostics", "diagnostic_msgs/DiagnosticArray", ros.diagnostics(record, unix_ns), result)
        self._put(f"{camera}/record", "std_msgs/String", ros.json_record(record), result)
        if record.objects is not None:  # an empty array always means an empty road
            found = ros.detections(record.objects, unix_ns, record.camera)
            self._put(f"{camera}/detections", "vision_msgs/Detection2DArray", found, result)
        if result.bgr is not None:
            picture = ros.image(encode_jpeg(result.bgr), unix_ns, record.camera)
            self._put(f"{camera}/image/compressed", "sensor_msgs/CompressedImage", picture, result)
        if time.monotonic() - self._flushed_s >= CHUNK_S:
            self._flushed_s = time.monotonic()
            self._writer.flush()

    def finish(self) -> None:
        self._writer.finish()
        self._file.ending = b""

    def _put(self, topic: str, kind: str, data: bytes, result: Result) -> None:
        if kind not in self._schemas:
            name = kind.replace("/", "/msg/")
            self._schemas[kind] = self._writer.register_schema(name, "ros2msg", ros.definition(kind))
        if topic not in self._channels:
            qos = {"offered_qos_profiles": ""}  # rosbag2 looks for this key
            self._channels[topic] = self._writer.register_channel(topic, "cdr", self._schemas[kind], qos)
        sequence = result.record.frame % 2**32
        self._writer.add_message(self._channels[topic], self._logged_ns, data, result.unix_ns, sequence)
