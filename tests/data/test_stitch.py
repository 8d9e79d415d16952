import numpy as np
import pytest

from vehicle_det.data.dataset import Labels
from vehicle_det.data.stitch import MIN_CUT_SIDE, BetaGate, stitch


def picture(index, height, width):
    """Black, with two objects in a shade of its own. One is a sliver at the edge, which the border often cuts."""
    xyxy = (np.array([[0.2, 0.3, 0.5, 0.8], [0.9, 0, 1, 0.2]]) * [width, height, width, height]).round()
    bgr = np.zeros((height, width, 3), np.uint8)
    for left, top, right, bottom in xyxy.astype(int):
        bgr[top:bottom, left:right] = 200 + index
    return bgr, Labels(xyxy.astype(np.float32), np.full(2, index, np.int32), np.zeros((0, 4), np.float32))


@pytest.mark.parametrize("seed", range(20))
def test_boxes_follow_their_pictures_into_four_quadrants(seed):
    shapes = (300, 400), (200, 200), (120, 700), (500, 260)
    bgr, labels = stitch([picture(index, *hw) for index, hw in enumerate(shapes)], np.random.default_rng(seed))
    assert bgr.shape == (300, 400, 3) and set(labels.class_ids) == {0, 1, 2, 3}
    assert (bgr == 128).any() and (labels.xyxy >= 0).all() and (labels.xyxy[:, 2:] <= (400, 300)).all()
    assert (labels.xyxy[:, 2:] - labels.xyxy[:, :2]).min() >= MIN_CUT_SIDE * 400
    boxed = np.zeros(bgr.shape[:2], bool)
    for (left, top, right, bottom), index in zip(labels.xyxy.round().astype(int), labels.class_ids, strict=True):
        assert (bgr[top + 1 : bottom - 1, left + 1 : right - 1] == 200 + index).all()
        assert right <= 240 if index < 2 else left >= 160
        assert top >= 120 if index % 2 else bottom <= 180
        boxed[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = True
    assert not ((bgr[..., 0] >= 200) & ~boxed)[5:-5, 5:-5].any()


def test_the_gate_holds_its_counts_closer_than_a_coin_would():
    gaps = [2 * sum(map(BetaGate([seed]), range(400))) - 400 for seed in range(40)]
    assert np.sqrt(np.mean(np.square(gaps))) < 0.4 * np.sqrt(400)


def test_the_gates_answers_do_not_depend_on_the_order_of_asking():
    assert list(map(BetaGate([1]), range(50))) == list(map(BetaGate([1]), reversed(range(50))))[::-1]
