import os
from contextlib import suppress

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.clips import write_clip
from tests.stream.rig import index_of, moving
from vehicle_det.core.errors import SourceError
from vehicle_det.stream.config import CameraConfig, Config
from vehicle_det.stream.secrets import without_secrets
from vehicle_det.stream.sources import frames as limits
from vehicle_det.stream.sources.frames import Live
from vehicle_det.stream.sources.opening import open_sources

INDEX_FIRST = {"container_options": {"movflags": "faststart"}}
KINDS = {
    "a.mp4": INDEX_FIRST,
    "a.mkv": {},
    "a.avi": {"codec": "mjpeg"},
    "b.avi": {"codec": "mpeg4"},
    "a.flv": {},
}


def opened(*sources, **camera):
    return open_sources(Config(cameras=tuple(CameraConfig(source=str(it), **camera) for it in sources)))[1]


def read(source, **camera):
    """The frames, and the error that came after them."""
    frames = []
    try:
        frames.extend(opened(source, **camera)[0].frames())
    except SourceError as error:
        return frames, str(error)
    return frames, None


@pytest.mark.parametrize(("name", "how"), [*KINDS.items(), ("a.ts", {}), ("mp4.jpg", {"format": "mp4"})])
def test_a_whole_video_gives_every_frame_at_its_time(tmp_path, name, how):
    frames, error = read(write_clip(tmp_path / name, **how))
    assert error is None
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(60) / 30, abs=0.001)
    assert all(np.abs(frame.bgr - moving(index).astype(int)).mean() < 15 for index, frame in enumerate(frames))


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("kept", [0.6, 0.9])
def test_a_cut_video_does_not_pass_as_whole(tmp_path, name, kept):
    path = write_clip(tmp_path / name, **KINDS[name])
    os.truncate(path, int(path.stat().st_size * kept))
    frames, error = read(path)
    assert "cut short" in error or "damaged" in error
    assert frames[0].bgr is not None
    assert frames[-1].bgr is None


