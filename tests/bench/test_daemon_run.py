import time

import pytest

from tests.stream.rig import MockCamera, StubDetector, moving
from vehicle_det.bench import daemon_run
from vehicle_det.bench import footage as footage_module
from vehicle_det.bench.daemon_run import time_daemon
from vehicle_det.bench.footage import Footage, open_footage
from vehicle_det.core.errors import ModelError
from vehicle_det.stream.config import CameraConfig


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """However loaded the machine, no frame goes stale."""
    monkeypatch.setattr(daemon_run, "CameraConfig", lambda **keys: CameraConfig(max_age_s=60, **keys))


def live(camera):
    return Footage("mock", [moving(0)], camera.source, is_replayed=True)


def test_a_slow_model_drops_frames_and_its_time_is_in_the_latency():
    run = time_daemon(StubDetector(lambda bgr: time.sleep(0.1)), live(MockCamera(fps=200)), 0.3)
    assert run.dropped > 0 and run.camera_fps > run.fps and run.latency_ms.p50 >= 99


def test_a_covered_camera_has_no_latency():
    run = time_daemon(StubDetector(), live(MockCamera(picture=lambda index: moving(index) * 0)), 0.01)
    assert (run.frames, run.latency_ms, list(run.blind)) == (0, None, ["covered"])


def test_a_camera_that_is_lost_ends_the_run(monkeypatch):
    monkeypatch.setattr(daemon_run, "PATIENCE_S", 0.05)
    monkeypatch.setattr(daemon_run, "CameraConfig", CameraConfig)
    run = time_daemon(StubDetector(), live(MockCamera(mode="absent")), 0.01)
    assert (run.camera_fps, run.latency_ms, list(run.blind)) == (0, None, ["no_signal"])


def test_a_fault_is_an_error_and_no_figure():
    with pytest.raises(ModelError, match="inference failed"):
        time_daemon(StubDetector(lambda bgr: 1 / 0), live(MockCamera()), 0.01)


def test_a_camera_is_read_live_and_its_password_is_kept_out(monkeypatch):
    camera = MockCamera(fps=1000)
    monkeypatch.setattr(footage_module, "open_sources", lambda config: (config, [camera.source]))
    footage = open_footage("rtsp://me:secret@localhost/front", None)
    assert (footage.name, len(footage.frames), footage.camera) == ("rtsp://localhost/front", 32, camera.source)
    assert time_daemon(StubDetector(), footage, 0.01).frames > 0
