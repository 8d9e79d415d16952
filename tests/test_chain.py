"""The whole chain, as a user types it."""

import json

import numpy as np

from tests.train.drawn import TINY, write_kitti
from vehicle_det.core.boxes import box_iou
from vehicle_det.data.formats import load_dataset


def test_a_model_trained_on_drawn_frames_finds_objects_in_new_ones(cli, tmp_path):
    data, run, model = write_kitti(tmp_path / "data", train=120, val=20), tmp_path / "run", tmp_path / "tiny.onnx"
    assert cli("train", "--data", data, "--recipe", TINY, "--epochs", 50, "--out", run, "--threads", 1)[0] == 0
    assert cli("export", run, "--precision", "int8", "--out", model)[0] == 0
    assert cli("eval", "--data", data, "--split", "val", "--model", model, "--json", tmp_path / "s.json")[0] == 0
    assert json.loads((tmp_path / "s.json").read_text())["map50"] > 40

    status, lines, _ = cli("run", data / "training/image_2", "--model", model, "--jsonl", "-")
    assert status == 0
    records = [json.loads(line) for line in lines.splitlines()][-20:]
    found = []
    for sample, record in zip(load_dataset(data, "val").samples, records, strict=True):
        xyxy = np.array([each["xyxy"] for each in record["objects"]], np.float32).reshape(-1, 4)
        found.extend(box_iou(sample.labels.xyxy, xyxy).max(axis=1, initial=0) > 0.5)
    assert np.mean(found) > 0.5
