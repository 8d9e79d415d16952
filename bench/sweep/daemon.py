"""The vehicle's side: the detector, the daemon and its outputs."""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from math import prod
from statistics import fmean

import cv2
import numpy as np

from bench import workloads
from bench.daemon_soak import road_camera
from bench.parts import Table
from bench.sweep.rig import Rig, Row, call_s, children_s, duration
from tests.stream import rtsp_camera
from tests.stream.rig import Heard, serving, wait_until
from vehicle_det import Detector
from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import demo_scene
from vehicle_det.infer.catalog import shipped_names
from vehicle_det.infer.suppress import suppress
from vehicle_det.stream.assembly import assemble
from vehicle_det.stream.config import CameraConfig, Config

SIZES_HW, OBJECTS, CAMERAS = ((240, 320), (720, 1280), (2160, 3840)), (0, 20, 200), (1, 4)
CALIBRATED = {"perception": {"fov_deg": 60, "height_m": 1.4}}
LIVE_FRAMES = 60  # from each camera
CROWD_SCORE, ENCODER_WARM_UP = 0.1, 4


def pictures(rig: Rig) -> Table:
    def in_python(folder):
        with Detector() as detector:
            return sum(len(detector(read_image(path))) for path in folder.iterdir())

    folders = [rig.pictures(count, rig.folder()) for count in rig.counts]
    rows = [
        Row("`run FOLDER`", [rig.command_s("run", folder, "--jsonl", "out.jsonl") for folder in folders]),
        Row("`Detector`: open, read and detect", [call_s(partial(in_python, folder)) for folder in folders]),
    ]
    return rig.table("Pictures", [f"{count:,}" for count in rig.counts], rig.counts, rows, "JPEG files of 1242x375.")


def sizes(rig: Rig) -> Table:
    footage = [workloads.resized(rig.frames[:15], hw) for hw in SIZES_HW]
    clips = list(map(rig.video, footage))
    rows = [
        Row("`run`, 15 frames", [rig.command_s("run", clip, "--jsonl", "out.jsonl") for clip in clips]),
        Row("`run --video`, 15 frames", [rig.command_s("run", clip, "--video", "out.mp4") for clip in clips]),
    ]
    for name in shipped_names():
        with Detector(name, threads=1) as detector:
            rows.append(Row(f'`Detector("{name}")`, a frame', [_frame_s(detector, each) for each in footage]))
    for name, label in ("video", "video"), ("mcap", "mcap"), ("http", "watched http"):
        rows.append(Row(f"The {label} output, a frame", [_output_s(rig, name, each, 10) for each in footage]))
    columns = [f"{width}x{height}" for height, width in SIZES_HW]
    return rig.table("Frame size", columns, list(map(prod, SIZES_HW)), rows, "The work is the pixels.")


def objects(rig: Rig) -> Table:
    costs_s, seen, tile = [], [], _best_tile()
    for count in OBJECTS:
        clip, records = rig.video([_crowd(tile, count)] * 30), rig.folder() / "out.jsonl"
        camera = {"source": str(clip), "check_lens": False, "check_frozen": False} | CALIBRATED
        config = rig.config(cameras=[camera], outputs={"jsonl": str(records), "video": "out.mp4"})
        costs_s.append(rig.command_s("run", "--config", config, "--min-score", CROWD_SCORE))
        seen.append(round(fmean(len(json.loads(line)["objects"]) for line in records.read_text().splitlines())))
    frames = workloads.resized(rig.frames, workloads.HW)
    rows = [
        Row(f"`run` with range and video, 30 frames; it saw {seen[0]}, {seen[1]} and {seen[2]}", costs_s),
        Row("Suppression, a frame", [call_s(partial(suppress, workloads.candidates(n), 0.25)) for n in OBJECTS]),
        Row("Tracks, range and warnings, a frame", [_perception_s(count) for count in OBJECTS]),
    ]
    for name in workloads.OUTPUTS:
        if all(costs_s := [_output_s(rig, name, frames, count) for count in OBJECTS]):
            rows.append(Row(f"The {'watched ' * (name == 'http')}{name} output, a frame", costs_s))
    return rig.table("Objects", list(map(str, OBJECTS)), OBJECTS, rows, "Frames of 1280x720.")


