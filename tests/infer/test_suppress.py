import numpy as np
import pytest

from vehicle_det.core.boxes import box_iou
from vehicle_det.infer.parity import disagreement
from vehicle_det.infer.suppress import MAX_DETECTIONS, MAX_IOU, suppress


def candidates(count, seed, spread=100):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, spread, (count, 2))
    return np.hstack([corners, corners + rng.uniform(20, 40, (count, 2)), rng.random((count, 3))]).astype(np.float32)


@pytest.mark.parametrize("seed", range(10))
def test_the_result_is_greedy_suppression_within_classes(seed):
    rows, kept = candidates(200, seed), []
    for (index, class_id), score in sorted(np.ndenumerate(rows[:, 4:]), key=lambda each: -each[1]):
        rivals = rows[[other for other, its_class in kept if its_class == class_id], :4]
        if score >= 0.6 and box_iou(rows[index, None, :4], rivals).max(initial=0) <= MAX_IOU:
            kept.append((index, class_id))
    found = suppress(rows, 0.6)
    assert found.scores.tolist() == [rows[index, 4 + class_id] for index, class_id in kept]
    assert found.class_ids.tolist() == [class_id for _, class_id in kept]


def test_close_rivals_of_the_same_class_vote():
    rows = [[0, 0, 40, 40, 0.8, 0], [4, 0, 44, 40, 0.8, 0], [0, 4, 40, 44, 0.3, 0], [0, 2, 40, 42, 0, 0.7]]
    assert np.allclose(suppress(np.float32(rows), 0.1).xyxy, [[2, 0, 42, 40], [0, 2, 40, 42]])


@pytest.mark.parametrize("seed", range(5))
def test_the_minimum_score_moves_no_box(seed):
    many, few = (suppress(candidates(200, seed, spread=40), min_score) for min_score in (0.001, 0.8))
    assert np.allclose(many.xyxy[: len(few)], few.xyxy, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_crowd_votes_in_strips_as_it_would_at_once(seed, monkeypatch):
    rows = candidates(1500, seed, spread=150)
    in_strips = suppress(rows, 0.3)
    monkeypatch.setattr("vehicle_det.infer.suppress.STRIP_WINNERS", MAX_DETECTIONS)
    assert len(in_strips) > 100 and np.allclose(in_strips.xyxy, suppress(rows, 0.3).xyxy, atol=1e-3)


def test_nothing_found_is_zero_rows():
    assert suppress(candidates(50, 0), 1.0).xyxy.shape == (0, 4)


def test_a_flood_keeps_the_best():
    rows = candidates(25_000, 0, spread=2000)
    found = suppress(rows, 0.001)
    assert (len(found), found.scores[0]) == (MAX_DETECTIONS, rows[:, 4:].max())


def test_parity_ignores_order_and_sees_shifts_losses_and_overflow():
    rows = candidates(300, 0, spread=700)
    assert disagreement(rows, rows[np.argsort(-rows[:, 4:].max(axis=1))[:100]]) == 0
    assert disagreement(rows, rows + np.float32([8, 0, 8, 0, 0, 0, 0])) > 0.15
    assert disagreement(rows, rows * np.float32([1, 1, 1, 1, 0, 0, 0])) > 0.5
    assert disagreement(rows, rows * np.nan) == np.inf


def test_two_runtimes_may_cut_a_tie_apart_but_not_better_rows():
    rows = candidates(300, 0, spread=700)
    rows[:, 4:] = 0.01
    assert disagreement(rows[:100], rows[200:]) > 0.5
    assert disagreement(rows[:100], rows[200:], top_rows=True) == 0
    assert disagreement(rows, rows[:100] + np.float32([8, 0, 8, 0, 0, 0, 0]), top_rows=True) > 0.15
    rows[:30, 4] = 0.012
    assert disagreement(rows[:100], rows[200:], top_rows=True) > 0.5
