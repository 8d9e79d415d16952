import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vehicle_det.core.boxes import box_iou, clip_boxes
from vehicle_det.core.letterbox import PAD_GREY, input_shape, letterbox

sides = st.integers(1, 1500)
boxes = st.tuples(*[st.integers(0, 12)] * 2, *[st.integers(1, 12)] * 2).map(
    lambda b: np.array([[b[0], b[1], b[0] + b[2], b[1] + b[3]]], np.float32)
)


def cells(box):
    left, top, right, bottom = box[0].astype(int)
    return {(x, y) for x in range(left, right) for y in range(top, bottom)}


@given(boxes, boxes)
def test_iou_counts_cells(a, b):
    assert np.isclose(box_iou(a, b).item(), len(cells(a) & cells(b)) / len(cells(a) | cells(b)))


@given(boxes)
def test_clipping_keeps_the_cells_in_the_frame(box):
    assert cells(clip_boxes(box, 7, 11)) == {(x, y) for x, y in cells(box) if x < 11 and y < 7}


def test_the_input_follows_the_frame():
    shapes = [input_shape(hw, 736) for hw in [(375, 1242), (720, 1280), (1280, 720), (50, 50), (1, 9000)]]
    assert shapes == [(224, 736), (416, 736), (736, 416), (736, 736), (64, 736)]


@given(sides, sides)
def test_the_letterbox_maps_back_to_the_whole_frame(height, width):
    canvas = np.zeros((*input_shape((height, width), 128), 3), np.uint8)
    scale_x, scale_y = letterbox(np.full((height, width, 3), 255, np.uint8), canvas)
    filled = canvas[..., 0] == 255
    assert np.allclose([filled[0].sum() * scale_x, filled[:, 0].sum() * scale_y], [width, height])
    assert (canvas[~filled] == PAD_GREY).all()
    assert filled[0].all() or filled[:, 0].all()
