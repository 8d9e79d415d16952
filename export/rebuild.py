"""Rebuild a shipped model's files: python export/rebuild.py MODEL KITTI_FOLDER

MODEL is a run's folder, a checkpoint or a shipped name. The files take the name of its recipe.
"""

import argparse
from pathlib import Path

from vehicle_det.data.formats import load_dataset
from vehicle_det.export.exporter import export
from vehicle_det.export.pictures import calibration_pictures
from vehicle_det.infer.catalog import CHECKPOINT_SUFFIX, FOLDER, checkpoint_path
from vehicle_det.model.checkpoint import load_checkpoint, save_checkpoint

MAX_INT8_PARAMETERS = 4_000_000  # a larger model ships once, to keep the package small


def rebuild(model: str, kitti: Path) -> None:
    checkpoint = load_checkpoint(checkpoint_path(model))
    pictures = calibration_pictures(load_dataset(kitti, "train"))
    for precision in ("int8", "fp16") if checkpoint.spec.parameters <= MAX_INT8_PARAMETERS else ("fp16",):
        out = FOLDER / f"{checkpoint.spec.name}.{precision}.onnx"
        print(f"{out.name} differs from the checkpoint by {export(checkpoint, precision, None, pictures, out):.2g}")
    save_checkpoint(checkpoint, FOLDER / f"{checkpoint.spec.name}{CHECKPOINT_SUFFIX}", graph=out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("kitti", type=Path)
    rebuild(**vars(parser.parse_args()))
