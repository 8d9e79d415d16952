"""Results to feed to the outputs, and readers for what they wrote."""

import json
import time

import cv2
import msgspec
import numpy as np
from rosbags.highlevel import AnyReader

from vehicle_det.stream.outputs.config import Outputs
from vehicle_det.stream.outputs.opening import open_sinks
from vehicle_det.stream.record import Hazard, Record, Result, RoadUser

CLASSES = ("car", "person", "rider")
CAR = RoadUser("car", 0.91, (140.0, 70.0, 200.0, 120.0), 3, 18.2, -0.4, 9.5, 1.9)
PERSON = RoadUser("person", 0.6, (40.0, 80.0, 60.0, 130.0), 300, 9.0, -3.1, -1.0, None)
UNRANGED = RoadUser("rider", 0.5, (250.0, 80.0, 270.0, 110.0))
COLLISION = Hazard("collision", 3, 1.9)
FILES = {"jsonl": "out.jsonl", "video": "out.mp4", "mcap": "out.mcap"}


def picture(frame=0, size_hw=(180, 320)):
    coarse = np.random.default_rng(frame).integers(90, 170, (9, 16, 1), np.uint8)
    return cv2.resize(np.repeat(coarse, 3, axis=2), size_hw[::-1])


def seen(frame=0, objects=(CAR,), warnings=(), camera="front", size_hw=(180, 320), age_s=0, **fields):
    record = Record(
        camera=camera,
        source="clip.mp4",
        frame=frame,
        time=frame / 30,
        width=size_hw[1],
        height=size_hw[0],
        status="ok",
        reason=None,
        latency_ms=4.1,
        dropped=0,
        objects=list(objects),
        warnings=None if warnings is None else list(warnings),
    )
    unix_ns = time.time_ns() - round(age_s * 1e9)
    return Result(msgspec.structs.replace(record, **fields), picture(frame, size_hw), unix_ns)


def blind(frame=0, reason="no_signal", **fields):
    result = seen(frame, **fields)
    record = msgspec.structs.replace(result.record, status="blind", reason=reason, objects=None, warnings=None)
    if reason in ("no_signal", "hung", "unreadable"):
        return Result(msgspec.structs.replace(record, width=None, height=None), None, result.unix_ns)
    return Result(record, result.bgr, result.unix_ns)


def open_all(table, cameras=("front",), classes=CLASSES, overwrite=False, live=False, dropped=dict):
    outputs = msgspec.convert(table, Outputs)
    return open_sinks(outputs, dict.fromkeys(cameras, 30.0), classes, overwrite, dropped, live=live)


def open_one(key, value, **options):
    return open_all({key: value}, **options)[key]


def record_all(key, value, results, **options):
    sink = open_one(key, value if isinstance(value, dict) else str(value), **options)
    for result in results:
        sink.write(result)
    sink.close()


def read_video(path):
    """Each frame with its time in seconds."""
    capture, frames = cv2.VideoCapture(str(path)), []
    while capture.grab():
        frames.append((capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, capture.retrieve()[1]))
    return frames


def read_bag(path):
    """The messages of each topic."""
    topics = {}
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            topics.setdefault(connection.topic, []).append(reader.deserialize(data, connection.msgtype))
    return topics


def count_frames(path):
    if path.suffix == ".jsonl":
        return len([json.loads(line) for line in path.read_text().splitlines()])
    return len(read_bag(path)["/front/record"] if path.suffix == ".mcap" else read_video(path))


def share_of(bgr, colour):
    return (np.abs(bgr.astype(int) - colour).max(axis=2) < 45).mean()


def eventually(condition, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.01)
    return value
