"""An H.264 camera on loopback, for the system's Python: rtsp_server.py PORT WIDTH HEIGHT.

Each picture carries the time of its making as a bar code. A line on standard input sets what the camera shows:
live, freeze, loop or cover.
"""

import sys
import threading
import time
from collections import deque

import gi
import numpy as np

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

FPS, STAMP_BITS = 30, 32


class Camera:
    def __init__(self, width, height):
        self.mode = "live"
        self._road = np.random.default_rng(0).integers(40, 200, (height // 16 + 1, width // 16 + 1), np.uint8)
        self._road = self._road.repeat(16, 0).repeat(16, 1)[:height, :width]
        self._recent = deque(maxlen=3)
        self._attached = []

    def picture(self):
        if self.mode == "cover":
            return np.full_like(self._road, 16)
        if self.mode != "live" and self._recent:
            self._recent.rotate(-1 if self.mode == "loop" else 0)
            return self._recent[-1]
        now_ms, (height, width) = round(time.monotonic() * 1e3), self._road.shape
        grey = np.roll(self._road, now_ms // 8, axis=1)
        bits = now_ms >> (np.arange(width) * STAMP_BITS // width) & 1
        grey[: height // 8] = 16 + 219 * bits
        self._recent.append(grey)
        return grey

    def attach(self, _, media):
        source = media.get_element().get_by_name("camera")
        source.connect("need-data", self.supply)
        self._attached += [media, source]  # freeing these on GStreamer's threads can crash the server

    def supply(self, source, _):
        time.sleep(-time.monotonic() % (1 / FPS))
        grey = self.picture()
        source.emit("push-buffer", Gst.Buffer.new_wrapped(grey.tobytes() + b"\x80" * (grey.size // 2)))


def main(port, width, height):
    Gst.init(None)
    camera, factory = Camera(width, height), GstRtspServer.RTSPMediaFactory()
    factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
    factory.set_launch(
        "( appsrc name=camera is-live=true do-timestamp=true format=time"
        f" ! video/x-raw,format=I420,width={width},height={height},framerate={FPS}/1"
        f" ! x264enc tune=zerolatency speed-preset=ultrafast threads=1 key-int-max={FPS} ! rtph264pay name=pay0 )"
    )
    factory.connect("media-configure", camera.attach)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=str(port))
    server.get_mount_points().add_factory("/road", factory)
    if not server.attach(None):
        sys.exit("cannot listen")
    threading.Thread(target=GLib.MainLoop().run, daemon=True).start()
    print("ready", flush=True)
    for line in sys.stdin:
        camera.mode = line.strip()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
