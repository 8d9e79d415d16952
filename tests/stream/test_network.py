import logging
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice

import cv2
import pytest

from tests.stream.clips import write_clip
from tests.stream.rig import Heard, StubDetector, build, moving, serving, wait_until
from tests.stream.rtsp_camera import NEEDS, RtspCamera, is_installed
from vehicle_det.stream.config import CameraConfig, Config
from vehicle_det.stream.sources.frames import RefusedError
from vehicle_det.stream.sources.opening import open_sources


def live(url):
    return open_sources(Config(cameras=(CameraConfig(source=url),)))[1][0]


@pytest.fixture
def web_camera(tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401 if self.path == "/locked" else 200)
            if self.path == "/stream":
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                if self.path == "/clip":
                    self.wfile.write(write_clip(tmp_path / "clip.mkv").read_bytes())
                for index in count() if self.path == "/stream" else ():
                    jpeg = cv2.imencode(".jpg", moving(index, (96, 160 if index < 10 else 200)))[1].tobytes()
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                    self.wfile.write(head + jpeg + b"\r\n")
                    time.sleep(0.005)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://admin:hunter2@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_motion_jpeg_may_change_size_and_has_no_clock_to_trust(web_camera):
    frames = list(islice(live(f"{web_camera}/stream").connect(), 12))
    assert [frame.bgr.shape[1] for frame in frames] == [160] * 10 + [200] * 2
    assert {frame.time_s for frame in frames} == {None}


@pytest.mark.parametrize(("path", "cause"), [("locked", "401"), ("clip", "is a recording")])
def test_a_refusal_names_its_cause_but_no_password(web_camera, path, cause):
    with pytest.raises(RefusedError, match=cause) as refusal:
        next(live(f"{web_camera}/{path}").connect())
    assert "hunter2" not in str(refusal.value)


def test_a_real_rtsp_camera_is_absent_stalls_dies_and_returns_at_another_size(caplog, capfd):
    if not is_installed():
        pytest.skip(f"needs {NEEDS}")
    caplog.set_level(logging.INFO)
    heard = Heard()
    with RtspCamera() as camera, serving(build([live(camera.url)], StubDetector(), {"jsonl": heard})):
        heard.next(reason="no_signal")
        camera.start(320, 240)
        heard.next(5, status="ok", width=320)
        camera.stall()
        heard.next(3, status="blind", width=None)
        camera.resume()
        seen = len(heard.records)
        wait_until(lambda: not camera.revive() and any(it.status == "ok" for it in heard.records[seen:]))
        camera.kill()
        heard.next(3, reason="no_signal")
        camera.start(480, 272)
        heard.next(5, status="ok", width=480)
    assert "Connection refused" in caplog.text
    assert "hunter2" not in caplog.text + str(capfd.readouterr()) + str(heard.records)