@pytest.mark.parametrize("name", KINDS)
def test_damage_blinds_a_video_up_to_its_next_key_frame(tmp_path, name):
    path = write_clip(tmp_path / name, **KINDS[name])
    with av.open(str(path)) as container:
        key = bytes([packet for packet in container.demux() if packet.is_keyframe][2])
    path.write_bytes(path.read_bytes().replace(key, key[: len(key) // 2].ljust(len(key), b"\0")))
    frames, error = read(path)
    assert "is damaged" in error
    assert 1 <= sum(frame.bgr is None for frame in frames) <= 18
    assert frames[0].bgr is not None and frames[-1].bgr is not None


@pytest.mark.parametrize("first_sample", [0, 2000])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, first_sample):
    with av.open(str(tmp_path / "a.mkv"), "w") as output:
        video, sound = output.add_stream("mpeg4", 30, width=160, height=96), output.add_stream("aac", 8000)
        for index in range(10):
            output.mux(video.encode(av.VideoFrame.from_ndarray(moving(index), "bgr24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, first_sample
        output.mux([*video.encode(), *sound.encode(silence), *sound.encode()])
    frames, error = read(tmp_path / "a.mkv")
    assert (len(frames), error) == (10, None)


def test_a_title_in_another_encoding_is_no_damage(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as output:
        video = output.add_stream("mpeg4", 30, width=160, height=96)
        output.metadata["title"] = video.metadata["title"] = "Stra?e"
        output.mux([*video.encode(av.VideoFrame.from_ndarray(moving(0), "bgr24")), *video.encode()])
    saved = (tmp_path / "a.avi").read_bytes()
    assert b"Stra?e" in saved
    (tmp_path / "a.avi").write_bytes(saved.replace(b"Stra?e", "Straße".encode("cp1252")))
    frames, error = read(tmp_path / "a.avi")
    assert (len(frames), error) == (1, None)


def test_a_phone_video_is_turned_upright(tmp_path):
    path = write_clip(tmp_path / "a.mp4")
    level = np.array([1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30], ">i4").tobytes()
    clockwise = np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4").tobytes()
    path.write_bytes(clockwise.join(path.read_bytes().rsplit(level, 1)))
    upright = cv2.rotate(moving(0), cv2.ROTATE_90_CLOCKWISE).astype(int)
    assert np.abs(read(path)[0][0].bgr - upright).mean() < 15


def test_a_given_rate_replaces_the_files_own(tmp_path):
    assert read(write_clip(tmp_path / "a.mjpeg", codec="mjpeg"), fps=10)[0][-1].time_s == pytest.approx(5.9)


def test_a_folder_goes_by_content_and_in_name_order(tmp_path):
    for index, name in enumerate(["10.jpg", "2", "9.dat", os.fsdecode(b"\xff.png")]):
        cv2.imencode(".png", moving(index))[1].tofile(tmp_path / name)
    (tmp_path / "notes.txt").write_text("not a picture")
    (tmp_path / "._10.jpg").write_text("what macOS leaves behind")
    frames, error = read(tmp_path)
    assert ([index_of(frame.bgr) for frame in frames], error) == ([0, 1, 2, 3], None)
    assert (frames[0].source, frames[3].source) == (f"{tmp_path}/10.jpg", f"{tmp_path}/\\xff.png")
    assert [(index_of(it.bgr), it.time_s) for it in read(tmp_path, fps=2)[0][:3]] == [(1, 0), (2, 0.5), (0, 1)]


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize(
    "spoil",
    [lambda it: it[: len(it) // 2], lambda it: it[:3000] + it[4000:], lambda it: b"", lambda it: b"text"],
    ids=["cut", "a piece missing", "empty", "text"],
)
def test_a_damaged_picture_is_reported_and_the_rest_are_read(tmp_path, suffix, spoil):
    whole = cv2.imencode(suffix, moving(0))[1].tobytes()
    for name, content in zip("abc", (whole, spoil(whole), whole), strict=True):
        (tmp_path / f"{name}{suffix}").write_bytes(content)
    frames, error = read(tmp_path)
    assert [frame.bgr is None for frame in frames] == [False, True, False]
    assert "1 of 3" in error and f"b{suffix}" in error


@pytest.mark.parametrize("flag", [cv2.IMWRITE_JPEG_PROGRESSIVE, cv2.IMWRITE_JPEG_RST_INTERVAL])
@pytest.mark.parametrize("trailer", [b"", b"\0" * 99, b"\xff\xd8\xff\xe1 what a phone appends"])
def test_an_unusual_jpeg_is_not_taken_for_damaged(tmp_path, flag, trailer):
    (tmp_path / "a.jpg").write_bytes(cv2.imencode(".jpg", moving(0), [flag, 1])[1].tobytes() + trailer)
    assert read(tmp_path / "a.jpg")[1] is None


def test_frames_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PIXELS", 100)
    cv2.imwrite(str(tmp_path / "a.png"), moving(0))
    assert "larger than the limit" in read(tmp_path / "a.png")[1]
    assert "larger than the limit" in read(write_clip(tmp_path / "a.mp4"))[1]


def test_single_pictures_in_a_row_are_one_camera(tmp_path):
    cv2.imwrite(str(picture := tmp_path / "a.png"), moving(0))
    sources = opened(picture, picture, write_clip(tmp_path / "a.mp4"), picture)
    assert [source.length for source in sources] == [2, 60, 1]


@pytest.mark.parametrize("source", ["99", "usb:99", "/dev/video99", "RTSP://127.0.0.1/a", "http://127.0.0.1/a"])
def test_a_live_source_may_be_absent(source):
    assert isinstance(opened(source)[0], Live)


def test_no_damage_crashes_the_reader(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    for name, how in KINDS.items():
        whole = write_clip(tmp_path / name, [moving(index) for index in range(8)], **how).read_bytes()
        for _ in range(20):
            at = rng.integers(min(len(whole), 2000))
            (tmp_path / name).write_bytes(whole[:at] + rng.bytes(16) + whole[at + 16 :])
            with suppress(SourceError):
                outcomes.add(read(tmp_path / name)[1] is None)
    assert False in outcomes


@given(st.text("abc@/:#?&= %\"'", max_size=8), st.text("abc@/:#?&= %\"'", max_size=8))
def test_no_password_is_left_in_a_url(before, after):
    assert without_secrets(f"rtsp://admin:{before}hunter2{after}@127.0.0.1:554/a") == "rtsp://127.0.0.1:554/a"


@pytest.mark.parametrize(
    "address",
    [
        "http://127.0.0.1/v.cgi?user=admin&pwd=hunter2&rate=5",
        "rtsp://127.0.0.1/user=admin_password=hunter2_channel=1",
        "srt://127.0.0.1:9000?passphrase=hunter2",
        'gst:rtspsrc location=rtsp://127.0.0.1/a user-pw="a hunter2" ! decodebin',
        "gst:rtspsrc location=rtsp://admin:hunter2@127.0.0.1/a ! decodebin",
        "rtsp:/admin:hunter2@127.0.0.1/a",
        "rtsp//admin:hunter2@127.0.0.1/a",
        "admin:hunter2@127.0.0.1/a",
    ],
)
def test_other_spellings_of_a_password(address):
    assert "hunter2" not in without_secrets(address)
    assert "127.0.0.1" in without_secrets(address)
