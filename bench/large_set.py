"""Memory and time on a set ten times KITTI's size: python -m bench.large_set KITTI_FOLDER

The set is made of links to KITTI's files, and is scored on copies of a few real detections.
"""

import argparse
import resource
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from vehicle_det import Detector
from vehicle_det.data.crops import Augment, Cropper
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.fingerprint import fingerprint
from vehicle_det.data.formats import load_dataset
from vehicle_det.data.kitti import read_objects
from vehicle_det.data.pictures import Pictures
from vehicle_det.eval.coco import score
from vehicle_det.eval.kitti import kitti_scores
from vehicle_det.eval.predict import SCORING_MIN_SCORE, predict

PICTURES = 74_810


def measure(name, step):
    start = time.process_time()
    result = step()
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{name}: {time.process_time() - start:.1f} s of CPU, peak memory {peak_mb:.0f} MB")
    return result


def feed_training(dataset):
    """All that the trainer does with the set, with no cache."""
    fingerprint(dataset)
    cropper = Cropper(Pictures(dataset.samples, 1472, 0), dataset.classes, 736, Augment())
    for seed in range(50):
        cropper.crop((256, 384), np.random.default_rng(seed))


def main(kitti):
    source = load_dataset(kitti.resolve(), "val_frames")
    source = Dataset(source.classes, source.samples[:100])
    real = measure("100 pictures", lambda: predict(Detector("fast", threads=1, min_score=SCORING_MIN_SCORE), source))
    with tempfile.TemporaryDirectory() as folder:
        for name in "image_2", "label_2":
            Path(folder, name).mkdir()
        for index, sample in enumerate(islice(cycle(source.samples), PICTURES)):
            Path(folder, "image_2", f"{index:06}{sample.image.suffix}").symlink_to(sample.image)
            Path(folder, "label_2", f"{index:06}.txt").symlink_to(sample.kitti_file)
        dataset = measure(f"loading {PICTURES}", lambda: load_dataset(Path(folder), None))
        measure("training's fingerprint and crops", lambda: feed_training(dataset))
        found = measure("detections", lambda: [each[np.arange(len(each))] for each in islice(cycle(real), PICTURES)])
        measure("COCO metric", lambda: score(dataset, found))
        objects = (read_objects(sample.kitti_file) for sample in dataset.samples)
        measure("KITTI metric", lambda: kitti_scores(objects, found, dataset.classes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kitti", type=Path)
    main(parser.parse_args().kitti)
