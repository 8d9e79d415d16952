import os
import sys

import pytest

from tests.infer.tensorrt.machines import gpu, jetson, put_files, root  # noqa: F401
from vehicle_det.stream import gstreamer

# ruff: noqa: F811

CAMERAS = {
    "sys/class/video4linux/video0/name": "vi-output, imx219 9-0010\n",
    "sys/class/video4linux/video1/name": "Dash Cam\n",
    "sys/class/video4linux/video1/index": "0\n",
    "sys/class/video4linux/video2/name": "Dash Cam\n",
    "sys/class/video4linux/video2/index": "1\n",
    "dev/video0": "",
    "dev/video1": "",
    "tmp/argus_socket": "",
}


@pytest.fixture
def board(gpu, jetson, monkeypatch):
    """A Jetson with nothing wrong."""
    put_files(jetson, {**CAMERAS, "bin/gst-inspect-1.0": '#!/bin/sh\n[ "$2" != "$ABSENT_ELEMENT" ]\n'})
    (jetson / "bin/gst-inspect-1.0").chmod(0o755)
    monkeypatch.setenv("PATH", f"{jetson / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: True)
    return jetson


def problem(cli, level="problem"):
    """The one finding that is not ok, with the remedy under it."""
    status, out, _ = cli("doctor")
    finding, remedy = (line for line in out.splitlines() if not line.startswith("ok"))
    assert finding.startswith(level)
    assert status == (level == "problem")
    return f"{finding} {remedy}"


def test_a_sound_board(cli, board):
    status, out, _ = cli("doctor")
    assert status == 0
    assert all(line.startswith("ok") for line in out.splitlines())
    for fact in ("Orin Nano", "6.1 or 6.2 (L4T 36.4.4)", "10.3.0", "12.6 on Orin", "nvvidconv", "MAXN_SUPER"):
        assert fact in out
    assert "csi:0 is vi-output" in out and "usb:1 is Dash Cam" in out and "usb:2" not in out


def test_a_machine_without_a_gpu_has_no_problem(cli, root):
    status, out, _ = cli("doctor")
    assert status == 0
    assert "not a Jetson" in out and "run on the CPU" in out


def test_an_old_jetpack(cli, board):
    put_files(board, {"etc/nv_tegra_release": "# R35 (release), REVISION: 4.1, GCID: 1\n"})
    assert "flash JetPack 6.1" in problem(cli)


def test_a_slow_power_mode_gets_the_number_that_this_board_uses(cli, board):
    put_files(board, {"var/lib/nvpmodel/status": "pmode:0000 fmode:quiet"})
    assert "nvpmodel -m 2" in problem(cli, "note")


@pytest.mark.parametrize(
    ("module", "remedy"), [("tensorrt", "nvidia-jetpack"), ("cuda.bindings", "[tensorrt]"), ("cv2", "nvidia-jetpack")]
)
def test_a_missing_package(cli, board, monkeypatch, module, remedy):
    monkeypatch.setitem(sys.modules, module, None)
    assert remedy in problem(cli)


def test_an_image_without_the_library_that_tensorrt_links_to(cli, board, monkeypatch):
    put_files(board, {"python/tensorrt.py": "raise ImportError('libnvdla_compiler.so: cannot open shared object')"})
    monkeypatch.syspath_prepend(board / "python")
    monkeypatch.delitem(sys.modules, "tensorrt")
    assert "apt install nvidia-l4t-dla-compiler" in problem(cli)


def test_a_gpu_that_does_not_start(cli, board, gpu):
    gpu.fail("cuInit")
    assert "video and render" in problem(cli)


def test_an_opencv_that_hides_jetpacks(cli, board, monkeypatch):
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: False)
    assert "pip uninstall" in problem(cli)


def test_a_missing_element(cli, board, monkeypatch):
    monkeypatch.setenv("ABSENT_ELEMENT", "nvv4l2decoder")
    assert "nvidia-l4t-gstreamer" in problem(cli)


@pytest.mark.parametrize(("gone", "remedy"), [("dev/video1", "usermod"), ("tmp/argus_socket", "nvargus-daemon")])
def test_a_camera_that_cannot_be_opened(cli, board, gone, remedy):
    (board / gone).unlink()
    assert remedy in problem(cli)