def cameras(rig: Rig) -> Table:
    rows = [Row("The daemon, on 1280x720 frames from memory", [_live_s(rig, count) for count in CAMERAS])]
    if rtsp_camera.is_installed():
        rows.append(Row("`run`, on 320x240 RTSP streams", [_rtsp_s(count) for count in CAMERAS]))
    note = f"Until each camera has {LIVE_FRAMES} records with objects, at 30 frames/s."
    return rig.table("Live cameras", list(map(str, CAMERAS)), CAMERAS, rows, note)


def outputs(rig: Rig) -> Table:
    frames = workloads.resized(rig.frames, workloads.HW)
    camera, rows = {"source": str(rig.video(frames))} | CALIBRATED, []
    for name in workloads.OUTPUTS:
        with workloads.output_table(name, folder := rig.folder()) as table:
            if table:
                cost_s = rig.command_s("run", "--config", rig.config(cameras=[camera], outputs=table))
                bytes_an_hour = sum(path.stat().st_size for path in folder.glob("out.*")) / len(frames) * 30 * 3600
                rows.append((name, duration(cost_s), f"{bytes_an_hour / 1e9:.2g}" if bytes_an_hour else ""))
    return Table(
        ("Output", f"`run`, {len(frames)} frames", "GB an hour"), rows, "The clip at 1280x720 and 30 frames/s."
    )


def _frame_s(detector: Callable[[Pixels], object], frames: Sequence[Pixels]) -> float:
    detector(frames[0])
    turns = cycle(frames)
    return call_s(lambda: detector(next(turns)))


def _output_s(rig: Rig, name: str, frames: Sequence[Pixels], count: int) -> float | None:
    results = workloads.results(frames, count)
    with workloads.output(name, rig.folder()) as write:
        for result in islice(results, ENCODER_WARM_UP if write else 0):
            write(result)
        return write and call_s(lambda: write(next(results)))


def _perception_s(count: int) -> float:
    return fmean([call_s(call, 1e-9) for call in islice(workloads.traffic(count), 90)][30:])


def _crowd(tile: Pixels, count: int) -> Pixels:
    road = np.full((*workloads.HW, 3), 110, np.uint8)
    for row, column in (divmod(index, 16) for index in range(count)):
        road[55 * (12 - row) : 55 * (13 - row), 80 * column : 80 * (column + 1)] = tile
    return road


def _best_tile() -> Pixels:
    """The drawn object of which the model sees most in a crowd."""
    bgr, truth = render(demo_scene(), 0.0)
    margins = np.tile(truth.xyxy[:, 2:] - truth.xyxy[:, :2], 2) * (-0.12, -0.12, 0.12, 0.12)
    boxes = np.maximum(truth.xyxy + margins, 0).astype(int)[truth.visible > 0.9]
    tiles = [cv2.resize(bgr[top:bottom, left:right], (80, 55)) for left, top, right, bottom in boxes]
    with Detector(min_score=CROWD_SCORE) as detector:
        return max(tiles, key=lambda tile: len(detector(_crowd(tile, OBJECTS[-1]))))


def _live_s(rig: Rig, count: int) -> float:
    sources, heard = [road_camera(rig.clip, fps=30).source for _ in range(count)], Heard()
    config, start_s = Config(cameras=(CameraConfig(source="mock"),) * count), time.process_time()
    with serving(assemble(config, sources, extra_sinks={"jsonl": heard})):
        wait_until(lambda: sum(record.status == "ok" for record in heard.records) >= LIVE_FRAMES * count)
    return time.process_time() - start_s


def _rtsp_s(count: int) -> float:
    with ExitStack() as stack:
        servers = [stack.enter_context(rtsp_camera.RtspCamera()) for _ in range(count)]
        for server in servers:
            server.start()
        command, before_s = [sys.executable, "-m", "vehicle_det", "run", *(each.url for each in servers)], children_s()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as daemon:
            lines = islice(daemon.stdout, 10 * LIVE_FRAMES * count)  # a blind camera has records too
            seen = len(list(islice((line for line in lines if b'"status":"ok"' in line), LIVE_FRAMES * count)))
            daemon.send_signal(signal.SIGTERM)
            daemon.communicate()
        assert seen == LIVE_FRAMES * count, f"only {seen} records had objects"
        return children_s() - before_s
