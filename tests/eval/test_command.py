import json
import shutil
from html.parser import HTMLParser

import pytest

from tests.data.folders import put, write_yolo
from tests.infer.copies import copy_model
from vehicle_det.data.fingerprint import picture_marks
from vehicle_det.data.formats import load_dataset
from vehicle_det.data.kitti import read_objects

KITTI_KINDS = {"car", "pedestrian", "cyclist"}


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.names, self.links = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]


def test_scores_results_and_the_flag_for_trained_pictures(small_kitti, tmp_path, cli, caplog):
    marks = picture_marks(load_dataset(small_kitti, None))
    model, scores = copy_model(tmp_path / "m.onnx", trained_on="".join(marks[:5])), tmp_path / "scores.json"
    command = "eval", "--data", small_kitti, "--model", model, "--threads", 1, "--kitti-results", tmp_path / "results"
    status, out, _ = cli(*command, "--json", scores, "--size-bands", 500, 600)
    record = json.loads(scores.read_text())
    assert status == 0 and "KITTI AP40" in out and 0 < record["map50_95"] < record["map50"] <= 100
    assert (record["size_bands"], record["ap50_by_size"]["small"]) == ([500, 600], record["map50"])
    assert record["trained_images"] == 5 and "trained on 5 of these 16" in caplog.text
    results = [read_objects(path) for path in (tmp_path / "results").iterdir()]
    assert len(results) == 16 and {"car"} <= {each.kind for result in results for each in result} <= KITTI_KINDS
    assert "--overwrite" in cli(*command)[2]


def test_results_never_replace_a_model(small_kitti, tmp_path, cli):
    before = (model := copy_model(tmp_path / "m.onnx")).read_bytes()
    status, _, error = cli("eval", "--data", small_kitti, "--compare", model, "--json", model, "--overwrite")
    assert (status, "is already" in error, model.read_bytes() == before) == (1, True, True)


def test_results_never_replace_the_labels(small_kitti, tmp_path, cli):
    root = shutil.copytree(small_kitti, tmp_path / "kitti")
    status, _, error = cli("eval", "--data", root, "--kitti-results", root / "training/label_2", "--overwrite")
    assert status == 1 and "among the labels" in error


def test_the_report_compares_two_models_and_keeps_names_as_text(tmp_path, cli):
    name, report = "<script>x", tmp_path / "report.html"
    rows = [{"steps": step, "epochs": step / 2, "<b>loss": 1 / step} for step in (1, 2, 3)]
    put(tmp_path / "run/metrics.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows) + '{"steps": 4, "ep')
    model = copy_model(tmp_path / "run/a.onnx", classes=(name, "person", "rider"))
    other = copy_model(tmp_path / "b.onnx", classes=("person", name, "rider"))
    models = "--model", model, "--compare", other, "--threads", 1
    status, out, _ = cli(
        "eval", "--data", write_yolo(tmp_path / "set"), *models, "--rename", f"car={name}", "--report", report
    )
    text = report.read_text()
    tags = Tags(text)
    assert status == 0 and "A - B" in out and "&lt;script&gt;x" in text and "&lt;b&gt;loss" in text
    assert "script" not in tags.names and tags.names.count("svg") == 4
    assert tags.links and all(link.startswith("data:image/jpeg") for link in tags.links)


def test_a_class_that_the_model_lacks_is_named(tmp_path, cli, caplog):
    assert cli("eval", "--data", write_yolo(tmp_path), "--rename", "person=bus", "--threads", 1)[0] == 0
    assert "no such class: bus" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--split", "night"), "no split 'night'"),
        (("--size-bands", 128, 64), "smaller first"),
        (("--rename", "car"), "OLD=NEW"),
        (("--rename", "car=a", "--rename", "Car=b"), "two names"),
        (("--rename", "car=a", "--rename", "person=b"), "no name in common"),
    ],
)
def test_refusals(tmp_path, cli, arguments, cause):
    status, _, error = cli("eval", "--data", write_yolo(tmp_path), *arguments)
    assert status == 1 and cause in error
