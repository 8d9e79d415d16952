"""Processor time and disk space that each output takes, on 720p road video with ten objects.

python bench/output_costs.py DATA
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import cv2

from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.outputs.config import Can, Http, Outputs
from vehicle_det.stream.outputs.opening import open_sinks
from vehicle_det.stream.outputs.overlay import annotate
from vehicle_det.stream.record import Record, Result, RoadUser

FRAMES, FPS, HEIGHT, WIDTH = 150, 30, 720, 1280
USERS = [RoadUser("car", 0.9, (120.0 * i, 400.0, 120.0 * i + 90, 470.0), i, 20.0, i - 5.0, 3.0, 6.7) for i in range(10)]


def results(video: Path):
    capture = cv2.VideoCapture(str(video))
    facts = {"camera": "front", "source": video.name, "width": WIDTH, "height": HEIGHT, "latency_ms": 5.0, "dropped": 0}
    for frame in range(FRAMES):
        record = Record(frame=frame, time=frame / FPS, status="ok", reason=None, objects=USERS, warnings=[], **facts)
        yield Result(record, cv2.resize(capture.read()[1], (WIDTH, HEIGHT)), time.time_ns())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with video/highway.mp4")
    video = parser.parse_args().data / "video" / "highway.mp4"
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        paths = {"jsonl": f"{folder}/out.jsonl", "video": f"{folder}/out.mp4", "mcap": f"{folder}/out.mcap"}
        outputs = Outputs(**paths, can=Can("bench", "virtual"), http=Http(port=0))
        sinks = open_sinks(outputs, {"front": FPS}, ROAD_CLASSES, False, dict)
        jobs = {name: sink.write for name, sink in sinks.items()}
        jobs["overlay"] = lambda result: annotate(result, (HEIGHT, WIDTH))
        spent_s = {name: [] for name in jobs}
        for result in results(video):
            for name, job in jobs.items():
                started_s = time.thread_time()
                job(result)
                spent_s[name].append(time.thread_time() - started_s)
        for sink in sinks.values():
            sink.close()
        for name, times_s in spent_s.items():
            line = f"{name:8} {statistics.median(times_s) * 1e3:5.2f} ms a frame"
            if name in paths:
                line += f"  {Path(paths[name]).stat().st_size / FRAMES * FPS * 3600 / 1e9:5.2f} GB an hour"
            print(line)


if __name__ == "__main__":
    main()
