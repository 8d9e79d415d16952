"""One run of a comparison, on one thread: python -m bench.papers.run COMPARISON DATA FOLDER

FOLDER holds the recipe. It gets the trainer's files, the model to be timed and, last of all, the result.
"""

import logging
import sys
from pathlib import Path
from typing import Any

import msgspec

from bench.papers.plan import COMPARISONS, Comparison
from bench.papers.results import RECIPE_FILE, RESULT_FILE, TIMED_FILE, write_json
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.formats import load_dataset
from vehicle_det.eval.curves import peak, recall
from vehicle_det.eval.evaluation import Evaluation, evaluate
from vehicle_det.eval.predict import SCORING_MIN_SCORE
from vehicle_det.eval.report.history import CLOCKS, read_history
from vehicle_det.export.exporter import export, exported
from vehicle_det.export.pictures import calibration_pictures
from vehicle_det.infer.detector import Detector
from vehicle_det.model.checkpoint import load_checkpoint
from vehicle_det.train.job import Job, train
from vehicle_det.train.machine import Resources
from vehicle_det.train.recipe import Overrides, Recipe
from vehicle_det.train.run_folder import RunFolder


def run(comparison: Comparison, data: Path, folder: Path) -> None:
    recipe, trained = msgspec.json.decode((folder / RECIPE_FILE).read_bytes(), type=Recipe), RunFolder(folder / "train")
    job = Job(data, comparison.trained_on, {}, recipe, Overrides(), trained.path, resume=trained.origin() is not None)
    train(job, Resources("cpu", threads=1))

    checkpoint, training_set = load_checkpoint(trained.model), load_dataset(data, comparison.trained_on)
    export(checkpoint, comparison.timed_in, None, calibration_pictures(training_set), folder / TIMED_FILE)
    splits = [load_dataset(data, split) for split in comparison.scored_on]
    evaluations, history = _evaluate(trained.model, splits, comparison), read_history(trained.path)
    result = {
        "parameters": checkpoint.spec.parameters,
        "minutes": round(history[-1]["seconds"] / 60, 1),
        "scores": {split: each.record() for split, each in zip(comparison.scored_on, evaluations, strict=True)},
    }
    if recipe.schedule.snapshots:
        f1 = sum(evaluations[0].f1.values()) / len(evaluations[0].f1)
        result["f1"] = f1.round(3).tolist()
        result["loss"] = [
            (round(row["epochs"], 2), round(sum(row[name] for name in row if name not in CLOCKS), 3)) for row in history
        ]
        result["snapshots"] = _snapshots(trained, recipe, splits[0], comparison)
    write_json(folder / RESULT_FILE, result)


def _evaluate(checkpoint: Path, splits: list[Dataset], comparison: Comparison) -> list[Evaluation]:
    with (
        exported(load_checkpoint(checkpoint)) as path,
        Detector(path, threads=1, min_score=SCORING_MIN_SCORE, backend="onnxruntime") as detector,
    ):
        return [evaluate(detector.spec.name, detector, split, comparison.bands) for split in splits]


def _snapshots(trained: RunFolder, recipe: Recipe, split: Dataset, comparison: Comparison) -> list[dict[str, Any]]:
    rows, count = [], recipe.schedule.snapshots
    for number in range(1, count + 1):
        if trained.snapshot(number).exists():  # a run may have fewer steps than snapshots
            (each,) = _evaluate(trained.snapshot(number), [split], comparison)
            found = round(100 * recall(split, each.found, peak(each.f1)[0]), 2)
            rows.append(
                {"epochs": recipe.schedule.epochs * number / count, "map50": each.scores.map50, "recall": found}
            )
    return rows


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    run(COMPARISONS[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3]))
