import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.perception.boxes import DASH, HW, SIZES_M, block, detections, perceiver
from vehicle_det.core.boxes import clip_boxes
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.drive.scenarios import DASH_CAMERA
from vehicle_det.stream.perception.ground import Ground
from vehicle_det.stream.perception.size_model import crop

VAN_M = (1.9, 2.4, 4.0)


def row(label, x_m, range_m, camera=DASH_CAMERA, size_m=None):
    box = block(camera, label, x_m, range_m + SIZES_M[label][2] / 2, size_m=size_m)
    return *clip_boxes(box[None], *HW)[0], 0.9, ROAD_CLASSES.index(label)


def place(*rows, **settings):
    return perceiver(False, **DASH | settings).update(detections(*rows), 0, HW)[0]


@given(st.sampled_from(ROAD_CLASSES), st.floats(-0.3, 0.3), st.floats(8, 50))
def test_range_and_offset_of_a_typical_object(label, bearing, range_m):
    (user,) = place(row(label, bearing * range_m, range_m), pitch_deg=0)
    assert user.range_m == pytest.approx(range_m, rel=0.15)
    assert user.lateral_m == pytest.approx(bearing * range_m, rel=0.12, abs=0.15)


@pytest.mark.parametrize("height_m", [1.0, 1.4, 2.5])
@pytest.mark.parametrize("known", [True, False])
def test_range_holds_for_other_mountings(height_m, known):
    camera = replace(DASH_CAMERA, height_m=height_m)
    (car,) = place(row("car", 0, 20, camera), height_m=height_m if known else None)
    assert car.range_m == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize("pitch_deg", [0, None])
def test_the_road_tells_a_van_from_a_nearer_car(pitch_deg):
    van, *_ = place(row("car", 0, 20, size_m=VAN_M), row("car", -4, 30), row("car", 4, 25), pitch_deg=pitch_deg)
    assert van.range_m == pytest.approx(20, rel=0.25)  # its height alone says 13 m


@pytest.mark.parametrize("pitch_deg", [-4, 4])
@pytest.mark.parametrize("given", [True, False])
def test_a_tilted_camera_does_not_spoil_range(pitch_deg, given):
    shift = np.array([0, 1, 0, 1]) * DASH_CAMERA.focal_px * math.tan(math.radians(pitch_deg))
    (car,) = place((*row("car", 0, 25)[:4] - shift, 0.9, 0), pitch_deg=pitch_deg if given else None)
    assert car.range_m == pytest.approx(25, rel=0.15)


@pytest.mark.parametrize(("pitch_deg", "horizon"), [(None, 0.05), (0, 0.0)])
def test_pitch_is_learnt_from_traffic_unless_it_is_given(pitch_deg, horizon):
    ground, drop = Ground(pitch_deg), np.array([0.04, 0.06, 0.1])
    for _ in range(300):
        ground.cues(np.array([-0.2, 0, 0.2]), drop + 0.05, drop, np.ones(3, bool), dt=0.1)
    assert ground.horizon == pytest.approx(horizon, abs=0.003)


@pytest.mark.parametrize(
    ("label", "x_m", "range_m"),
    [("car", 0, 2.5), ("car", 0.5, 3.5), ("car", 4, 7), ("person", 5.8, 10), ("person", 0, 3.5)],
)
def test_boxes_cut_by_one_edge(label, x_m, range_m):
    left, _, right, bottom, *_ = cut = row(label, x_m, range_m)
    assert left == 0 or right == HW[1] or bottom == HW[0]
    (user,) = place(cut)
    assert user.range_m == pytest.approx(range_m, rel=0.15)
    assert user.lateral_m == pytest.approx(x_m, abs=0.4)


def test_a_car_whose_tail_has_left_the_frame_is_placed_by_its_flank():
    flank_m, edge = 4.0, HW[1] / 2 / DASH_CAMERA.focal_px
    (left, _), (_, top), (_, foot) = DASH_CAMERA.project(
        np.array([(flank_m, 0, 8.9), (0, 1.55, flank_m / edge), (0, 0, flank_m / edge)])
    )
    (car,) = place((left, top, HW[1], foot, 0.9, 0))
    assert (car.range_m, car.lateral_m) == pytest.approx((5, 4.83), abs=0.02)


def test_a_box_cut_at_the_top_is_placed_by_its_foot():
    (lorry,) = place(row("car", 0, 6, size_m=(2.5, 3.8, 4.0)), pitch_deg=0)
    assert (lorry.xyxy[1], lorry.range_m) == (0, pytest.approx(6, rel=0.05))


def test_a_box_with_no_whole_side_has_no_range():
    assert place(row("car", 0, 1.0))[0].range_m is None


def test_other_classes_are_ranged_only_if_their_size_is_known():
    rows = [(100 + 200 * i, 300, 200 + 200 * i, 410.85, 0.9, i) for i in range(4)]
    users = place(*rows, classes=("Truck", "scratch", "deer", "Pedestrian"), class_heights_m={"deer": 1.4})
    assert [user.range_m for user in users] == [pytest.approx(33, rel=0.01), None, 14, pytest.approx(17.7, rel=0.25)]


def test_a_tracked_lorry_is_placed_by_its_foot_once_its_top_is_cut():
    eyes = perceiver(**DASH, pitch_deg=0)
    for frame, range_m in enumerate(np.linspace(12, 5.5, 150)):
        found = detections(row("car", 0, range_m, size_m=(2.5, 4.0, 4.0)))
        (lorry,), _ = eyes.update(found, frame / 30, HW)
    assert (lorry.xyxy[1], lorry.range_m) == (0, pytest.approx(5.5, rel=0.07))


def ranges_m(sequential, bgr, frames=1, **settings):
    eyes, found = perceiver(sequential, **DASH | settings), detections(*(row("car", x, 20) for x in (-4, 0, 4)))
    return np.array([[it.range_m for it in eyes.update(found, i / 30, HW, bgr)[0]] for i in range(frames)])


def noise(seed):
    return cv2.resize(np.random.default_rng(seed).integers(256, size=(60, 100, 3), dtype=np.uint8), HW[::-1])


@pytest.mark.parametrize("bgr", [noise(0), noise(1), np.zeros((*HW, 3), np.uint8)])
def test_strange_pixels_move_a_range_only_a_little(bgr):
    factors = ranges_m(False, bgr) / ranges_m(False, None)
    assert (factors != 1).any()
    assert factors == pytest.approx(1, abs=0.151)


def test_tracks_take_turns_to_reach_the_range_of_a_single_picture():
    assert ranges_m(True, noise(0), 150, pitch_deg=0)[-1] == pytest.approx(
        ranges_m(False, noise(0), pitch_deg=0)[0], rel=0.003
    )


def test_a_crop_is_centred_on_its_box():
    bgr = np.zeros((*HW, 3), np.uint8)
    bgr[100:420, 200:680] = 255
    grey = crop(bgr, (200, 100, 680, 420))[0]
    assert (grey == grey[::-1, ::-1]).all()
    assert grey[:, 12].tolist() == [0] * 4 + [255] * 32 + [0] * 4
