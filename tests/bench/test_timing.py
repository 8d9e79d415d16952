"""On a clock that the test moves."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.bench.boards import ORIN_NANO
from tests.infer.tensorrt.machines import put_files
from vehicle_det.bench import measure, timing
from vehicle_det.infer import detector as detector_module

FRAMES = [np.zeros((64, 64, 3), np.uint8)]


@pytest.fixture
def rig(root, monkeypatch):
    """A detector whose stages take 1 ms, `network_s()` and 3 ms."""
    rig = SimpleNamespace(now_s=0.0, network_s=lambda: 0.006)

    def taking(duration_s, work):
        def slow(*arguments):
            rig.now_s += duration_s()
            return work(*arguments)

        return slow

    run = taking(lambda: rig.network_s(), lambda: np.float32([[8, 8, 40, 40, 0.9, 0, 0]]))
    runner = SimpleNamespace(pixels=FRAMES[0].copy(), run=run, close=lambda: None)
    monkeypatch.setattr(timing, "perf_counter", lambda: rig.now_s)
    monkeypatch.setattr(detector_module, "OnnxRunner", lambda *_, **__: runner)
    monkeypatch.setattr(detector_module, "letterbox", taking(lambda: 0.001, detector_module.letterbox))
    monkeypatch.setattr(detector_module, "suppress", taking(lambda: 0.003, detector_module.suppress))
    rig.detector = timing.TimedDetector(threads=1)
    return rig


def test_each_stage_gets_its_own_time_and_the_warm_up_none(rig):
    rig.network_s = lambda: 9.0 if rig.now_s < 1 else 0.006
    timing.warm_up(rig.detector, FRAMES, 0.4)
    found = timing.time_detector(rig.detector, FRAMES, 0.395)
    assert (found.frames, found.fps, found.latency_ms.max, found.objects_per_frame) == (40, 100, 10, 1)
    stages = {name: latency.p50 for name, latency in found.stages_ms.items()}
    assert stages == {"preprocess": 1, "network": 6, "postprocess": 3}
    assert timing.time_calls(rig.detector.runner.bare.run, 0.1).mean == 6


def test_a_sustained_run_shows_the_board_slowing_as_it_heats(rig, root):
    def heating():
        if 1.5 < rig.now_s < 1.52:
            hot = {"thermal_zone4/temp": "99000\n", "cooling_device2/cur_state": "3\n"}
            put_files(root / "sys/class/thermal", hot)
        return 0.016 if rig.now_s > 1.5 else 0.006

    put_files(root, ORIN_NANO)
    rig.network_s = heating
    run = measure._sustain(rig.detector, FRAMES, 3)
    first, last = run.windows[0].telemetry, run.windows[-1].telemetry
    assert (len(run.windows), run.slowest_fps, run.slowdown_percent) == (10, 50, 50)
    assert (first.temperature_c, first.throttling, first.joules_per_frame) == (54, [], 0.12)
    assert (last.temperature_c, last.throttling, last.joules_per_frame) == (99, ["devfreq-17000000.gpu"], 0.24)


def test_percentiles_are_in_milliseconds():
    assert timing.summarise(np.arange(101)[::-1] / 1e3) == timing.Latency(50, 50, 90, 99, 100)


@given(st.lists(st.floats(0, 100), min_size=1, max_size=50))
def test_percentiles_are_in_order(durations_s):
    found = timing.summarise(durations_s)
    assert found.p50 <= found.p90 <= found.p99 <= found.max == pytest.approx(max(durations_s) * 1e3, abs=1e-4)
