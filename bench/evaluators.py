"""Our COCO and KITTI figures, and the time that they take, beside pycocotools' and mmdet3d's.

pip install pycocotools numba && pip download --no-deps mmdet3d==1.4.0
python -m bench.evaluators KITTI_FOLDER mmdet3d-1.4.0-py3-none-any.whl
"""

import argparse
import contextlib
import io
import os
import runpy
import tempfile
import time
import zipfile
from pathlib import Path

os.environ["RAYON_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"

import numpy as np

from tests.eval.oracles import pycocotools_figures
from vehicle_det import Detector
from vehicle_det.data.formats import load_dataset
from vehicle_det.data.kitti import read_objects
from vehicle_det.eval.coco import score
from vehicle_det.eval.kitti import LEVELS, MIN_IOU, kitti_scores, write_results
from vehicle_det.eval.predict import SCORING_MIN_SCORE, predict

ORACLE = "mmdet3d/evaluation/functional/kitti_utils/eval.py"


def timed(function, repeats=3):
    """The result, and the least CPU seconds of some calls, which leaves numba's compiling out."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            result = function()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def mmdet3d_annotation(path):
    rows = [line.split() for line in path.read_text().splitlines()]
    numbers = np.array([[*row[1:], 0][:15] for row in rows], float).reshape(-1, 15)
    columns = {"truncated": 0, "occluded": 1, "alpha": 2, "bbox": slice(3, 7), "score": 14}
    return {"name": np.array([row[0] for row in rows])} | {key: numbers[:, at] for key, at in columns.items()}


def compare(name, ours, theirs):
    (our_figures, our_s), (their_figures, their_s) = ours, theirs
    gap = max(abs(our_figures[key] - value) for key, value in their_figures.items())
    print(f"{name}: {len(their_figures)} figures differ by at most {gap:.3f} (target: 0.1)")
    print(f"{name}: {their_s:.3f} s, ours {our_s:.3f} s, which is {our_s / their_s:.2f} of it (target: 0.5)")


def compare_coco(dataset, found):
    def ours():
        scores = score(dataset, found)
        figures = {"map50": scores.map50, "map50_95": scores.map50_95}
        for field in "ap50_by_class", "ap50_95_by_class", "ap50_by_size", "ap50_95_by_size":
            figures |= {f"{field}.{key}": value for key, value in getattr(scores, field).items()}
        return figures

    compare("pycocotools", timed(ours), timed(lambda: pycocotools_figures(dataset, found)))


def compare_kitti(dataset, found, wheel, folder):
    """mmdet3d reads our result files, which checks them too."""
    kitti_eval = runpy.run_path(zipfile.ZipFile(wheel).extract(ORACLE, folder))["kitti_eval"]
    labels = [mmdet3d_annotation(sample.kitti_file) for sample in dataset.samples]
    results = []
    for each in found:
        write_results(folder / "result.txt", each, dataset.classes)
        results.append(mmdet3d_annotation(folder / "result.txt"))
    objects = [read_objects(sample.kitti_file) for sample in dataset.samples]

    def ours():
        scores = kitti_scores(objects, found, dataset.classes)
        return {(name, level): scores[name][level] for name in MIN_IOU for level in LEVELS}

    def theirs():
        scores = kitti_eval(labels, results, list(MIN_IOU), eval_types=["bbox"])[1]
        return {(name, level): scores[f"KITTI/{name}_2D_AP40_{level}_strict"] for name in MIN_IOU for level in LEVELS}

    compare("mmdet3d", timed(ours), timed(theirs))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kitti", type=Path)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--split", default="val_drives")
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.kitti, arguments.split)
    found = predict(Detector("fast", threads=1, min_score=SCORING_MIN_SCORE), dataset)
    print(f"{len(found)} pictures, {sum(map(len, found))} detections, one thread")
    compare_coco(dataset, found)
    with tempfile.TemporaryDirectory() as folder:
        compare_kitti(dataset, found, arguments.wheel, Path(folder))


if __name__ == "__main__":
    main()
