"""Starts, breaks and mends rtsp_server.py."""

import signal
import socket
import subprocess
import time
from pathlib import Path

import numpy as np

SYSTEM_PYTHON = "/usr/bin/python3"
NEEDS = "Debian's python3-gi, python3-numpy, gir1.2-gst-rtsp-server-1.0 and gstreamer1.0-plugins-{base,good,ugly}"
STAMP_BITS = 32


def is_installed():
    check = "import gi, numpy; gi.require_version('GstRtspServer', '1.0')"
    return (
        Path(SYSTEM_PYTHON).exists()
        and not subprocess.run([SYSTEM_PYTHON, "-Ic", check], capture_output=True).returncode
    )


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def age_s(bgr):
    """How long ago the server made this picture."""
    height, width = bgr.shape[:2]
    bits = bgr[height // 16, ((np.arange(STAMP_BITS) + 0.5) * width / STAMP_BITS).astype(int), 1] > 128
    stamp_ms = sum(1 << place for place, bit in enumerate(bits.tolist()) if bit)
    return (time.monotonic() * 1e3 + 1 - stamp_ms) % 2**STAMP_BITS / 1e3


class RtspCamera:
    def __init__(self):
        self.port = unused_port()
        self.url = f"rtsp://admin:hunter2@127.0.0.1:{self.port}/road"
        self._process = None

    def start(self, width=320, height=240):
        command = [
            SYSTEM_PYTHON,
            "-I",
            Path(__file__).with_name("rtsp_server.py"),
            *map(str, (self.port, width, height)),
        ]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._process.stdout.readline() == "ready\n"

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def revive(self):
        """Whether it had to be started again: GStreamer's server does not always survive a stall."""
        if died := self._process.poll() is not None:
            self.kill()
            self.start()
        return died

    def stall(self):
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def show(self, mode):
        print(mode, file=self._process.stdin, flush=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
