"""The daemon's latency, start-up and memory: python -m bench.daemon_speed DATA [PART...]

DATA holds video/highway.mp4. The parts are latency, overload and start.
"""

import argparse
import logging
import subprocess
import sys
import time
from collections import deque
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from bench.daemon_soak import memory_mb, road_camera
from tests.stream.rig import Heard, StubDetector, build, serving
from tests.stream.rtsp_camera import RtspCamera
from vehicle_det import Detector
from vehicle_det.stream.assembly import assemble
from vehicle_det.stream.config import CameraConfig, Config
from vehicle_det.stream.perception.config import PerceptionConfig


def latency(clip: Path, seconds: int = 10) -> None:
    calls_ms, output_ms = [], []

    class Timed(Detector):
        def __call__(self, bgr):
            start_s = time.perf_counter()
            found = super().__call__(bgr)
            calls_ms.append((time.perf_counter() - start_s) * 1e3)
            return found

    def note(result):
        if not result.record.reason:
            output_ms.append((time.time_ns() - result.unix_ns) / 1e6)

    for count, fov_deg in ((1, None), (1, 60), (4, 60)):
        calls_ms.clear()
        output_ms.clear()
        config = Config(cameras=(CameraConfig(source="mock", perception=PerceptionConfig(fov_deg=fov_deg)),) * count)
        cameras = [road_camera(clip, fps=30).source for _ in range(count)]
        with serving(assemble(config, cameras, extra_sinks={"jsonl": Heard(note)}, open_detector=Timed)):
            time.sleep(seconds)
        call, (p50, p99) = np.median(calls_ms[30:]), np.percentile(output_ms[30:], (50, 99))
        targets = (" (target under 1)", " (target under 2)") if count == 1 else ("", "")
        print(f"{count} x 720p at 30 frames/s, with tracks{' and range' * bool(fov_deg)}:", end=" ")
        print(f"{len(output_ms) / seconds / count:.1f} records/s each")
        print(f"  Detector call {call:.2f} ms; the daemon adds {p50 - call:.2f} ms{targets[0]}")
        print(f"  capture to output: p50 {p50:.2f} ms, p99 {p99:.2f} ms, ratio {p99 / p50:.2f}{targets[1]}")


def overload(clip: Path, seconds: int = 61) -> None:
    heard = Heard()
    with serving(build([road_camera(clip, fps=30).source], StubDetector(lambda _: time.sleep(0.1)), {"jsonl": heard})):
        time.sleep(seconds)
    early, late = ([it.latency_ms for it in heard.records if 0 <= it.time - at < 1] for at in (1, seconds - 2))
    print(f"A 100 ms model at 30 frames/s: age {np.median(early):.0f} ms after a second,", end=" ")
    print(f"{np.median(late):.0f} ms after a minute; {sum(it.dropped for it in heard.records)} drops counted")


def start(clip: Path) -> None:
    with RtspCamera() as camera:
        camera.start(1280, 720)
        for name, source, frames in (("a video file", clip, 0), ("a 720p RTSP camera", camera.url, 150)):
            start_s = time.monotonic()
            command = [sys.executable, "-m", "vehicle_det", "run", source]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as daemon:
                seen = (line for line in daemon.stdout if b'"status":"ok"' in line)
                next(seen)
                print(f"First result from {name}: {time.monotonic() - start_s:.2f} s (target under 1)")
                if deque(islice(seen, frames), 1):
                    print(f"  peak memory {memory_mb(daemon.pid, 'VmHWM'):.0f} MB (target under 200)")
                daemon.kill()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (latency, overload, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    logging.disable()
    cv2.setNumThreads(1)
    for name in arguments.parts:
        parts[name](arguments.data / "video/highway.mp4")
