"""From the camera to the outputs, on one thread. Frames are 1280x720 unless a case names a size."""

import threading
from itertools import count, cycle

import cv2
import numpy as np
import pytest

from bench import workloads
from tests.stream.clips import write_clip
from vehicle_det import Detector
from vehicle_det.core.letterbox import input_shape, letterbox
from vehicle_det.infer.catalog import shipped_names
from vehicle_det.infer.suppress import suppress
from vehicle_det.stream.assembly import assemble
from vehicle_det.stream.config import CameraConfig, Config, DetectorConfig
from vehicle_det.stream.digest import Digest
from vehicle_det.stream.health import Health
from vehicle_det.stream.outputs.overlay import annotate
from vehicle_det.stream.sources.opening import open_sources
from vehicle_det.stream.sources.pictures import open_pictures
from vehicle_det.stream.sources.video_file import open_video

SIZES_HW = {"320x240": (240, 320), "1280x720": (720, 1280), "3840x2160": (2160, 3840)}
LIBRARIES = {"can": "can", "mqtt": "paho", "mcap": "mcap", "http": "prometheus_client"}
ROUNDS = 150

by_size = pytest.mark.parametrize("hw", SIZES_HW.values(), ids=SIZES_HW)
by_objects = pytest.mark.parametrize("objects", [0, 20, 200], ids="{} objects".format)
by_model = pytest.mark.parametrize("model", shipped_names())


@pytest.fixture(scope="module")
def frames():
    return workloads.drawn_drive()


@pytest.fixture(scope="module")
def clip(frames, tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "drive.mp4", frames, options={"preset": "veryfast"})


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_read_a_picture(benchmark, frames, suffix, tmp_path):
    cv2.imwrite(str(path := tmp_path / f"frame.{suffix}"), frames[0])
    assert len(benchmark(lambda: list(open_pictures([path], None).frames()))) == 1


def test_decode_12_frames(benchmark, clip):
    assert benchmark(lambda: sum(1 for _ in open_video(clip, None).frames())) == 12


@by_size
def test_check_for_blindness(benchmark, frames, hw):
    health, turns, ticks = Health(True, True), cycle(workloads.resized(frames[:4], hw)), count()

    def fresh():
        bgr, tick = next(turns), next(ticks)
        bgr[0, :8, 0] = list(tick.to_bytes(8, "little"))
        return (bgr, tick / 1e4), {}  # too short a time for the loop to count as frozen

    assert benchmark.pedantic(health.check, setup=fresh, rounds=ROUNDS) is None


@by_size
def test_letterbox(benchmark, frames, hw):
    benchmark(letterbox, cv2.resize(frames[0], hw[::-1]), np.empty((*input_shape(hw, 736), 3), np.uint8))


@by_model
def test_bare_network(benchmark, frames, model):
    from vehicle_det.bench.timing import TimedDetector

    with TimedDetector(model, threads=1) as detector:
        detector(frames[0])
        benchmark.extra_info.update(backend=detector.backend, precision=detector.spec.precision)
        benchmark(detector.runner.bare.run)


@by_objects
def test_suppress(benchmark, objects):
    assert len(benchmark(suppress, workloads.candidates(objects), 0.25)) >= 0.9 * objects


@by_model
def test_whole_call(benchmark, frames, model):
    with Detector(model, threads=1) as detector:
        detector(frames[0])
        turns = cycle(frames)
        benchmark(lambda: detector(next(turns)))


@by_objects
def test_track_range_and_warn(benchmark, objects):
    calls = workloads.traffic(objects)
    users, _ = benchmark.pedantic(lambda call: call(), setup=lambda: ((next(calls),), {}), rounds=ROUNDS)
    assert len(users) == objects


def test_draw_20_objects(benchmark, frames):
    benchmark(annotate, next(workloads.results(frames, 20)), workloads.HW)


@pytest.mark.parametrize("name", workloads.OUTPUTS)
def test_write_20_objects(benchmark, frames, name, tmp_path):
    pytest.importorskip(LIBRARIES.get(name, "av"))
    results = workloads.results(frames, 20)
    with workloads.output(name, tmp_path) as write:
        if write is None:
            pytest.skip("needs Mosquitto")
        benchmark.pedantic(write, setup=lambda: ((next(results),), {}), rounds=ROUNDS // 3, warmup_rounds=2)


def test_open_a_model(benchmark):
    def open_model():
        with Detector(threads=1) as detector:
            detector.prepare(workloads.HW)

    benchmark.pedantic(open_model, rounds=5, warmup_rounds=1)


def test_whole_daemon_on_12_frames(benchmark, clip):
    config = Config(detector=DetectorConfig(threads=1), cameras=(CameraConfig(source=str(clip)),))

    def play():
        return assemble(*open_sources(config), extra_sinks={"digest": Digest()}).serve(threading.Event())

    assert benchmark.pedantic(play, rounds=5, warmup_rounds=1) == []
