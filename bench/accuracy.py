"""The model card's figures, through `Detector`: python -m bench.accuracy DATA [MODEL]

DATA holds kitti/ (with the splits of `vehicle-det data split`) and bdd100k/.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.infer.sure import CHANGES, share_kept
from vehicle_det import Detector
from vehicle_det.core.images import read_image
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.formats import load_dataset
from vehicle_det.eval.coco import Scores, score
from vehicle_det.eval.names import renumber, shared_classes
from vehicle_det.eval.predict import SCORING_MIN_SCORE, predict
from vehicle_det.export.exporter import exported
from vehicle_det.infer.catalog import checkpoint_path
from vehicle_det.model.checkpoint import load_checkpoint


def measure(model: str | Path, dataset: Dataset) -> Scores:
    with Detector(model, min_score=SCORING_MIN_SCORE) as detector:
        dataset = shared_classes(dataset, [detector.classes])
        return score(dataset, renumber(predict(detector, dataset), detector.classes, dataset.classes))


def main(data: Path, model: str) -> None:
    splits = {split: load_dataset(data / "kitti", split) for split in ("val_frames", "val_drives")}
    with exported(load_checkpoint(checkpoint_path(model))) as fp32:
        for split, dataset in splits.items():
            print(split, "INT8", measure(model, dataset))
            print(split, "FP32", measure(fp32, dataset))
    bdd = load_dataset(data / "bdd100k", None, {"truck": "car", "bicycle": ""})
    print("bdd100k", measure(model, bdd).ap50_by_class)
    pictures = [read_image(sample.image) for sample in splits["val_drives"].samples[::5]]
    with Detector(model) as detector, TemporaryDirectory() as folder:
        for change in CHANGES:
            print(f"{change}: {share_kept(detector, pictures, change, Path(folder)):.1%} of sure detections kept")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="fast")
    main(**vars(parser.parse_args()))
