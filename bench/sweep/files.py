"""A video file's rate beside that of its slower part. Unlike the other parts, this goes by the wall clock."""

import os
import threading
import time
from collections.abc import Callable
from itertools import islice, product
from pathlib import Path

import numpy as np

from bench.parts import Table
from bench.sweep.rig import Rig
from bench.workloads import resized
from vehicle_det import Detector
from vehicle_det.infer.detector import default_threads
from vehicle_det.stream.assembly import assemble
from vehicle_det.stream.config import CameraConfig, Config, DetectorConfig
from vehicle_det.stream.outputs.config import Outputs
from vehicle_det.stream.sources.opening import open_sources
from vehicle_det.stream.sources.video_file import open_video

TARGET, UHD_HW, PLAYS = 0.8, (2160, 3840), 3


def measure(rig: Rig) -> Table:
    there = resized(rig.frames[:15], UHD_HW)
    uhd, rows, cores = rig.video((there + there[-2:0:-1]) * 3), [], os.cpu_count() or 1
    del there
    for path, threads in product((rig.clip, uhd), sorted({1, default_threads()})):
        frames = [frame.bgr for frame in islice(open_video(path, None).frames(), 8)]
        with Detector(threads=threads) as detector:
            detector(frames[0])
            parts = (
                lambda path=path: sum(1 for _ in open_video(path, None).frames()),
                lambda frames=frames, it=detector: len([it(bgr) for bgr in frames * 8]),
                lambda path=path, threads=threads: _play(rig, path, threads),
            )
            rounds = [[_rate(part) for part in parts] for _ in range(3 if rig.most >= 1000 else 1)]
        (decoding, detection, whole), costs_s = np.median(rounds, axis=0).T
        if threads == 1:
            most, one_core = cores / (costs_s[0] + costs_s[1]), 1 / max(costs_s[:2])
        name, share = f"{frames[0].shape[1]}x{frames[0].shape[0]}", float(whole / min(decoding, detection))
        if share < TARGET:
            rig.gaps.append(f"A {name} file on {threads} thread(s) runs at {share:.0%} of its slower part")
        rates = (f"{rate:.0f}" for rate in (decoding, detection, most, whole))
        rows.append((name, threads, *rates, f"{share:.0%}{' **!**' * (share < TARGET)}", f"{whole / one_core:.0%}"))
    return Table(
        (
            "File",
            "Threads",
            "Decoding",
            "Detection",
            "Both, at best",
            "The daemon",
            "Of the slower part",
            "On one core",
        ),
        rows,
        f"Frames a second; the target is {TARGET:.0%}. Each part alone may use every core. Together they share them, so"
        " the best for both is the number of cores over the two parts' processor time. The last column holds the"
        " daemon to the slower part on one core instead.",
    )


def _play(rig: Rig, path: Path, threads: int) -> int:
    camera = CameraConfig(source=str(path), check_frozen=path == rig.clip)  # the 4K clip is a loop
    outputs = Outputs(jsonl=str(rig.folder() / "out.jsonl"))
    config = Config(detector=DetectorConfig(threads=threads), cameras=(camera,) * PLAYS, outputs=outputs)
    daemon = assemble(*open_sources(config))
    assert daemon.serve(threading.Event()) == []
    return sum(reporter.seen for reporter in daemon.reporters)


def _rate(work: Callable[[], int]) -> tuple[float, float]:
    """Frames a second, and processor seconds a frame. `work` returns its number of frames."""
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    frames = work()
    return frames / (time.perf_counter() - start_s), (time.process_time() - start_cpu_s) / frames
