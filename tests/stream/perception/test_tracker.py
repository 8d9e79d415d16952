import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.perception.boxes import HW, detections, footage, perceiver
from vehicle_det.data.drive import scenarios
from vehicle_det.stream.perception.filters import Accelerating, Steady
from vehicle_det.stream.perception.tracker import MAX_TRACKS, Tracker

CAR, PERSON, RIDER = range(3)


def box(x, score=0.9, class_id=CAR, y=300):
    return x, y, x + 50, y + 50, score, class_id


def follow(frames, **settings):
    """Each (time, boxes) frame's ids."""
    eyes = perceiver(**settings)
    return [[user.track_id for user in eyes.update(detections(*rows), time_s, HW)[0]] for time_s, rows in frames]


def test_ids_follow_capture_time_across_dropped_frames():
    times_s = [0, 0.03, 0.07, 0.1, 0.13, 0.17, 0.5, 0.53, 0.9]
    assert follow((t, [box(100 + 400 * t), box(230 + 400 * t, 0.8)]) for t in times_s) == [[1, 2]] * len(times_s)


def test_boxes_need_not_overlap_from_frame_to_frame():
    assert follow((i / 10, [box(100 + 60 * i)]) for i in range(8)) == [[1]] * 8


def test_objects_that_cross_keep_their_ids():
    assert follow((i / 10, [box(100 + 20 * i), box(490 - 20 * i, 0.8)]) for i in range(20)) == [[1, 2]] * 20


def test_a_street_has_one_id_for_each_actor():
    scene, eyes = scenarios.passing_traffic(50), perceiver()
    users = (user for t, found in footage(scene, 1.0, 0.1) for user in eyes.update(found, t, HW)[0])
    ids = {user.track_id for user in users if user.xyxy[0] > 0 and user.xyxy[2] < HW[1]}
    assert 6 <= len(ids) <= len(scene.actors)


def test_weak_boxes_keep_a_track_alive_but_start_none():
    frames = [(i / 10, [box(100, 0.9 if i in (0, 1, 29) else 0.2), box(600, 0.15)]) for i in range(30)]
    assert follow(frames, min_score=0.1) == [[1, None]] * 30
    assert follow(frames) == [[1], [1]] + [[]] * 27 + [[1]]


def test_a_box_that_starts_a_track_has_its_id_at_once():
    assert follow((i / 10, [box(100, 0.4)]) for i in range(3)) == [[1], [1], [1]]


@pytest.mark.parametrize(("back_s", "track_id"), [(0.9, 1), (1.5, 2), (-5.0, 2)])
def test_an_id_survives_only_a_short_absence(back_s, track_id):
    frames = [(0, [box(100)]), (0.1, [box(100)]), (0.2, []), (back_s, [box(100)])]
    assert follow(frames) == [[1], [1], [], [track_id]]


def test_a_track_keeps_its_class_while_the_detector_wavers():
    eyes, wavering = perceiver(), [RIDER, PERSON, RIDER, PERSON, PERSON, RIDER, RIDER, PERSON] * 4
    users = [eyes.update(detections(box(100, 0.7, c)), i / 10, HW)[0][0] for i, c in enumerate(wavering)]
    assert {(user.track_id, user.label) for user in users} == {(1, "rider")}


def test_a_wrong_first_class_is_put_right_under_a_new_id():
    eyes = perceiver()
    users = [eyes.update(detections(box(100, 0.7, RIDER if i else PERSON)), i / 10, HW)[0][0] for i in range(10)]
    assert {(user.track_id, user.label) for user in users} == {(1, "person"), (2, "rider")}


def test_one_object_boxed_as_person_and_as_rider_makes_one_track():
    assert follow((i / 10, [box(100, 0.8, RIDER), box(101, 0.7, PERSON)]) for i in range(4)) == [[1, None]] * 4


def test_a_car_does_not_inherit_a_persons_track():
    assert follow([(0, [box(100, class_id=PERSON)]), (0.1, [box(100)])]) == [[1], [2]]


@pytest.mark.parametrize(("dt", "most"), [(0.1, 100), (1e-4, MAX_TRACKS)])
def test_state_is_bounded(dt, most):
    tracker, peak = Tracker(range(3000), 0.35, 1.0), 0
    for frame in range(150):
        tracker.update(detections(*(box(60 * i, class_id=20 * frame + i) for i in range(20))), frame * dt, HW)
        peak = max(peak, len(tracker.tracks))
    assert 20 < peak <= most


@given(st.lists(st.tuples(st.floats(0.01, 0.5), st.floats(-1, 1)), min_size=1, max_size=8))
def test_the_filters_agree_with_the_matrix_form(steps):
    filters = Steady(0, 4, 9), Accelerating(0, 4, 9, 1)
    for order, scalar in enumerate(filters, 2):
        state, covariance = np.zeros(order), np.diag([4.0, 9, 1][:order])
        for dt, measured in steps:
            move = np.array([[1, dt, dt**2 / 2], [0, 1, dt], [0, 0, 1]])[:order, :order]
            noise = np.array(
                [[dt**5 / 20, dt**4 / 8, dt**3 / 6], [dt**4 / 8, dt**3 / 3, dt**2 / 2], [dt**3 / 6, dt**2 / 2, dt]]
            )
            state, covariance = move @ state, move @ covariance @ move.T + 2 * noise[-order:, -order:]
            gain = covariance[0] / (covariance[0, 0] + 3)
            state, covariance = state + gain * (measured - state[0]), covariance - np.outer(gain, covariance[0])
            scalar.predict(dt, 2)
            scalar.correct(measured, 3)
        assert (scalar.value, scalar.rate) == pytest.approx(tuple(state[:2]), abs=1e-9)
