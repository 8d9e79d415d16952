"""A Jetson's path for video files, with software elements in place of NVIDIA's."""

import os

import cv2
import numpy as np
import pytest

from tests.stream.clips import write_clip
from tests.stream.rig import moving
from tests.stream.test_gstreamer import SOFTWARE
from tests.stream.test_sources import KINDS, read
from vehicle_det.stream import gstreamer
from vehicle_det.stream.sources import video_file

pytestmark = pytest.mark.skipif(not gstreamer.has_gstreamer(), reason="this OpenCV was built without GStreamer")
NAMES = ["a.mp4", "a.mkv", "a.avi"]


@pytest.fixture(autouse=True)
def jetson(monkeypatch):
    monkeypatch.setattr(gstreamer, "is_jetson", lambda: True)
    monkeypatch.setattr(gstreamer, "JETSON", SOFTWARE)


@pytest.mark.parametrize("name", NAMES)
def test_a_whole_file_gives_every_frame_scaled_and_at_its_time(tmp_path, name):
    frames, error = read(write_clip(tmp_path / name, **KINDS[name]), size=(80, 48))
    assert error is None
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(60) / 30, abs=0.001)
    for index, frame in enumerate(frames):
        assert cv2.absdiff(frame.bgr, cv2.resize(moving(index), (80, 48))).mean() < 15


@pytest.mark.parametrize("name", NAMES)
def test_a_cut_file_does_not_pass_as_whole(tmp_path, name):
    path = write_clip(tmp_path / name, **KINDS[name])
    os.truncate(path, int(path.stat().st_size * 0.7))
    frames, error = read(path, size=(80, 48))
    assert "cut short" in error
    assert (frames[0].bgr.shape, frames[-1].bgr) == ((48, 80, 3), None)


def test_a_pipeline_that_ends_early_leaves_blind_frames(tmp_path, monkeypatch):
    short = f"videotestsrc num-buffers=20 ! video/x-raw,format=BGR ! {gstreamer.EVERY_SINK}"
    monkeypatch.setattr(video_file, "pipeline", lambda *_: short)
    assert "40 of 60 frames are unreadable" in read(write_clip(tmp_path / "a.mp4"))[1]


def test_the_cpu_decodes_what_gstreamer_cannot(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(video_file, "pipeline", lambda *_: "nosuchelement ! appsink")
    frames, error = read(write_clip(tmp_path / "a.mp4"))
    assert (len(frames), error) == (60, None)
    assert "the CPU decodes it" in caplog.text
