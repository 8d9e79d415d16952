"""The tests that open pipelines need an OpenCV with GStreamer, such as Debian's. Software stands in for NVIDIA's."""

import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vehicle_det.core.errors import SourceError
from vehicle_det.stream import gstreamer
from vehicle_det.stream.gstreamer import JETSON, Elements, pipeline

RED = "videotestsrc is-live=true pattern=red"
SOFTWARE = Elements(
    csi=f"{RED} name=sensor{{index}}",
    csi_caps="video/x-raw,format=NV12",
    usb=f"{RED} name={{device}} ! jpegenc",
    jpeg="jpegparse ! jpegdec",
    scale="videoconvert ! videoscale add-borders=false",
)
AWKWARD_NAMES = ["plain", "two words", 'a" ! fakesink name="b', "back\\slash\\", "50% #1 'é' (x);y=z,", '\\"']
RTSP_SERVER = """
import gi, sys
gi.require_version("Gst", "1.0"), gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer
Gst.init(None)
server, factory = GstRtspServer.RTSPServer(address="127.0.0.1", service="0"), GstRtspServer.RTSPMediaFactory()
factory.set_launch(sys.argv[1])
factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
server.get_mount_points().add_factory("/road", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
"""

real = pytest.mark.skipif(not gstreamer.has_gstreamer(), reason="this OpenCV was built without GStreamer")


@pytest.fixture
def machine(monkeypatch):
    def become(jetson, with_gstreamer=True):
        monkeypatch.setattr(gstreamer, "is_jetson", lambda: jetson)
        monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: with_gstreamer)

    return become


def frames(description, limit):
    capture = cv2.VideoCapture(description, cv2.CAP_GSTREAMER)
    assert capture.isOpened()
    found = []
    while len(found) < limit and (frame := capture.read()[1]) is not None:
        found.append(frame)
    capture.release()
    return found


def assert_red(description, size_hw):
    found = np.array(frames(description, 2))
    assert found.shape == (2, *size_hw, 3)
    np.testing.assert_allclose(found.mean(axis=(0, 1, 2)), (0, 0, 255), atol=30)


def record(path, middle):
    source = "videotestsrc num-buffers=12 pattern=ball ! video/x-raw,width=320,height=240"
    subprocess.run(
        f"gst-launch-1.0 -q {source} ! {middle} ! filesink location=clip".split(), cwd=path.parent, check=True
    )
    return str((path.parent / "clip").rename(path))


def test_a_csi_camera_on_a_jetson(machine):
    machine(jetson=True)
    assert pipeline("csi:1", (1080, 1920), 29.97).split(" ! ") == [
        "nvarguscamerasrc sensor-id=1",
        "video/x-raw(memory:NVMM),format=NV12,width=1920,height=1080,framerate=2997/100",
        *JETSON.scale.split(" ! "),
        "video/x-raw,format=BGRx",
        "videoconvert",
        "video/x-raw,format=BGR",
        "appsink drop=true max-buffers=1 sync=false",
    ]


@pytest.mark.parametrize("source", ["usb:97", "USB:97", "usb: 97", "97", "/dev/video97"])
def test_the_names_of_a_usb_camera(machine, source):
    machine(jetson=True)
    assert 'device="/dev/video97" ! image/jpeg' in pipeline(source)


def test_a_file_drops_no_frame(machine):
    machine(jetson=True)
    assert "drop" not in pipeline(__file__).rpartition("!")[2]


@pytest.mark.parametrize("source", ["usb:0", "0", "/dev/video0", "rtsp://127.0.0.1/a", __file__])
@pytest.mark.parametrize(("jetson", "with_gstreamer"), [(False, True), (True, False)])
def test_opencv_opens_what_has_no_hardware_path(machine, source, jetson, with_gstreamer):
    machine(jetson, with_gstreamer)
    assert pipeline(source) is None


@pytest.mark.parametrize("source", ["http://127.0.0.1/a.mjpg", "absent.mp4", str(Path(__file__).parent)])
def test_other_sources_are_left_to_opencv_on_a_jetson_too(machine, source):
    machine(jetson=True)
    assert pipeline(source) is None


