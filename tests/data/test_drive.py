"""The drawn drive's truth must agree with the pinhole geometry and with the pixels."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import pytest

from vehicle_det.data.drive import scenarios
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scene import LABELS, Actor, ActorLook, Camera, Label, Scene, SceneLook

CAMERA = Camera(width=640, height=360, focal_px=550.0, height_m=1.4)
MAGENTA = ActorLook(colour=(220, 0, 220))
IMPACTS = [scenarios.stopped_car, scenarios.slower_car, scenarios.braking_car, scenarios.crossing_pedestrian]


def standing(*actors: Actor) -> Scene:
    return Scene(CAMERA, actors, ego_speed_mps=0.0, duration_s=1.0)


def small(scene: Scene) -> Scene:
    return replace(scene, camera=Camera(320, 180, scene.camera.focal_px / 4, scene.camera.height_m))


@pytest.mark.parametrize("z_m", [10.0, 20.0, 45.0])
@pytest.mark.parametrize(
    ("label", "height_m", "half_length_m"), [("car", 1.5, 2), ("person", 1.75, 0.2), ("rider", 1.8, 0.9)]
)
def test_boxes_follow_the_pinhole(label: Label, height_m: float, half_length_m: float, z_m: float) -> None:
    _, truth = render(standing(Actor(label, (0.0, z_m))), 0.0)
    left, top, right, bottom = truth.xyxy[0]
    px_per_m = CAMERA.focal_px / z_m
    ground_near = 180 + CAMERA.focal_px * CAMERA.height_m / (z_m - half_length_m)
    assert truth.class_ids.tolist() == [LABELS.index(label)]
    assert truth.range_m[0] == pytest.approx(z_m - half_length_m, abs=0.1)
    assert (left + right) / 2 == pytest.approx(320, abs=1)
    assert top == pytest.approx(180 - (height_m - CAMERA.height_m) * px_per_m, abs=1 + 0.04 * px_per_m)
    assert 180 + CAMERA.height_m * px_per_m - 1.5 <= bottom <= ground_near + 1.5
    assert truth.visible[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("heading_rad", "width_m", "range_m"), [(0, 1.68, 18), (math.pi, 1.68, 18), (math.pi / 2, 4, 19.1)]
)
def test_a_car_has_its_size_from_every_side(heading_rad: float, width_m: float, range_m: float) -> None:
    _, truth = render(standing(Actor("car", (0.0, 20.0), heading_rad=heading_rad)), 0.0)
    assert truth.range_m[0] == pytest.approx(range_m, abs=0.02)
    assert (truth.xyxy[0, 2] - truth.xyxy[0, 0]) * range_m / CAMERA.focal_px == pytest.approx(width_m, rel=0.06)


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("heading_rad", [0.0, 1.2, math.pi])
def test_the_box_is_tight_around_the_drawn_pixels(label: Label, heading_rad: float) -> None:
    actor = Actor(label, (1.5, 9.0), heading_rad=heading_rad, look=MAGENTA)
    bgr, truth = render(standing(actor), 0.0)
    changed = cv2.absdiff(bgr, render(standing(), 0.0)[0]).max(axis=2) > 8
    left, top, right, bottom = truth.xyxy[0].astype(int)
    inside = changed[top:bottom, left:right]
    assert all(edge.any() for edge in (inside[:2], inside[-2:], inside[:, :2], inside[:, -2:]))
    changed[top - 2 : bottom + 2, left - 2 : right + 2] = False
    assert not changed[:180].any()  # below the horizon its shadow changes the road too
    ys, xs = np.nonzero(bgr[..., [0, 2]].min(axis=2) > bgr[..., 1].astype(int) + 60)
    assert left - 1 <= xs.min() < xs.max() <= right
    assert top - 1 <= ys.min() < ys.max() <= bottom
    assert truth.lateral_m[0] == pytest.approx(1.5)


def test_hidden_and_cut_actors() -> None:
    lead, hidden, half_hidden = (Actor("car", position) for position in ((0.0, 8.0), (0.0, 30.0), (3.5, 30.0)))
    cut, behind, aside = (Actor("car", position) for position in ((-8.7, 15.0), (0.0, -6.0), (40.0, 10.0)))
    van = replace(lead, look=ActorLook(scale=1.1))
    _, truth = render(standing(van, hidden, half_hidden, cut, behind, aside), 0.0)
    assert truth.actor_ids.tolist() == [0, 2, 3]
    assert truth.visible == pytest.approx([1, 0.45, 0.5], abs=0.25)
    assert truth.xyxy[2, 0] == 0


def test_a_cyclist_hides_the_parked_car_that_he_passes() -> None:
    _, truth = render(standing(Actor("rider", (2.4, 10.2)), Actor("car", (3.65, 10.0))), 0.0)
    assert truth.visible[0] == pytest.approx(1)
    assert truth.visible[1] < 0.99


def test_an_empty_road_has_zero_rows() -> None:
    _, truth = render(standing(), 0.0)
    assert (len(truth), truth.xyxy.shape) == (0, (0, 4))
    assert (truth.xyxy.dtype.name, truth.class_ids.dtype.name) == ("float32", "int32")


def test_frames_repeat_exactly_but_a_stopped_scene_is_not_frozen() -> None:
    scene = standing(Actor("car", (0.0, 12.0)))
    first, second, again = (render(scene, time_s)[0] for time_s in (0.0, 1 / 30, 0.0))
    assert np.array_equal(first, again)
    assert 0.5 < cv2.absdiff(first, second).mean() < 3


def test_the_lane_marks_move_with_the_ego() -> None:
    scene = replace(standing(), ego_speed_mps=9.0, look=SceneLook(sunshine=0.0))  # no tree's shadow dims the paint
    row, column = round(180 + 550 * 1.4 / 7), round(320 - 550 * 1.7 / 7)
    painted = [render(scene, step / 9)[0][row, column].mean() > 150 for step in range(9)]
    assert 2 <= sum(painted) <= 4  # 3 m of paint in every 9


@pytest.mark.parametrize(
    "camera", [Camera(640, 192, 372.0, 1.65), Camera(320, 192, 300.0, 1.2), Camera(97, 131, 90.0, 2.0)]
)
def test_random_scenes_are_seeded_and_well_formed(camera: Camera) -> None:
    assert scenarios.random_scene(np.random.default_rng(1), camera) == scenarios.random_scene(
        np.random.default_rng(1), camera
    )
    rng, classes = np.random.default_rng(0), set()
    for _ in range(8):
        bgr, truth = render(scenarios.random_scene(rng, camera), 0.0)
        assert (bgr.shape, bgr.dtype.name) == ((camera.height, camera.width, 3), "uint8")
        assert (truth.xyxy[:, :2] >= 0).all()
        assert (truth.xyxy[:, 2:] > truth.xyxy[:, :2]).all()
        assert (truth.xyxy[:, 2:] <= (camera.width, camera.height)).all()
        assert ((truth.range_m > 3.9) & (truth.range_m < 50.1)).all()
        assert ((truth.visible > 0) & (truth.visible <= 1)).all()
        classes |= set(truth.class_ids.tolist())
    assert classes == {0, 1, 2}


def test_the_demo_shows_every_class_and_ends_short_of_a_stopped_car() -> None:
    scene = scenarios.demo_scene()
    assert (scene.camera.width, scene.camera.height, scene.frame_count) == (1280, 720, 240)
    _, start = render(scene, 1.5)
    assert set(start.class_ids[start.visible > 0.9].tolist()) == {0, 1, 2}
    _, end = render(scene, (scene.frame_count - 1) / scene.fps)
    assert end.actor_ids[0] == 0
    assert end.range_m[0] / scene.ego_speed_mps == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize("speed_kmh", [10, 50, 90])
@pytest.mark.parametrize("scenario", IMPACTS)
def test_impact_scenarios_end_at_the_impact(scenario: Callable[[float], Scene], speed_kmh: float) -> None:
    scene = small(scenario(speed_kmh))
    _, before = render(scene, scene.duration_s - 2.5)
    assert before.visible[0] > 0.9
    _, end = render(scene, scene.duration_s)
    assert end.range_m == pytest.approx([0], abs=0.08)
    assert end.lateral_m == pytest.approx([0], abs=0.01)


def test_passing_traffic_stays_beside_the_path() -> None:
    scene = small(scenarios.passing_traffic(50))
    for time_s in np.linspace(0, scene.duration_s, 6):
        _, truth = render(scene, time_s)
        assert abs(truth.lateral_m).min() > 2.5


@pytest.mark.parametrize("speed_kmh", [0, -5, math.nan])
def test_a_scenario_needs_a_speed(speed_kmh: float) -> None:
    with pytest.raises(ValueError, match="speed_kmh"):
        scenarios.stopped_car(speed_kmh)
