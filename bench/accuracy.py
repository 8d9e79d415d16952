"""The model card's figures, through `Detector`: python -m bench.accuracy DATA [MODEL...] [--save]

DATA holds kitti/, with no split lists of your own, and bdd100k/. By default every shipped model is scored.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.pages import ROOT, rewrite, save, table
from tests.infer.sure import CHANGES, share_kept
from vehicle_det import Detector
from vehicle_det.core.images import read_image
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.formats import load_dataset
from vehicle_det.eval.curves import recall
from vehicle_det.eval.evaluation import evaluate
from vehicle_det.eval.names import shared_classes
from vehicle_det.eval.predict import SCORING_MIN_SCORE
from vehicle_det.infer.catalog import shipped_names

SPLITS = "val_frames", "val_drives"
Figures = dict[str, Any]


def measure(model: str, sets: dict[str, Dataset]) -> Figures:
    figures: Figures = {}
    with Detector(model, threads=1, min_score=SCORING_MIN_SCORE) as detector:
        for name, whole in sets.items():
            dataset = shared_classes(whole, [detector.classes])
            result = evaluate(model, detector, dataset)
            figures[name] = result.record() | {"recall": 100 * recall(dataset, result.found, detector.spec.min_score)}
    pictures = [read_image(sample.image) for sample in sets["val_drives"].samples[::10]]
    with Detector(model, threads=1) as detector, TemporaryDirectory() as folder:
        figures["kept"] = {
            change: 100 * float(share_kept(detector, pictures, change, Path(folder))) for change in CHANGES
        }
    return figures


def rows(figures: Figures) -> dict[str, list[float]]:
    found, drives = {}, figures["val_drives"]
    for split in SPLITS:
        found[f"**`{split}`: mAP50**"] = [figures[split]["map50"]]
        found[f"`{split}`: mAP50-95"] = [figures[split]["map50_95"]]
        for part in figures[split]["ap50_by_class"], figures[split]["ap50_by_size"]:
            found[f"`{split}`: {' / '.join(part)}"] = list(part.values())
    found["`val_drives`: mean recall of the classes, at the default score"] = [drives["recall"]]
    found["`val_drives`: KITTI's own AP, moderate"] = [levels["moderate"] for levels in drives["kitti_ap40"].values()]
    found["**BDD100K: car / person**"] = list(figures["bdd100k"]["ap50_by_class"].values())
    found["Sure detections kept in grey"] = [figures["kept"]["grey"]]
    found["The least kept after another change"] = [min(x for name, x in figures["kept"].items() if name != "grey")]
    return found


def main(data: Path, models: list[str], keep: bool) -> None:
    sets = {split: load_dataset(data / "kitti", split) for split in SPLITS}
    sets["bdd100k"] = load_dataset(data / "bdd100k", None, {"truck": "car", "bicycle": ""})
    results = {model: measure(model, sets) for model in models or shipped_names()}
    columns = [rows(figures) for figures in results.values()]
    text = table(
        ["Percent", *(f"`{model}`, {each['bdd100k']['precision'].upper()}" for model, each in results.items())],
        [[name, *(" / ".join(f"{x:.1f}" for x in column[name]) for column in columns)] for name in columns[0]],
    )
    print(text)
    if keep:
        save("accuracy", models=results)
        rewrite(ROOT / "docs/models.md", "accuracy", text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("--save", dest="keep", action="store_true", help="rewrite the model card's table")
    main(**vars(parser.parse_args()))
