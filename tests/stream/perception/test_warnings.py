import itertools
import math
import statistics
from dataclasses import replace

import pytest

from tests.stream.perception.boxes import DASH, SIZES_M, detections, drive, footage, with_pictures
from vehicle_det import Detector
from vehicle_det.data.drive import scenarios
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scene import Actor, Scene
from vehicle_det.stream.perception.tracker import WEAK_SCORE

IMPACTS = {
    scenarios.stopped_car: "collision",
    scenarios.slower_car: "collision",
    scenarios.braking_car: "collision",
    scenarios.crossing_pedestrian: "crossing",
}


def street(*actors, speed_mps=10.0, duration_s=4.0):
    return Scene(scenarios.DASH_CAMERA, actors, speed_mps, duration_s)


def spells(frames):
    """The start, end and kind of each unbroken run of warnings."""
    runs = itertools.groupby(frames, key=lambda frame: frame[2][0].kind if frame[2] else None)
    return [(times[0], times[-1], kind) for kind, run in runs if kind and (times := [frame[0] for frame in run])]


def through_the_model(scene, until_s):
    detector = Detector(threads=1, min_score=WEAK_SCORE)
    for time_s in (frame / 15 for frame in range(int(until_s * 15) + 1)):
        bgr, _ = render(scene, time_s)
        yield time_s, detector(bgr), bgr


@pytest.mark.parametrize("speed_kmh", [20, 50])
@pytest.mark.parametrize("make", IMPACTS)
def test_one_warning_comes_two_seconds_ahead_and_lasts(make, speed_kmh):
    scene = make(speed_kmh)
    frames = footage(scene, jitter_px=0.5, missed=0.05)
    ((start_s, end_s, kind),) = spells(drive(with_pictures(scene, frames) if make is scenarios.braking_car else frames))
    assert 2 <= scene.duration_s - start_s < 4
    assert (kind, end_s) == (IMPACTS[make], pytest.approx(scene.duration_s, abs=0.05))


@pytest.mark.parametrize("make", IMPACTS)
def test_the_shipped_model_warns_two_seconds_ahead(make):
    scene = make(40)
    frames = drive(through_the_model(scene, scene.duration_s - 2))
    assert [hazard.kind for hazard in frames[-1][2]] == [IMPACTS[make]]


def test_the_shipped_model_lets_traffic_pass():
    frames = drive(through_the_model(scenarios.passing_traffic(50), 4.0))
    assert any(user.ttc_s and user.ttc_s < 2 for _, users, _ in frames for user in users)
    assert not spells(frames)


def test_the_demo_ends_in_its_only_warning():
    scene = scenarios.demo_scene()
    ((start_s, end_s, kind),) = spells(drive(footage(scene, jitter_px=0.5)))
    assert start_s > scene.duration_s - 2
    assert (kind, end_s) == ("collision", pytest.approx(scene.duration_s, abs=0.05))


@pytest.mark.parametrize("fps", [10, 30, 60])
def test_closing_speed_and_time_to_collision(fps):
    scene = replace(scenarios.slower_car(36), fps=fps)
    frames = drive(frame for i, frame in enumerate(footage(scene, jitter_px=0.3)) if i % 3 < 2)
    assert frames[0][1][0].closing_mps is None
    for time_s, (car,), _ in (frame for frame in frames if 2 <= frame[0] <= 4.7):
        assert car.closing_mps == pytest.approx(10, rel=0.2)
        assert car.ttc_s == pytest.approx(scene.duration_s - time_s, rel=0.15)


def test_time_to_collision_does_not_rest_on_the_calibration():
    right, wrong = (drive(footage(scenarios.stopped_car(36)), fov_deg=fov)[90][1][0] for fov in (60, 90))
    assert wrong.range_m < 0.7 * right.range_m
    assert wrong.ttc_s == pytest.approx(right.ttc_s, rel=0.05)


