"""The whole chain, as a user types it."""

import json

import numpy as np

from tests.train.drawn import TINY, write_kitti
from vehicle_det.core.boxes import box_iou
from vehicle_det.data.formats import load_dataset


def test_a_model_trained_on_drawn_frames_finds_objects_in_new_ones(cli, tmp_path):
    """Each kind of CPU rounds differently and so trains other weights. The limits leave room for that."""
    data, run, model = write_kitti(tmp_path / "data", train=120, val=40), tmp_path / "run", tmp_path / "tiny.onnx"
    options = "--recipe", TINY, "--epochs", 50, "--device", "cpu", "--threads", 1
    assert cli("train", "--data", data, "--out", run, *options)[0] == 0
    assert cli("export", run, "--precision", "int8", "--out", model)[0] == 0
    assert cli("eval", "--data", data, "--split", "val", "--model", model, "--json", tmp_path / "s.json")[0] == 0
    scores = json.loads((tmp_path / "s.json").read_text())
    assert scores["trained_images"] == 0 and scores["map50"] > 30 and scores["ap50_by_class"]["car"] > 60

    status, lines, _ = cli("run", data / "training/image_2", "--model", model, "--jsonl", "-", "--threads", 1)
    assert status == 0
    records = {record["source"]: record for record in map(json.loads, lines.splitlines())}
    found, right = [], []
    for sample in load_dataset(data, "val").samples:
        cars = [each["xyxy"] for each in records[str(sample.image)]["objects"] if each["label"] == "car"]
        xyxy, labels = np.array(cars, np.float32).reshape(-1, 4), sample.labels
        hits = box_iou(labels.xyxy[labels.class_ids == 0], xyxy) > 0.5
        found.extend(hits.any(axis=1))
        right.extend(hits.any(axis=0) | (box_iou(labels.ignored_xyxy, xyxy) > 0.5).any(axis=0))
    assert np.mean(found) > 0.5 and np.mean(right) > 0.5
