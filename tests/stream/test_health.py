from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.clips import read_clip, write_clip
from tests.stream.rig import moving
from vehicle_det.core.images import read_image
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import demo_scene
from vehicle_det.data.drive.scene import Camera, Scene
from vehicle_det.stream.health import Health
from vehicle_det.stream.sources.video_file import open_video

CAMERA = Camera(320, 180, 277.0, 1.4)
ENCODERS = {"libx264": {"preset": "veryfast"}, "mpeg4": {"g": "12", "qmin": "3", "qmax": "3"}, "mjpeg": {}}


@cache
def road(index=0):
    return render(Scene(CAMERA, demo_scene().actors, 12.0, 8.0), index / 30)[0]


def noisy(bgr, seed, sigma=2.0):
    return np.clip(bgr + np.random.default_rng(seed).normal(0.5, sigma, bgr.shape), 0, 255).astype(np.uint8)


def wiped(bgr, place):
    return cv2.line(bgr.copy(), (160, 180), (40 * place, 0), (10, 10, 10), 12)


def verdicts(pictures, fps=30):
    health = Health(lens=True, frozen=True)
    return [health.check(bgr, index / fps) for index, bgr in enumerate(pictures)]


@given(length=st.integers(1, 60), fps=st.sampled_from([2, 5, 10, 25, 30, 60]))
def test_a_loop_is_blind_within_half_a_second_and_ok_when_it_ends(length, fps):
    order = [*range(60), *(60 - length + index % length for index in range(70)), *range(60, 70)]
    found = verdicts(map(moving, order), fps)
    assert found[:60] == [None] * 60
    assert set(found[60 + fps // 2 - 1 : 130]) == {"frozen"}
    assert found[130:] == [None] * 10


@pytest.mark.parametrize("codec", ENCODERS)
@pytest.mark.parametrize("length", [1, 3, 12])
def test_a_loop_is_blind_though_it_was_compressed_afterwards(tmp_path, codec, length):
    pictures = [road(index) for index in range(12)] + [road(12 - length + index % length) for index in range(45)]
    found = verdicts(read_clip(write_clip(tmp_path / "a.mkv", pictures, codec, options=ENCODERS[codec])))
    assert found[:12] == [None] * 12
    assert set(found[12 + 14 :]) == {"frozen"}


@pytest.mark.parametrize("shifts", [(0, 4, 8), (4, 8, 0), (8, 0, 4)])
def test_a_slow_loop_is_not_taken_for_trembling_wherever_it_starts(shifts):
    blocks = np.random.default_rng(0).integers(40, 200, (23, 40, 1)).repeat(16, 0).repeat(16, 1).repeat(3, 2)
    found = verdicts(noisy(np.roll(blocks, shifts[index % 3], axis=1), index) for index in range(24))
    assert set(found[3 + 14 :]) == {"frozen"}


@pytest.mark.parametrize(
    "picture",
    [
        pytest.param(lambda i: noisy(road(), i, 0.5), id="faint noise"),
        pytest.param(lambda i: noisy(road(), i // 3), id="each frame three times"),
        pytest.param(lambda i: noisy(road() * (0.8, 1.0, 0.9)[i % 3], i), id="flickering lamps"),
        pytest.param(lambda i: noisy(np.roll(road(), (0, 1, -1)[i % 3], axis=0), i), id="an idling engine"),
        pytest.param(lambda i: noisy(road() * 0.2, i), id="dusk"),
        pytest.param(lambda i: noisy(wiped(road(), abs(i % 16 - 8)), i), id="wipers"),
    ],
)
def test_a_stop_at_a_red_light_is_not_blind(picture):
    assert set(verdicts([road(2), road(1), *map(picture, range(45))])) == {None}


@pytest.mark.parametrize("codec", ENCODERS)
def test_a_recorded_stop_is_not_blind(tmp_path, codec):
    clip = write_clip(tmp_path / "a.mkv", [noisy(road(), seed) for seed in range(60)], codec, options=ENCODERS[codec])
    assert set(verdicts(read_clip(clip))) == {None}


def test_a_still_scene_is_ok_again_within_half_a_second():
    found = verdicts([road()] * 20 + [noisy(road(), seed) for seed in range(20)])
    assert (found[19], set(found[20 + 14 :])) == ("frozen", {None})


@pytest.mark.parametrize("at", range(1, 12))
def test_a_key_frame_does_not_delay_noticing_a_freeze(at):
    refinements = [noisy(road(9), seed, 0.4) for seed in range(4)]
    pictures = [*map(road, range(10)), *[road(9)] * at, *refinements, *[refinements[-1]] * 20]
    assert set(verdicts(pictures)[10 + 12 :]) == {"frozen"}


def test_a_ticking_clock_does_not_hide_a_frozen_picture():
    pictures = [cv2.putText(road().copy(), str(i // 30), (2, 12), 0, 0.4, (255, 255, 255)) for i in range(90)]
    assert set(verdicts(pictures)[15:]) == {"frozen"}


GLOW = np.linspace(0, 1, 320)[None, :, None] ** 2 * np.ones((180, 1, 1)) * (10, 20, 160)


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (lambda: np.zeros((180, 320, 3), np.uint8), "covered"),
        (lambda: noisy(np.full((180, 320, 3), 25), 0, 10), "covered"),
        (lambda: noisy(np.full((180, 320, 3), (60, 90, 120)), 0), "covered"),
        (lambda: noisy(np.full((180, 320, 1), 30), 0, 25).repeat(3, axis=2), "covered"),
        (lambda: noisy(road() * 0.3, 0, 15), None),
        (lambda: noisy(GLOW, 0), "covered"),
        (lambda: cv2.putText(np.zeros((720, 1280, 3), np.uint8), "12:00:01", (9, 30), 0, 1, (255,) * 3), "covered"),
        (lambda: np.full((2, 2, 3), 90, np.uint8), "covered"),
        (lambda: noisy(np.full((180, 320, 3), 250), 0), "dazzled"),
        (lambda: noisy(road() * 2.0 + 100, 0), "dazzled"),
        (lambda: cv2.copyMakeBorder(road()[60:156], 0, 224, 0, 0, cv2.BORDER_CONSTANT, value=(255,) * 3), None),
        (lambda: render(Scene(CAMERA, (), 10.0, 1.0), 0.0)[0], None),
        (lambda: None, "unreadable"),
    ],
)
def test_one_picture(picture, reason):
    assert verdicts([picture()]) == [reason]


def test_checks_can_be_turned_off():
    health = Health(lens=False, frozen=False)
    assert {health.check(np.zeros((9, 9, 3), np.uint8), time_s) for time_s in range(9)} == {None}


def test_real_roads_by_day_and_night_are_not_blind(real_data):
    stills = sorted((real_data / "bdd100k/images/train").iterdir())
    assert {verdicts([read_image(path)])[0] for path in stills} == {None}
    frames = islice(open_video(real_data / "video/highway.mp4", None).frames(), 100)
    assert set(verdicts((frame.bgr for frame in frames), 25)) == {None}
