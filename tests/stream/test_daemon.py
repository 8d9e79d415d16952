import socket
import threading
import time
from itertools import pairwise

import numpy as np
import pytest

from tests.stream.rig import Heard, MockCamera, StubDetector, build, index_of, moving, serving, wait_until
from vehicle_det.core.errors import ModelError, OutputError
from vehicle_det.stream import daemon as daemon_module
from vehicle_det.stream import eye, feed, outlet
from vehicle_det.stream.feed import Lag
from vehicle_det.stream.sources.frames import Frame, Live, Recording

NEVER_STALE = {"max_age_s": 60}


@pytest.fixture
def heard(monkeypatch):
    for name in ("test", "jsonl"):  # so that a busy machine drops none of what is heard
        monkeypatch.setitem(outlet.DEPTH_BY_OUTPUT, name, 10**6)
    yield (heard := Heard())
    for camera in {record.camera for record in heard.records}:
        own = [record for record in heard.records if record.camera == camera]
        assert all(b.frame == a.frame + 1 + b.dropped and b.time >= a.time for a, b in pairwise(own))
        assert all((it.status == "blind") == (it.objects is None) == (it.reason is not None) for it in own)


@pytest.fixture
def gate():
    """Holds whoever waits for it, at most until the test ends."""
    yield (gate := threading.Event())
    gate.set()