@pytest.mark.parametrize(
    ("source", "jetson", "with_gstreamer", "cause"),
    [
        ("csi:0", False, True, "not a Jetson"),
        ("csi:0", True, False, "built without it"),
        ("gst:videotestsrc", False, False, "built without it"),
        ("gst: ", False, True, "followed by a pipeline"),
        ("csi:front", True, True, "by its number"),
        ("csi:0 ! fakesink", True, True, "by its number"),
        ("usb:-1", True, True, "by its number"),
    ],
)
def test_a_source_that_cannot_work_names_the_cause(machine, source, jetson, with_gstreamer, cause):
    machine(jetson, with_gstreamer)
    with pytest.raises(SourceError, match=cause):
        pipeline(source)


@real
@pytest.mark.skipif(sys.base_prefix != "/usr", reason="needs the system's python3-gi")
@given(st.text(st.sampled_from(list("ab !\"'\\=,;()%é@:&?")), max_size=12))
def test_gstreamer_reads_an_address_back_as_it_was_typed(text):
    pytest.importorskip("gi").require_version("Gst", "1.0")
    from gi.repository import Gst

    Gst.init(None)
    address = f"rtsp://127.0.0.1/road?{text}"
    parsed = Gst.parse_launch(pipeline(address, elements=SOFTWARE))  # never started
    (source,) = (each for each in parsed.children if each.get_name().startswith("rtspsrc"))
    assert source.get_property("location") == address


@real
@pytest.mark.parametrize(("source", "size_hw"), [("csi:0", (120, 160)), ("csi:0", None), ("usb:97", (120, 160))])
def test_a_camera_gives_bgr_of_the_size_asked_for(source, size_hw):
    assert_red(pipeline(source, size_hw, 30, SOFTWARE), size_hw or gstreamer.CAMERA_HW)


@real
def test_a_usb_camera_without_motion_jpeg_or_the_size_asked_for_is_not_stretched(monkeypatch):
    monkeypatch.setattr(gstreamer, "_pixel_formats", lambda device: [b"YUYV"])
    camera = replace(SOFTWARE, usb=f"{RED} ! video/x-raw,format=YUY2,width=320,height=240 ! identity")
    assert_red(pipeline("usb:97", (90, 160), None, camera), (240, 320))


@real
@pytest.mark.parametrize("ending", ["", " ! videoconvert ! video/x-raw,format=BGR ! appsink"])
def test_a_users_own_pipeline(ending):
    assert_red(pipeline(f"gst:{RED} ! video/x-raw,width=64,height=48{ending}"), (48, 64))


@real
@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_file_comes_whole_whatever_its_name(tmp_path, name):
    found = frames(pipeline(record(tmp_path / name, "x264enc ! mp4mux"), (120, 160), None, SOFTWARE), 99)
    assert np.shape(found) == (12, 120, 160, 3)


@real
@pytest.mark.parametrize(
    "middle", ["jpegenc ! avimux", "vp8enc ! m. audiotestsrc num-buffers=9 ! vorbisenc ! webmmux name=m"]
)
def test_other_containers(tmp_path, middle):
    assert np.shape(frames(pipeline(record(tmp_path / "road", middle), elements=SOFTWARE), 99)) == (12, 240, 320, 3)


@real
def test_a_phones_file_comes_upright(tmp_path):
    path, one = Path(record(tmp_path / "road", "x264enc ! mp4mux")), 1 << 16
    plain, turned = (struct.pack(">5i", *matrix) for matrix in ((one, 0, 0, 0, one), (0, one, 0, -one, 0)))
    before, tag, track = path.read_bytes().partition(b"tkhd")
    path.write_bytes(before + tag + track.replace(plain, turned, 1))
    assert np.shape(frames(pipeline(str(path), elements=SOFTWARE), 99)) == (12, 320, 240, 3)


@real
def test_an_rtsp_camera_with_sound():
    video = f"{RED} ! video/x-raw,width=320,height=240,format=I420 ! x264enc tune=zerolatency key-int-max=5"
    media = f"( audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0 {video} ! rtph264pay name=pay1 pt=96 )"
    with subprocess.Popen(["/usr/bin/python3", "-c", RTSP_SERVER, media], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = f"rtsp://127.0.0.1:{int(server.stdout.readline())}/road"
            assert_red(pipeline(address, (120, 160), None, SOFTWARE), (120, 160))
        finally:
            server.kill()
