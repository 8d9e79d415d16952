import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.perception.boxes import HW, detections, drive, footage, with_pictures
from vehicle_det.data.drive import scenarios
from vehicle_det.data.drive.scene import Actor, Scene
from vehicle_det.stream.perception.looming import Looming

BOX = np.array([110.0, 110, 190, 190])


def picture(seed=0, growth=1.0, contrast=1.0):
    pattern = np.random.default_rng(seed).integers(60, 200, (24, 24, 3), dtype=np.uint8)
    smooth = cv2.resize(pattern, (300, 300), interpolation=cv2.INTER_CUBIC)
    return cv2.convertScaleAbs(
        cv2.warpAffine(smooth, cv2.getRotationMatrix2D((150, 150), 0, growth), (300, 300)), alpha=contrast
    )


def growth(first, second, box=BOX):
    looming = Looming()
    assert looming.growth(first, BOX, 0.0) is None
    return looming.growth(second, box, 0.1)


@given(st.floats(0.92, 1.08), st.floats(0.7, 1.2), st.tuples(*[st.floats(-3, 3)] * 4))
def test_growth_is_found_despite_exposure_and_a_wandering_box(factor, contrast, errors_px):
    assert growth(picture(), picture(0, factor, contrast), BOX + errors_px).factor == pytest.approx(factor, abs=0.005)


@pytest.mark.parametrize(
    ("first", "second"),
    [(picture(0), picture(1)), (picture(), picture(contrast=0)), (picture(contrast=0), picture(contrast=0))],
    ids=["another object", "gone dark", "no texture"],
)
def test_pictures_that_do_not_line_up_give_nothing(first, second):
    assert growth(first, second) is None


def test_a_step_in_the_box_is_not_taken_for_motion():
    scene = Scene(scenarios.DASH_CAMERA, (Actor("car", (0, 14), (0, 10)),), 10, 2.5)
    frames = ((t, detections((*found.xyxy[0] + (0, 0, 0, 20 * (t > 1.5)), 0.9, 0))) for t, found in footage(scene))
    assert max(abs(car.closing_mps or 0) for _, (car,), _ in drive(with_pictures(scene, frames))) < 0.3


def test_the_swelling_of_a_far_box_is_not_taken_for_braking():
    heights_px = [28 * (1 + 0.08 * math.sin(frame / 10)) for frame in range(300)]
    frames = drive((i / 25, detections((625, 386 - h, 655, 386, 0.9, 0))) for i, h in enumerate(heights_px))
    assert [warnings for *_, warnings in frames] == [[]] * 300


def test_boxes_take_over_when_the_picture_fails():
    scene, blank = scenarios.stopped_car(36), np.zeros((*HW, 3), np.uint8)
    frames = ((t, found, bgr if t < 1 else blank) for t, found, bgr in with_pictures(scene, list(footage(scene))[:91]))
    _, (car,), warnings = drive(frames)[-1]
    assert (car.ttc_s, len(warnings)) == (pytest.approx(2, abs=0.15), 1)