@pytest.mark.parametrize(
    "scene",
    [
        scenarios.passing_traffic(20),
        scenarios.passing_traffic(80),
        street(Actor("car", (0, 14), (0, 10)), duration_s=20),
        street(Actor("car", (0, 5)), speed_mps=0, duration_s=20),
        street(Actor("car", (0, 10), (0, 12))),
        street(Actor("car", (0, 42), (1.5, 0))),
        street(Actor("rider", (2.0, 20), (0, 5))),
        street(Actor("person", (2.5, 40), (0, -1.4), math.pi)),
        street(Actor("person", (7.5, 36), (-1.0, 0))),
    ],
    ids=["slow", "fast", "following", "queueing", "pulling away", "turning off", "cyclist", "pavement", "too late"],
)
def test_no_warning_where_nothing_would_be_hit(scene):
    assert not spells(drive(footage(scene, jitter_px=0.7, missed=0.05)))


@pytest.mark.parametrize("seed", range(8))
def test_overtaking_a_rider_slowly_is_no_crossing(seed):
    scene = street(Actor("rider", (2.1, 10), (0, 8.5)), duration_s=5)
    assert not spells(drive(footage(scene, jitter_px=2.5, missed=0.2, seed=seed)))


def test_a_slow_walker_is_warned_of():
    scene = street(Actor("person", (3.6, 32), (-0.9, 0)), speed_mps=8)
    ((start_s, _, kind),) = spells(drive(footage(scene, jitter_px=0.5)))
    assert (kind, start_s < 2) == ("crossing", True)


def test_a_receding_car_has_no_time_to_collision():
    (car,) = drive(footage(street(Actor("car", (0, 10), (0, 13)))))[-1][1]
    assert (car.closing_mps, car.ttc_s) == (pytest.approx(-3, rel=0.15), None)


def test_a_person_standing_in_the_path_is_a_collision():
    assert [kind for *_, kind in spells(drive(footage(street(Actor("person", (0.5, 41))))))] == ["collision"]


def test_a_warning_ends_soon_after_the_danger():
    pulls_up = Actor("car", (0, 33), (0, -8), braking_mps2=6, brakes_at_s=2)  # as if we braked
    ((start_s, end_s, _),) = spells(drive(footage(street(pulls_up, speed_mps=0, duration_s=6))))
    assert start_s < 2 < end_s < 3.9


def test_a_warning_bridges_a_short_loss_but_not_a_long_one():
    frames = list(footage(scenarios.stopped_car(30)))
    lost = [(t, detections() if 2.8 < t < 3.1 or t > 3.5 else found) for t, found in frames]
    ((_, end_s, _),) = spells(drive(lost))
    assert end_s == pytest.approx(4.0, abs=0.05)


def test_the_vehicles_size_counts():
    def first_s(x_m, **settings):
        return [start_s for start_s, *_ in spells(drive(footage(street(Actor("car", (x_m, 44)))), **DASH | settings))]

    assert not first_s(1.9)
    assert first_s(1.9, path_width_m=3)
    assert first_s(0, bumper_m=3)[0] == pytest.approx(first_s(0)[0] - 0.3, abs=0.1)


@pytest.mark.parametrize("pitch_deg", [0, None])
@pytest.mark.parametrize("size_m", [(2.0, 2.6, 6.0), (2.55, 3.8, 12.0), (2.55, 4.0, 16.5)])
@pytest.mark.parametrize(("x_m", "kinds"), [(3.4, []), (-3.4, []), (0, ["collision"])])
def test_a_lorry_taken_for_a_car_is_placed_in_its_own_lane(monkeypatch, x_m, kinds, size_m, pitch_deg):
    monkeypatch.setitem(SIZES_M, "car", size_m)
    scene = street(Actor("car", (x_m, 36 + size_m[2] / 2), (0, 14)), speed_mps=20, duration_s=5.5)
    assert [kind for *_, kind in spells(drive(footage(scene, jitter_px=0.3), pitch_deg=pitch_deg))] == kinds


@pytest.mark.parametrize("make", [scenarios.stopped_car, scenarios.braking_car])
def test_a_warning_and_its_object_give_one_time(make):
    scene = make(30)
    frames = drive(with_pictures(scene, footage(scene, jitter_px=0.5)), bumper_m=1)
    warned = [(time_s, users[0], hazards[0]) for time_s, users, hazards in frames if hazards and users[0].closing_mps]
    assert len(warned) > 30
    assert all(user.ttc_s == hazard.ttc_s for _, user, hazard in warned)
    misses_s = [abs(scene.duration_s - time_s - 1 / (30 / 3.6) - hazard.ttc_s) for time_s, _, hazard in warned]
    assert statistics.median(misses_s) < 0.2
