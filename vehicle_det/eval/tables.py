"""The figures as tables, for the terminal and for the report."""

from collections.abc import Sequence

import numpy as np

from vehicle_det.data.dataset import Dataset
from vehicle_det.data.table import Table
from vehicle_det.eval.coco import SIZES
from vehicle_det.eval.evaluation import Evaluation
from vehicle_det.eval.kitti import LEVELS


def coco_table(dataset: Dataset, evaluations: Sequence[Evaluation]) -> Table:
    ids = np.concatenate([sample.labels.class_ids for sample in dataset.samples])
    counts = np.bincount(ids, minlength=len(dataset.classes)).tolist()
    scores = [each.scores for each in evaluations]
    rows = [["mean", str(len(ids)), *_cells([(each.map50, each.map50_95) for each in scores])]]
    for name, count in zip(dataset.classes, counts, strict=True):
        figures = [(each.ap50_by_class[name], each.ap50_95_by_class[name]) for each in scores]
        rows.append([name, str(count), *_cells(figures)])
    for size in SIZES:
        figures = [(each.ap50_by_size[size], each.ap50_95_by_size[size]) for each in scores]
        rows.append([f"{size} objects", "", *_cells(figures)])
    return Table(["COCO", "objects", *_heads(("AP50", "AP50-95"), len(scores))], rows)


def kitti_table(evaluations: Sequence[Evaluation]) -> Table | None:
    scores = [each.kitti or {} for each in evaluations]
    names = [name for name in scores[0] if all(name in each for each in scores)]
    rows = [[name, *_cells([list(each[name].values()) for each in scores])] for name in names]
    return Table(["KITTI AP40", *_heads(list(LEVELS), len(scores))], rows) if rows else None


def _heads(figures: Sequence[str], models: int) -> list[str]:
    return list(figures) if models == 1 else [head for each in figures for head in (f"{each} A", "B", "A - B")]


def _cells(by_model: Sequence[Sequence[float | None]]) -> list[str]:
    cells = []
    for values in zip(*by_model, strict=True):
        cells += ["-" if value is None else f"{value:.1f}" for value in values]
        if len(values) == 2:
            cells.append("-" if "-" in cells[-2:] else f"{float(cells[-2]) - float(cells[-1]):+.1f}")
    return cells
