"""The report: one HTML file that loads nothing and runs no script."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from vehicle_det import __version__
from vehicle_det.data.dataset import Dataset
from vehicle_det.eval.coco import Scores
from vehicle_det.eval.curves import CUTS, peak
from vehicle_det.eval.evaluation import Evaluation
from vehicle_det.eval.mistakes import find_mistakes
from vehicle_det.eval.report import charts
from vehicle_det.eval.report.charts import COLOURS, MEAN_COLOUR, Chart, Line, chart
from vehicle_det.eval.report.gallery import false_alarm_tile, miss_tile
from vehicle_det.eval.report.history import CLOCKS, Row
from vehicle_det.eval.tables import coco_table, kitti_table

MAX_MATRIX_CLASSES = 15
Curves = dict[str, NDArray[np.float64]]


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """One model's part in the report."""

    evaluation: Evaluation
    by_resolution: dict[int, Scores]
    history: list[Row]


def render(title: str, dataset: Dataset, entries: Sequence[Entry], notes: Sequence[str]) -> str:
    """The report of one model, or of two side by side."""
    evaluations = [entry.evaluation for entry in entries]
    ids = np.concatenate([sample.labels.class_ids for sample in dataset.samples])
    counts = np.bincount(ids, minlength=len(dataset.classes))
    common = [int(index) for index in np.argsort(-counts, kind="stable") if counts[index]]
    drawn = [dataset.classes[index] for index in sorted(common[: len(COLOURS)])]
    limit = f" The {len(drawn)} commonest classes are drawn; the mean is of all." if len(common) > len(drawn) else ""
    precision = _class_lines(evaluations, drawn, np.linspace(0, 1, 101), lambda each: _precision_curves(dataset, each))
    f1 = _class_lines(evaluations, drawn, CUTS, lambda each: each.f1)
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("page.html").render(
        title=title,
        version=__version__,
        layout=charts,
        notes=notes,
        models=[_model(dataset, each, sorted(common[:MAX_MATRIX_CLASSES])) for each in evaluations],
        coco=coco_table(dataset, evaluations),
        kitti=kitti_table(evaluations),
        curves=[
            chart("Precision against recall", ("recall", "precision"), precision, 1, f"At IoU 0.5.{limit}"),
            chart(
                "F1 against confidence", ("minimum score", "F1"), f1, 1, f"Ignored areas give no false alarms.{limit}"
            ),
        ],
        resolution=_resolution_chart(entries),
        training=_training_charts(entries),
    )


def _model(dataset: Dataset, evaluation: Evaluation, common: list[int]) -> dict[str, Any]:
    mistakes = find_mistakes(dataset, evaluation.found, evaluation.spec.min_score)
    shown = list(range(len(dataset.classes))) if len(dataset.classes) <= MAX_MATRIX_CLASSES else common
    confusion = mistakes.confusion[np.ix_([*shown, -1], [*shown, -1])]
    shares = confusion / np.maximum(mistakes.confusion[[*shown, -1]].sum(axis=1, keepdims=True), 1)
    return {
        "evaluation": evaluation,
        "peak": peak(evaluation.f1),
        "names": [*(dataset.classes[index] for index in shown), "nothing"],
        "partial": len(shown) < len(dataset.classes),
        "confusion": np.dstack([confusion, shares.round(2)]).tolist(),
        "misses": [miss_tile(dataset, evaluation, each) for each in mistakes.misses],
        "false_alarms": [false_alarm_tile(dataset, evaluation, each) for each in mistakes.false_alarms],
    }


def _precision_curves(dataset: Dataset, evaluation: Evaluation) -> Curves:
    curves = zip(dataset.classes, evaluation.precision[0, :, :, 0].T, strict=True)
    return {name: curve for name, curve in curves if curve[0] >= 0}


def _class_lines(
    evaluations: Sequence[Evaluation], drawn: list[str], x: NDArray[np.floating], get: Callable[[Evaluation], Curves]
) -> list[Line]:
    lines = []
    for dashed, curves in enumerate(map(get, evaluations)):
        lines += [Line(name, COLOURS[index], bool(dashed), x, curves[name]) for index, name in enumerate(drawn)]
        if len(curves) > 1:
            lines.append(Line("mean", MEAN_COLOUR, bool(dashed), x, np.mean(list(curves.values()), axis=0)))
    return lines


def _resolution_chart(entries: Sequence[Entry]) -> Chart | None:
    lines, pictures = [], 0
    for dashed, entry in enumerate(entries):
        if scores := list(entry.by_resolution.values()):
            pictures, sides = scores[0].images, list(entry.by_resolution)
            figures = {"mAP50": [each.map50 for each in scores], "mAP50-95": [each.map50_95 for each in scores]}
            for colour, (name, values) in zip(COLOURS, figures.items(), strict=False):
                lines.append(Line(name, colour, bool(dashed), sides, np.array(values, float)))
    axes = "long side of the input, px", "percent"
    return chart("AP by input resolution", axes, lines, 100, f"On {pictures} of the pictures.") if lines else None


def _training_charts(entries: Sequence[Entry]) -> list[Chart]:
    names = dict.fromkeys(name for entry in entries for row in entry.history for name in row if name not in CLOCKS)
    result = []
    for name in names:
        lines = []
        for dashed, entry in enumerate(entries):
            if points := [(row.get("epochs"), row[name]) for row in entry.history if name in row]:
                lines.append(Line(name, COLOURS[0], bool(dashed), *np.array(points, float).T))
        result.append(chart(name, ("epochs", name), lines))
    return result