@pytest.fixture
def told(tmp_path, monkeypatch):
    """Returns what systemd has been told since the last call."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        monkeypatch.chdir(tmp_path)
        manager.bind("notify")
        manager.setblocking(False)
        monkeypatch.setenv("NOTIFY_SOCKET", "notify")
        monkeypatch.setenv("WATCHDOG_USEC", "200000")

        def drain():
            try:
                return [manager.recv(99).decode(), *drain()]
            except BlockingIOError:
                return []

        yield drain


def recording(count):
    return Recording(lambda: (Frame(moving(index), index / 30, "clip") for index in range(count)), 30, count)


def wait_for_a_whole_turn(daemon):
    """Of the main loop, so that nothing that it decided before is still to be sent."""
    turns, tick = [], daemon.watches[0].tick
    daemon.watches[0].tick = lambda: turns.append(tick())
    wait_until(lambda: turns)


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("attribute", "fault", "reason"),
    [
        ("mode", "absent", "no_signal"),
        ("mode", "hang", "hung"),
        ("picture", lambda index: moving(0), "frozen"),
        ("picture", lambda index: moving(index % 3), "frozen"),
        ("picture", lambda index: np.zeros((96, 160, 3), np.uint8), "covered"),
        ("picture", lambda index: np.full((96, 160, 3), 255, np.uint8), "dazzled"),
        ("picture", lambda index: None, "unreadable"),
        ("picture", lambda index: fail(RuntimeError("the driver broke")), "no_signal"),
    ],
)
def test_blind_records_keep_coming_while_a_fault_lasts(heard, attribute, fault, reason):
    camera = MockCamera()
    with serving(build([camera.source], StubDetector(), {"test": heard})):
        assert heard.next(status="ok").objects[0].label == "car"
        setattr(camera, attribute, fault)
        heard.next(3, reason=reason)
        camera.mode, camera.picture = "live", moving
        heard.next(status="ok")
    assert heard.closed


def test_a_camera_may_be_absent_at_first_and_return_at_another_size(heard):
    camera = MockCamera(mode="absent")
    with serving(build([camera.source], StubDetector(), {"test": heard})):
        assert heard.next(reason="no_signal").width is None
        wait_until(lambda: camera.connections > 5)
        camera.mode = "live"
        heard.next(status="ok", width=160)
        camera.picture = lambda index: moving(index, (120, 200))
        heard.next(status="ok", width=200)


def test_a_read_that_never_returns_is_left_behind(heard, gate, monkeypatch):
    monkeypatch.setattr(feed, "STUCK_S", 0.1)
    camera = MockCamera()
    camera.picture = lambda index: gate.wait() if camera.connections == 1 else moving(index)
    with serving(build([camera.source], StubDetector(), {"test": heard})):
        heard.next(status="ok")


def test_a_dead_or_slow_camera_does_not_hold_up_another(heard, gate):
    dead, slow, healthy = MockCamera(mode="absent"), MockCamera(picture=lambda i: moving(i, (64, 64))), MockCamera()
    detector = StubDetector(lambda bgr: len(bgr) == 64 and gate.wait())
    with serving(build([dead.source, slow.source, healthy.source], detector, {"test": heard})):
        heard.next(camera="cam0", reason="no_signal")
        heard.next(camera="cam1", reason="stale")
        heard.next(20, camera="cam2", status="ok")
        gate.set()


def test_the_newest_frame_wins_and_drops_are_counted(heard):
    camera, looked_at = MockCamera(fps=200), []

    def slowly(bgr):
        looked_at.append(index_of(bgr))
        wait_until(lambda: camera.sent > looked_at[-1] + 4 or len(looked_at) > 10)

    with serving(build([camera.source], StubDetector(slowly), {"jsonl": heard}, **NEVER_STALE)):
        wait_until(lambda: len(heard.records) > 10)
    assert all(later - earlier >= 3 for earlier, later in pairwise(looked_at[:10]))
    assert [record.frame for record in heard.records[:10]] == looked_at[:10]


def test_a_result_that_comes_too_late_is_blind(heard):
    with serving(
        build([MockCamera().source], StubDetector(lambda _: time.sleep(0.1)), {"test": heard}, max_age_s=0.05)
    ):
        heard.next(2, reason="stale", width=160)
    assert {record.status for record in heard.records} == {"blind"}


def test_frames_that_waited_in_a_buffer_are_blind_and_lead_to_a_new_connection(heard):
    connections = []

    def connect():
        connections.append(None)
        for index in range(10**6):
            time.sleep(0.01)
            yield Frame(moving(index + 10**6 * len(connections)), time.monotonic() - 5 * (index >= 5), "mock")

    with serving(build([Live("mock", connect)], StubDetector(), {"test": heard})):
        heard.next(reason="stale", width=160)
        wait_until(lambda: len(connections) > 1)
        heard.next(status="ok")


def test_lag_follows_a_backlog_but_not_a_drifting_clock():
    lag = Lag()
    assert max(lag.update(second * 0.9999, 500 + second) for second in range(20_000)) < 1e-6
    assert lag.update(20_000 * 0.9999, 500 + 20_002) == pytest.approx(2, abs=0.01)


def test_an_inference_fault_is_blind_and_starves_the_watchdog(heard, told):
    detector = StubDetector(lambda _: fail(RuntimeError("illegal address")))
    with serving(build([MockCamera().source], detector, {"test": heard})) as daemon:
        heard.next(reason="fault")
        wait_for_a_whole_turn(daemon)
        told()
        heard.next(20, reason="fault")
        assert told() == []
        detector.before = lambda _: None
        heard.next(status="ok")
        wait_until(lambda: "WATCHDOG=1" in told())


def test_a_hung_inference_starves_the_watchdog_and_does_not_prevent_stopping(heard, told, gate, monkeypatch):
    monkeypatch.setattr(eye, "MAX_INFERENCE_S", 0.05)
    monkeypatch.setattr(daemon_module, "GRACE_S", 0.3)
    with serving(build([MockCamera().source], StubDetector(lambda _: gate.wait()), {"test": heard})) as daemon:
        wait_until(lambda: not daemon.eyes[0].works())
        wait_for_a_whole_turn(daemon)
        told()
        heard.next(3, reason="stale")
        assert told() == []
    assert told() == ["STOPPING=1"]


@pytest.mark.parametrize("mode", ["live", "absent"])
def test_an_engine_build_or_an_absent_camera_keeps_systemd_content(heard, told, gate, monkeypatch, mode):
    monkeypatch.setattr(eye, "MAX_INFERENCE_S", 0.05)
    with serving(build([MockCamera(mode=mode).source], StubDetector(prepare=lambda _: gate.wait()), {"test": heard})):
        heard.next(2, status="blind")
        assert wait_until(told)[0] == "READY=1"
        wait_until(lambda: "WATCHDOG=1" in told())
        gate.set()


def test_a_model_that_cannot_be_prepared_ends_the_run(heard):
    detector = StubDetector(prepare=lambda _: fail(ModelError("no engine")))
    with pytest.raises(ModelError, match="no engine"):
        build([MockCamera().source], detector, {"test": heard}).serve(threading.Event())
    assert heard.closed


def test_a_stalled_output_drops_its_oldest_results_and_holds_up_nothing(heard, gate):
    stalled = Heard(lambda _: gate.wait())
    with serving(build([MockCamera().source], StubDetector(), {"jsonl": heard, "video": stalled})) as daemon:
        heard.next(30, status="ok")
        wait_until(lambda: daemon.outlets[1].dropped > 20)
        gate.set()
    assert stalled.records[1].frame > 20
    assert len(stalled.records) + daemon.outlets[1].dropped == len(heard.records)


def test_an_output_that_never_returns_does_not_prevent_stopping(gate, monkeypatch):
    monkeypatch.setattr(daemon_module, "GRACE_S", 0.1)
    camera = MockCamera(mode="absent")  # its records come from the thread that stops, so none comes later
    with serving(build([camera.source], StubDetector(), {"video": Heard(lambda _: gate.wait())})) as daemon:
        wait_until(lambda: daemon.outlets[0].dropped)
    assert daemon.outlets[0].dropped == daemon.reporters[0].seen + daemon.reporters[0].blind.total()


def test_a_full_disk_does_not_stop_a_live_run_and_is_logged_once(heard, caplog):
    heard.before = lambda _: fail(OutputError("no space left"))
    with serving(build([MockCamera().source], StubDetector(), {"jsonl": heard})) as daemon:
        wait_until(lambda: daemon.outlets[0].dropped > 10)
        heard.before = lambda _: None
        heard.next(status="ok")
    assert caplog.text.count("no space left") == 1


def test_a_recording_loses_no_record_to_a_slow_output(heard):
    heard.before = lambda _: time.sleep(0.002)
    assert build([recording(50), recording(20)], StubDetector(), {"video": heard}).serve(threading.Event()) == []
    assert [record.frame for record in heard.records] == [*range(50), *range(20)]


def test_a_recording_beside_a_dead_camera_is_whole(heard):
    with serving(build([MockCamera(mode="absent").source, recording(50)], StubDetector(), {"test": heard})):
        wait_until(lambda: sum(it.camera == "cam1" and it.status == "ok" for it in heard.records) == 50)
        heard.next(camera="cam0", reason="no_signal")


def test_what_a_recording_lost_is_reported_and_the_rest_goes_on(heard):
    full = Heard(lambda _: fail(OutputError("no space left")))
    detector = StubDetector(lambda bgr: index_of(bgr) == 7 and fail(ModelError("not finite")))
    problems = build([recording(20)], detector, {"jsonl": heard, "video": full}).serve(threading.Event())
    assert problems == ["inference failed: not finite", "no space left"]
    assert [record.reason for record in heard.records] == [None] * 7 + ["fault"] + [None] * 12


def test_a_recording_stops_when_no_output_is_left():
    full = Heard(lambda _: fail(OutputError("no space left")))
    assert build([recording(10**9)], StubDetector(), {"jsonl": full}).serve(threading.Event()) == ["no space left"]
