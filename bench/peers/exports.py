"""The peers and the frames. An export is made once for each environment and kept in it."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from vehicle_det.core.files import atomic_path
from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import random_scene
from vehicle_det.data.drive.scene import Camera

PEERS = ("yolo26n", "yolo11n")
STRIP_HW, DEFAULT_HW = (192, 640), (640, 640)
KITTI_CAMERA, FRAMES = Camera(1242, 375, 720, 1.65), 32
CACHE = Path(sys.prefix, "peer-exports")
MIN_TURN_S, WARM_CALLS = 0.05, 2

Call = Callable[[], object]


@dataclass
class Bench:
    pictures: Path | None
    rounds: int

    @cached_property
    def frames(self) -> list[Pixels]:
        if self.pictures:
            return [read_image(path) for path in sorted(self.pictures.iterdir())[:FRAMES]]
        return [render(random_scene(np.random.default_rng(seed), KITTI_CAMERA), 0.0)[0] for seed in range(FRAMES)]

    @property
    def about_frames(self) -> str:
        return f"{size(self.frames[0].shape[:2])} {'photographs' if self.pictures else 'drawn frames'}"

    def on_frames(self, detect: Callable[[Pixels], object]) -> Call:
        turns = cycle(self.frames)
        return lambda: detect(next(turns))

    def interleave(self, calls: dict[Any, Call]) -> dict[Any, float]:
        """Median milliseconds. The first calls of each turn refill the caches, and are left out."""
        times_s: dict[Any, list[float]] = {name: [] for name in calls}
        for _ in range(self.rounds):
            for name, call in calls.items():
                stamps_s = [time.perf_counter()]
                while len(stamps_s) < WARM_CALLS + 2 or stamps_s[-1] - stamps_s[WARM_CALLS] < MIN_TURN_S:
                    call()
                    stamps_s.append(time.perf_counter())
                times_s[name] += np.diff(stamps_s[WARM_CALLS:]).tolist()
        return {name: 1e3 * median(each) for name, each in times_s.items()}


def size(hw: tuple[int, ...]) -> str:
    return f"{hw[1]}x{hw[0]}"


def releases(*packages: str) -> str:
    return ", ".join(f"{name} {version(name)}" for name in packages)


def keep_offline() -> None:
    """No telemetry and no download, here or in a child process. This comes before the peers' libraries load."""
    (CACHE / "Ultralytics").mkdir(parents=True, exist_ok=True)
    (CACHE / "Ultralytics" / "Arial.ttf").touch()  # training would fetch it, offline or not
    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
    os.environ["YOLO_CONFIG_DIR"] = str(CACHE)
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    from ultralytics import settings

    settings.update({"sync": False})


def cached(name: str, make: Callable[[Path], object]) -> Path:
    path = CACHE / "-".join(map(version, ("ultralytics", "onnxruntime", "nncf"))) / name
    if not path.exists():
        with atomic_path(path) as scratch, redirect_stdout(sys.stderr):
            make(scratch)
    return path


def untrained(name: str) -> Any:
    """Three classes and random weights, which take the same time as trained ones."""
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    peer = YOLO(f"{name}.yaml")
    arguments, peer.model = peer.model.args, DetectionModel(f"{name}.yaml", nc=3, verbose=False)
    peer.model.args, peer.model.task, peer.model.pt_path = arguments, "detect", str(CACHE / f"{name}.pt")
    return peer


def exported(name: str, hw: tuple[int, int], form: str = "onnx", **options: object) -> Path:
    """By Ultralytics' own exporter."""

    def make(path: Path) -> None:
        Path(untrained(name).export(format=form, imgsz=hw, **options)).replace(path)

    return cached("-".join(map(str, (name, size(hw), *options.values()))) + f".{form}", make)


def predictor(path: Path, hw: tuple[int, int], network: Callable[[np.ndarray], Any] | None = None) -> Callable:
    """Ultralytics' `predict`, from a frame to boxes. `network` takes the place of the runtime that it would choose."""
    import torch
    from ultralytics import YOLO

    peer = YOLO(path, task="detect")
    peer.predict(np.zeros((*hw, 3), np.uint8), imgsz=hw, verbose=False)
    if network:
        peer.predictor.inference = lambda x, *_, **__: torch.from_numpy(network(x.numpy())[0])
        torch.set_num_threads(1)
    return lambda bgr: peer.predict(bgr, imgsz=hw, verbose=False)
