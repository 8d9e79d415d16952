"""Memory over a long run with every output on and one stalled: python -m bench.daemon_soak DATA [FRAMES]

DATA holds video/highway.mp4, and the MQTT broker is Debian's Mosquitto. So that it takes minutes and not an hour, the
camera gives 500 frames/s of 640x360, and the real network looks at each at half of that size.
"""

import argparse
import ctypes
import gc
import logging
import os
import re
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from tests.stream.outputs.test_mqtt import Broker
from tests.stream.rig import MockCamera, serving
from vehicle_det import Detector
from vehicle_det.stream.assembly import assemble, dropped_by_output
from vehicle_det.stream.config import CameraConfig, Config, DetectorConfig
from vehicle_det.stream.digest import Digest
from vehicle_det.stream.outputs.config import Can, Http, Mqtt, Outputs, Rotating
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.sources.video_file import open_video

WARM_UP_FRAMES = 2000


def memory_mb(pid: int, field: str = "VmRSS") -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def road_camera(clip: Path, fps: float, size_wh: tuple[int, int] = (1280, 720)) -> MockCamera:
    """Drives back and forth along the clip, with a row of fresh noise so that no frame repeats."""
    road = [cv2.resize(frame.bgr, size_wh) for frame in islice(open_video(clip, None).frames(), 24)]
    road += road[-2:0:-1]
    rng = np.random.default_rng(0)

    def picture(index: int) -> np.ndarray:
        bgr = road[index % len(road)].copy()
        bgr[:2] = rng.integers(0, 256, bgr[:2].shape, np.uint8)
        return bgr

    return MockCamera(fps, picture)


class SmallDetector(Detector):
    def input_hw(self, frame_hw: tuple[int, int]) -> tuple[int, int]:
        return 192, 320


def main(clip: Path, frames: int, folder: Path, mqtt_port: int) -> None:
    os.mkfifo(unread := folder / "nobody-reads-this")
    outputs = Outputs(
        jsonl=str(unread),
        video=Rotating(str(folder / "drive.mp4"), cap_mb=200),
        mcap=Rotating(str(folder / "drive.mcap"), cap_mb=200),
        can=Can(channel="soak", interface="virtual"),
        mqtt=Mqtt(host="127.0.0.1", port=mqtt_port),
        http=Http(port=0),
    )
    cameras = (CameraConfig(source="mock", perception=PerceptionConfig(fov_deg=60)),)
    config = Config(detector=DetectorConfig(threads=1), cameras=cameras, outputs=outputs)
    camera, digest, samples_mb = road_camera(clip, 500, (640, 360)), Digest(), []
    # Release what decoding the clip left behind, so that it cannot hide a leak.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    with serving(
        assemble(config, [camera.source], extra_sinks={"digest": digest}, open_detector=SmallDetector)
    ) as daemon:
        reporter = daemon.reporters[0]
        while reporter.seen < WARM_UP_FRAMES + frames:
            time.sleep(0.1)
            if reporter.seen > WARM_UP_FRAMES:
                samples_mb.append(memory_mb(os.getpid()))
    # Medians, because a picture more or less is in flight from one moment to the next.
    tenths = [np.median(tenth) for tenth in np.array_split(samples_mb, 10)]
    print(f"{camera.sent} frames sent, {reporter.seen} looked at; outputs dropped {dropped_by_output(daemon)}")
    print(digest.lines()[0])
    print("Memory by tenth of the run, MB:", *(f"{mb:.0f}" for mb in tenths))
    print(f"Spread {max(tenths) - min(tenths):.1f} MB (target under 10)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("frames", type=int, nargs="?", default=100_000)
    arguments = parser.parse_args()
    logging.disable()
    cv2.setNumThreads(1)
    with TemporaryDirectory() as scratch:
        broker = Broker(Path(scratch))
        broker.start("allow_anonymous true\nlog_dest none")
        try:
            main(arguments.data / "video/highway.mp4", arguments.frames, Path(scratch), broker.port)
        finally:
            broker.stop()
