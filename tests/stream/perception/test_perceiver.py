import math

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.perception.boxes import DASH, HW, detections, drive, footage, perceiver
from vehicle_det.data.drive import scenarios

CAR = (600, 350, 690, 440, 0.9, 0)


@st.composite
def any_box(draw):
    left, right = sorted(draw(st.lists(st.floats(0, 1280, width=32), min_size=2, max_size=2, unique=True)))
    top, bottom = sorted(draw(st.lists(st.floats(0, 720, width=32), min_size=2, max_size=2, unique=True)))
    return left, top, right, bottom, draw(st.floats(0.001, 1)), draw(st.integers(0, 3))


@given(st.lists(any_box(), max_size=6), st.lists(st.tuples(st.floats(-0.1, 0.7), st.integers(0, 6)), max_size=12))
@pytest.mark.filterwarnings("error")
def test_any_boxes_give_finite_numbers_and_distinct_ids(boxes, steps):
    eyes, time_s = perceiver(min_score=0.001, classes=("car", "person", "rider", "cone"), **DASH), 0.0
    for dt, first in steps:
        time_s += dt
        users, _ = eyes.update(detections(*boxes[first:]), time_s, HW)
        ids = [user.track_id for user in users if user.track_id]
        assert len(users) == len(boxes[first:])
        assert len(ids) == len(set(ids))
        assert all(math.isfinite(value) for user in users for value in msgspec.structs.astuple(user)[3:] if value)
        assert all(user.range_m is None or user.range_m > 0 for user in users)


@pytest.mark.parametrize("sequential", [False, True])
@pytest.mark.parametrize(("min_score", "scores"), [(0.001, [0.9, 0.2, 0.0015]), (0.5, [0.9])])
def test_exactly_the_detectors_boxes_are_reported(sequential, min_score, scores):
    eyes = perceiver(sequential, min_score, **DASH)
    users, _ = eyes.update(detections(CAR, (1, 2, 3.456, 4, 0.2, 1), (5, 6, 7, 8, 0.0015, 2)), 0, HW)
    assert [user.score for user in users] == scores
    assert [user.xyxy for user in users] == [CAR[:4], (1, 2, 3.46, 4), (5, 6, 7, 8)][: len(scores)]
    assert eyes.detector_min_score <= min_score


def test_min_score_hides_boxes_and_changes_no_warning():
    plain, strict = (drive(footage(scenarios.stopped_car(30)), min_score=score) for score in (0.35, 0.95))
    assert not any(users for _, users, _ in strict)
    assert [warnings for *_, warnings in plain] == [warnings for *_, warnings in strict] != [[]] * len(plain)


def test_without_a_calibration_nothing_is_guessed():
    for _, (car,), warnings in drive(footage(scenarios.stopped_car(30)), fov_deg=None, height_m=None):
        assert (car.range_m, car.lateral_m, car.closing_mps, car.ttc_s, warnings) == (None,) * 5


@pytest.mark.parametrize("settings", [{"sequential": False}, {"tracking": False}])
def test_without_tracking_there_is_range_and_no_more(settings):
    for _, (car,), warnings in drive(footage(scenarios.stopped_car(30)), **settings)[:90]:
        assert car.range_m > 0
        assert (car.track_id, car.closing_mps, car.ttc_s, warnings) == (None,) * 4


@pytest.mark.parametrize("settings", [{"warnings": False}, {"classes": ("scratch",)}])
def test_warnings_that_cannot_come_are_none_not_empty(settings):
    frames = drive(footage(scenarios.stopped_car(30)), **settings)
    assert {(users[0].track_id, warnings) for _, users, warnings in frames} == {(1, None)}


def test_frames_too_far_apart_to_show_speed_give_none_for_warnings():
    assert [warnings for *_, warnings in drive(list(footage(scenarios.stopped_car(30)))[::30])[1:]] == [None] * 4


@pytest.mark.parametrize(("blind_s", "same_track"), [(0.1, True), (0.5, False)])
def test_nothing_coasts_through_a_blind_spell(blind_s, same_track):
    eyes, seen = perceiver(**DASH), []
    for time_s, found in footage(scenarios.stopped_car(30)):
        if 3 <= time_s < 3 + blind_s:
            eyes.blind()
        else:
            seen.append(eyes.update(found, time_s, HW))
    ((before,), warned), ((after,), silent) = seen[89:91]
    assert (len(warned), silent) == (1, [])
    assert (after.track_id == before.track_id) == (after.ttc_s is not None) == same_track
    assert seen[110][1]


def test_a_new_frame_size_starts_afresh():
    eyes = perceiver(**DASH)
    first, second = (eyes.update(detections(CAR), t, hw)[0][0] for t, hw in [(0, HW), (0.1, (1080, 1920))])
    assert first.track_id != second.track_id
    assert second.range_m > 1.3 * first.range_m
