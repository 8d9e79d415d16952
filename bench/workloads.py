"""Inputs of any size for each stage, shared by the suite and the sweep. They are the same on every machine."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from pathlib import Path

import cv2
import msgspec
import numpy as np

from tests.data import folders
from vehicle_det.core.detections import Detections
from vehicle_det.core.letterbox import Pixels
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import demo_scene
from vehicle_det.infer.suppress import MAX_DETECTIONS
from vehicle_det.stream.outputs.config import Outputs
from vehicle_det.stream.outputs.opening import open_sinks
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.perceiver import Perceiver
from vehicle_det.stream.record import Record, Result, RoadUser

FPS, HW, FOCAL_PX, HEIGHT_M = 30, (720, 1280), 1108.5, 1.4
SIZES_M = np.array([(1.7, 1.5), (0.6, 1.75), (0.6, 1.75)])
OUTPUTS = ("jsonl", "video", "mcap", "can", "mqtt", "http")
SUFFIXES = {"jsonl": ".jsonl", "video": ".mp4", "mcap": ".mcap"}
FORMATS = dict(zip(("KITTI", "YOLO", "VOC", "COCO"), folders.WRITERS, strict=True))


@cache
def drawn_drive() -> list[Pixels]:
    return [render(demo_scene(), index / FPS)[0] for index in range(12)]


def resized(frames: Sequence[Pixels], hw: tuple[int, int]) -> list[Pixels]:
    return [cv2.resize(bgr, hw[::-1]) for bgr in frames]


def candidates(objects: int, cells: int = 6000) -> np.ndarray:
    """A network's output, in which eight cells see each object."""
    rng = np.random.default_rng(0)
    corners = np.repeat(rng.uniform(0, (700, 380), (cells // 8, 2)), 8, axis=0)
    scores = rng.uniform(0, 0.01, (cells, 3))
    scores[: 8 * objects, 0] = rng.uniform(0.3, 0.9, 8 * objects)
    return np.hstack([np.hstack([corners, corners + 24]) + rng.normal(size=(cells, 4)), scores]).astype(np.float32)


def traffic(objects: int) -> Iterator[Callable[[], object]]:
    """For each frame of traffic that is always closing in, the call that tracks, ranges and warns."""
    rng = np.random.default_rng(0)
    perceiver = Perceiver(PerceptionConfig(fov_deg=60, height_m=HEIGHT_M), ROAD_CLASSES, 0.35, sequential=True)
    class_ids, scores = rng.integers(3, size=objects, dtype=np.int32), np.linspace(0.95, 0.4, objects, dtype=np.float32)
    x_m, start_m = rng.uniform(-8, 8, objects), rng.uniform(0, 40, objects)
    x_m[:1] = class_ids[:1] = 0  # a car in the path, whose pixels are measured
    width_m, height_m = SIZES_M[class_ids].T
    edges_m = np.stack([x_m - width_m / 2, HEIGHT_M - height_m, x_m + width_m / 2, np.full(objects, HEIGHT_M)], axis=1)
    bgr, texture = np.zeros((*HW, 3), np.uint8), rng.integers(256, size=(8, 8, 3), dtype=np.uint8)
    for frame in count():
        range_m = 16 + (start_m - 10 * frame / FPS) % 40
        xyxy = edges_m * FOCAL_PX / range_m[:, None] + np.tile(HW[::-1], 2) / 2
        for left, top, right, bottom in xyxy[np.argsort(-range_m)].round().astype(int):
            bgr[top:bottom, left:right] = cv2.resize(texture, (right - left, bottom - top))
        found = Detections((xyxy + rng.normal(size=(objects, 4))).astype(np.float32), scores, class_ids)
        yield lambda found=found, frame=frame: perceiver.update(found, frame / FPS, HW, bgr)


def results(frames: Sequence[Pixels], objects: int) -> Iterator[Result]:
    """Endless, driving back and forth along the frames."""
    (height, width), there_and_back = frames[0].shape[:2], [*frames, *frames[-2:0:-1]]
    corners = np.random.default_rng(0).uniform(0, 0.9, (objects, 2))
    boxes = (np.hstack([corners, corners + 0.08]) * (width, height, width, height)).round(1).tolist()
    users = [RoadUser("car", 0.9, tuple(box), index, 20.0, 1.0, 3.0, 6.7) for index, box in enumerate(boxes)]
    facts = {"camera": "front", "source": "bench", "width": width, "height": height, "latency_ms": 5.0, "dropped": 0}
    for frame in count():
        record = Record(frame=frame, time=frame / FPS, status="ok", reason=None, objects=users, warnings=[], **facts)
        yield Result(record, there_and_back[frame % len(there_and_back)], time.time_ns())


@contextmanager
def output_table(name: str, folder: Path) -> Iterator[dict | None]:
    """The `[outputs]` table that turns this one on: a virtual bus, or a server on loopback. None without Mosquitto."""
    if name in SUFFIXES:
        yield {name: str(folder / f"out{SUFFIXES[name]}")}
    elif name != "mqtt":
        yield {name: {"can": {"channel": "bench", "interface": "virtual"}, "http": {"port": 0}}[name]}
    else:
        from tests.stream.outputs.test_mqtt import MOSQUITTO, Broker

        with ExitStack() as stack:
            if MOSQUITTO:
                (broker := Broker(folder)).start("allow_anonymous true\nlog_dest none")
                stack.callback(broker.stop)
            yield {name: {"host": "127.0.0.1", "port": broker.port}} if MOSQUITTO else None


@contextmanager
def output(name: str, folder: Path) -> Iterator[Callable[[Result], object] | None]:
    """The call that writes a result. Someone watches the live page, and gets every picture."""
    with output_table(name, folder) as table, ExitStack() as stack:
        if table is None:
            yield None
            return
        sink = open_sinks(msgspec.convert(table, Outputs), {"front": FPS}, ROAD_CLASSES, True, dict)[name]
        stack.callback(sink.close)

        def watched(result: Result) -> None:
            sink.write(result)
            sink.answer("/picture?camera=front", "localhost", "")

        yield watched if name == "http" else sink.write


def labelled_set(root: Path, layout: str, pictures: int, objects: int) -> Path:
    """Tiny pictures in clips of fifty, so that the labels are the work."""
    corners = np.random.default_rng(0).integers(0, (folders.WIDTH - 30, folders.HEIGHT - 45), (pictures, objects, 2))
    truth = {
        f"clip{index // 50}_{index}": [(folders.CLASSES[x % 2], x, y, x + 30, y + 45) for x, y in each]
        for index, each in enumerate(corners.tolist())
    }
    return FORMATS[layout](root, truth)


def near_misses(dataset: Dataset) -> list[Detections]:
    """Five boxes around each label, or as many as a detector gives."""
    rng, found = np.random.default_rng(0), []
    for sample in dataset.samples:
        rows = np.tile(np.arange(len(sample.labels.xyxy)), 5)[:MAX_DETECTIONS]
        xyxy, class_ids = sample.labels.xyxy[rows], sample.labels.class_ids[rows]
        scores = -np.sort(-rng.random(len(xyxy), np.float32))
        found.append(Detections(xyxy + rng.normal(size=xyxy.shape).astype(np.float32), scores, class_ids))
    return found
