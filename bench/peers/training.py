"""Training on the CPU: the `fast` recipe beside Ultralytics' defaults, on the same drawn frames of KITTI's shape."""

import json
import os
import subprocess
import sys
from itertools import pairwise
from math import prod
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from bench.parts import Table
from bench.peers.exports import DEFAULT_HW, KITTI_CAMERA, PEERS, Bench
from vehicle_det.core.letterbox import input_shape
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import random_scene

TARGET, PICTURES, PEER_BATCH, SECONDS_A_ROUND = 5, 64, 16, 4

# Prints the time at the end of each batch.
PEER = """
import sys, time
from ultralytics import YOLO
import torch
name, data, batches, threads = sys.argv[1:]
peer, stamps = YOLO(name + ".yaml"), []
def stamp(trainer):
    stamps.append(time.monotonic())
    if len(stamps) > int(batches):
        sys.exit(print(stamps))
if int(threads):
    peer.add_callback("on_train_start", lambda trainer: torch.set_num_threads(int(threads)))
peer.add_callback("on_train_batch_end", stamp)
peer.train(data=data, device="cpu", plots=False, val=False, project=data + ".runs")
"""


def measure(bench: Bench) -> Table:
    with TemporaryDirectory() as scratch:
        data = _write_frames(Path(scratch, "data"))
        ours, frame_px = _ours(data, Path(scratch, "run"), SECONDS_A_ROUND * bench.rounds)
        default, all_cores = (_theirs(data, threads, -(-bench.rounds // 4)) for threads in (0, os.cpu_count()))
    rates = {
        "`fast`, its recipe's first pass": (ours, frame_px),
        f"{PEERS[0]}, defaults": (default, prod(DEFAULT_HW)),
        f"{PEERS[0]}, with a thread on every core": (all_cores, prod(DEFAULT_HW)),
    }
    return Table(
        ("Training", "Whole frames a second", "Megapixels a second"),
        [(name, f"{rate:.1f}", f"{rate * pixels / 1e6:.1f}") for name, (rate, pixels) in rates.items()],
        f"`fast`, on every core, trains **{ours / default:.1f} times** as fast as the defaults, which use fewer"
        f" threads; the target of {TARGET} is {'met' if ours / default >= TARGET else 'missed'}. Core for core, it is"
        f" {ours / all_cores:.1f} times. Our crops are counted by their area, as shares of a frame at the model's size,"
        " through every phase of a shortened pass. Each of the peer's squares is one frame, and it is credited with its"
        " fastest batch.",
    )


def _write_frames(root: Path) -> Path:
    for name in "images", "labels":
        (root / name).mkdir(parents=True)
    for seed in range(PICTURES):
        bgr, truth = render(random_scene(np.random.default_rng(seed), KITTI_CAMERA), 0.0)
        cv2.imwrite(str(root / f"images/{seed}.png"), bgr)
        corners = (truth.xyxy.reshape(-1, 2, 2) / bgr.shape[1::-1]).clip(0, 1)
        rows = np.column_stack([truth.class_ids, corners.mean(axis=1), corners[:, 1] - corners[:, 0]])
        np.savetxt(root / f"labels/{seed}.txt", rows, "%g")
    (root / "data.yaml").write_text(f"path: {root}\ntrain: images\nval: images\nnames: {list(ROAD_CLASSES)}\n")
    return root / "data.yaml"


def _ours(data: Path, out: Path, seconds: float) -> tuple[float, int]:
    """Whole frames a second, and the pixels of one."""
    from vehicle_det.train.recipe import load_recipe

    options = ["--data", data, "--split", "all", "--recipe", "fast", "--device", "cpu", "--threads", os.cpu_count()]
    _python("-m", "vehicle_det", "train", *options, "--minutes", seconds / 60, "--out", out)
    recipe, marks = load_recipe("fast"), list(map(json.loads, (out / "metrics.jsonl").read_text().splitlines()))
    frame_hw, pixels = input_shape((KITTI_CAMERA.height, KITTI_CAMERA.width), recipe.long_side), 0.0
    for earlier, later in pairwise(marks):  # the time up to the first mark is warm-up
        finishing = earlier["seconds"] >= recipe.schedule.finish * seconds
        shapes_hw = ((finishing and recipe.finish) or recipe.augment).shapes_hw or [frame_hw]
        pixels += (later["steps"] - earlier["steps"]) * recipe.schedule.batch * fmean(map(prod, shapes_hw))
    return pixels / prod(frame_hw) / (marks[-1]["seconds"] - marks[0]["seconds"]), prod(frame_hw)


def _theirs(data: Path, threads: int, batches: int) -> float:
    stamps_s = json.loads(_python("-c", PEER, PEERS[0], data, batches, threads).splitlines()[-1])
    return PEER_BATCH / np.diff(stamps_s).min()


def _python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
