from pathlib import Path

import numpy as np
import pytest

from tests.eval.oracles import pycocotools_figures
from vehicle_det.core.detections import Detections
from vehicle_det.data.dataset import Dataset, Labels, Sample
from vehicle_det.data.kitti import KittiObject
from vehicle_det.eval import coco
from vehicle_det.eval.curves import best_threshold, recall
from vehicle_det.eval.kitti import kitti_scores
from vehicle_det.eval.mistakes import find_mistakes
from vehicle_det.eval.names import renumber, shared_classes

CLASSES = ("car", "person", "rider")
HERE, THERE = [0, 0, 100, 50], [200, 0, 300, 50]


def boxes(rows):
    return np.array(rows, np.float32).reshape(-1, 4)


def detections(*rows):
    """Each row is a box, a score and a class."""
    rows = sorted(rows, key=lambda row: -row[1])
    xyxy, scores, ids = ([row[at] for row in rows] for at in range(3))
    return Detections(boxes(xyxy), np.array(scores, np.float32), np.array(ids, np.int32))


def sample(xyxy, ids, ignored=(), crowd_ids=()):
    return Sample(Path("a.png"), Labels(boxes(xyxy), np.array(ids, np.int32), boxes(ignored)), tuple(crowd_ids))


@pytest.mark.parametrize("seed", range(5))
def test_coco_figures_equal_pycocotools(seed, monkeypatch):
    monkeypatch.setattr(coco, "BATCH", 7)
    random, samples, found = np.random.default_rng(seed), [], []
    for count in random.integers(0, 7, 20):
        corners = random.uniform(0, 100, (count, 2))
        xyxy, ids = np.hstack([corners, corners + random.uniform(15, 150, (count, 2))]), random.integers(0, 3, count)
        samples.append(sample(xyxy[1:], ids[1:], xyxy[:1], ids[:1].tolist()))
        rows = random.integers(0, count, random.choice([0, 5, 330])) if count else []
        guesses = [(xyxy[row] + random.uniform(-7, 7, 4), round(random.random(), 2), ids[row]) for row in rows]
        found.append(detections(*guesses))
    dataset = Dataset(CLASSES, tuple(samples))
    scores = coco.score(dataset, found)
    for key, expected in pycocotools_figures(dataset, found).items():
        field, _, name = key.partition(".")
        assert (getattr(scores, field)[name] if name else getattr(scores, field)) == pytest.approx(expected, abs=0.006)


def test_sizes_follow_the_bands_that_are_given():
    truth = [[0, 0, 60, 60], [0, 100, 120, 220], [300, 0, 440, 140]]
    dataset, found = Dataset(CLASSES, (sample(truth, [0, 0, 0]),)), [detections((truth[1], 0.9, 0))]
    by_size = coco.summarise(dataset, coco.precisions(dataset, found, (64, 128))).ap50_by_size
    assert by_size == {"small": 0, "medium": 100, "large": 0}
    assert coco.score(dataset, found).ap50_by_size["small"] is None


def test_recall_is_a_mean_over_the_classes_with_objects():
    dataset = Dataset(CLASSES, (sample([HERE, THERE, HERE], [0, 0, 1]),))
    found = [detections((HERE, 0.9, 0), (HERE, 0.505, 1))]
    assert [recall(dataset, found, cut) for cut in (0.5, 0.51)] == [0.75, 0.25]


def test_nothing_found_scores_zero_and_nothing_labelled_has_no_score():
    scores = coco.score(Dataset(CLASSES, (sample([HERE], [0]),)), [detections()])
    assert scores.map50 == 0 and scores.ap50_by_class["person"] is None
    assert coco.score(Dataset(CLASSES, (sample([], []),)), [detections((HERE, 0.9, 0))]).map50 is None
    assert kitti_scores([[]], [detections()], CLASSES)["Car"]["easy"] is None


@pytest.mark.parametrize(("count", "expected"), [(1, 0), (10, 22.5), (40, 97.5), (41, 100), (333, 100)])
def test_kitti_samples_forty_recalls(count, expected):
    found = [detections((HERE, 1 - index / 1000, 0)) for index in range(count)]
    assert kitti_scores([[KittiObject("car", 0, 0, HERE)]] * count, found, CLASSES)["Car"]["hard"] == expected


@pytest.mark.parametrize(
    ("other", "guess", "expected"),
    [
        (None, THERE, [50, 50, 50]),
        (None, [200, 0, 300, 39], [100, 50, 50]),
        (None, [200, 0, 300, 24], [100, 100, 100]),
        (("van", 0, 0, THERE), THERE, [100, 100, 100]),
        (("truck", 0, 0, THERE), THERE, [50, 50, 50]),
        (("dontcare", -1, -1, [229, 0, 900, 300]), THERE, [100, 100, 100]),
        (("dontcare", -1, -1, [230, 0, 900, 300]), THERE, [50, 50, 50]),
        (("car", 0, 1, THERE), None, [100, 50, 50]),
        (("car", 0.31, 0, THERE), None, [100, 100, 50]),
        (("car", 0, 3, THERE), THERE, [100, 100, 100]),
        (("car", 0, 0, [200, 0, 300, 40]), None, [100, 50, 50]),
        (("car", 0, 0, THERE), [200, 0, 270, 50], [25, 25, 25]),
        (("car", 0, 0, THERE), [200, 0, 271, 50], [100, 100, 100]),
    ],
)
def test_kitti_rules(other, guess, expected):
    objects = [KittiObject("car", 0, 0, HERE), *([KittiObject(*other)] if other else [])]
    found = detections((HERE, 0.9, 0), *([(guess, 0.9, 0)] if guess else []))
    assert list(kitti_scores([objects] * 80, [found] * 80, CLASSES)["Car"].values()) == expected


def test_kitti_counts_one_hit_for_an_object_and_one_object_for_a_hit():
    car = KittiObject("car", 0, 0, HERE)
    assert kitti_scores([[car]] * 80, [detections((HERE, 0.9, 0), (HERE, 0.9, 0))] * 80, CLASSES)["Car"]["easy"] == 50
    assert kitti_scores([[car, car]] * 80, [detections((HERE, 0.9, 0))] * 80, CLASSES)["Car"]["easy"] == 50


def test_the_best_threshold_parts_hits_from_false_alarms():
    dataset = Dataset(CLASSES, (sample([HERE], [0], ignored=[[400, 0, 600, 90]]),))
    found = detections((HERE, 0.605, 0), (THERE, 0.405, 0), ([410, 0, 450, 50], 0.59, 0))
    assert best_threshold(dataset, [found]) == pytest.approx(0.505, abs=0.006)


def test_mistakes():
    dataset = Dataset(CLASSES, (sample([HERE, THERE, [0, 90, 9, 99]], [0, 1, 2]),))
    found = detections((HERE, 0.9, 0), (HERE, 0.8, 0), (THERE, 0.7, 2), ([0, 90, 9, 99], 0.1, 2))
    mistakes = find_mistakes(dataset, [found], 0.5)
    assert mistakes.confusion.tolist() == [[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]
    assert [each.row for each in mistakes.misses + mistakes.false_alarms] == [2, 1]


def test_classes_meet_by_name():
    dataset = shared_classes(Dataset(("bus", "Person"), (sample([HERE, THERE], [0, 1], [HERE], [0]),)), [CLASSES])
    found = renumber([detections((THERE, 0.9, 1), (HERE, 0.95, 0))], CLASSES, dataset.classes)
    assert coco.score(dataset, found).ap50_by_class == {"Person": 100} and not dataset.samples[0].crowd_ids
