"""The script that compares the papers' systems, mostly with made-up figures in place of its long runs."""

import json
import shutil
from dataclasses import replace
from itertools import combinations

import pytest
from msgspec.structs import replace as changed

from bench.pages import ROOT
from bench.papers import __main__ as script
from bench.papers.page import write_page
from bench.papers.plan import COMPARISONS
from bench.papers.regression import regress_boxes
from bench.papers.results import RESULT_FILE, read_results, write_json
from bench.papers.run import run as run_one
from tests.infer.copies import copy_model
from tests.train.drawn import TINY
from vehicle_det.train.recipe import load_recipe

PAGE, RESULTS = "docs/papers.md", "bench/results/papers.json"


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Runs the script on a copy of the page. A run whose folder's name starts with `failing` leaves no result."""
    for folder in "docs", "kitti", "coco128", "neu-det":
        (tmp_path / folder).mkdir()
    shutil.copy(ROOT / PAGE, tmp_path / PAGE)
    monkeypatch.setattr(script, "_time", lambda comparison, data, folders: dict.fromkeys(folders, 4.0))

    def run(names, scale=1.0, overwrite=False, failing="none"):
        def make_up(name, data, folder):
            value = 54.0 if folder.name.startswith("another") else 50.0
            scores = {"map50": value, "map50_95": 20, "best_f1": 40, "best_min_score": 0.3}
            scores["ap50_by_size"] = {"small": 10, "medium": 20, "large": None}
            curves = {"f1": [0.4] * 99, "loss": [[1, 2]], "snapshots": [{"epochs": 1, "map50": 5, "recall": 6}]}
            by_split = dict.fromkeys(COMPARISONS[name].scored_on, scores)
            if not folder.name.startswith(failing):
                write_json(folder / RESULT_FILE, {"parameters": 10**6, "minutes": 3, "scores": by_split} | curves)

        monkeypatch.setattr(script, "_run", make_up)
        return script.main(names, tmp_path, scale, 2, tmp_path / "work", tmp_path, overwrite)

    return run


@pytest.mark.parametrize("name", COMPARISONS)
def test_the_runs_of_a_comparison_differ_but_not_in_budget(name):
    for a, b in combinations(COMPARISONS[name].recipes(0.5).values(), 2):
        assert a != b and (a.long_side, a.schedule, a.finish, a.mimic) == (b.long_side, b.schedule, b.finish, b.mimic)
        assert changed(a.augment, stitch="never") == changed(b.augment, stitch="never")
        assert a.schedule.epochs == COMPARISONS[name].epochs / 2


def test_a_real_run_is_scored_and_timed_and_is_not_trained_twice(small_kitti, tmp_path):
    tiny = {"tiny": (str(TINY), {"schedule": {"snapshots": 2}})}
    comparison = replace(
        COMPARISONS["cao"], data="", trained_on="train", scored_on=("train",), epochs=2, shared={}, runs=tiny
    )
    recipes = comparison.recipes(1)
    folders = script._prepare(tmp_path, "cao", recipes)
    run_one(comparison, small_kitti, folders["tiny"])
    first = read_results(folders["tiny"] / RESULT_FILE)
    run_one(comparison, small_kitti, folders["tiny"])
    result = script._collect(comparison, small_kitti, recipes, folders)["runs"]["tiny"]
    assert result.pop("ms") > 0 and result == first
    assert [row["epochs"] for row in result["snapshots"]] == [1, 2]


def test_the_box_regression_gives_its_stored_result():
    stored = read_results(ROOT / RESULTS)["regression"]["starts"]
    for start, losses in regress_boxes()["starts"].items():
        for loss, each in losses.items():
            assert each["mean_iou"] == pytest.approx(stored[start][loss]["mean_iou"], abs=0.05)


def test_the_page_shows_the_stored_results(tmp_path):
    write_page(shutil.copy(ROOT / PAGE, tmp_path / "page.md"), read_results(ROOT / RESULTS))
    assert (tmp_path / "page.md").read_text("utf-8") == (ROOT / PAGE).read_text("utf-8")


def test_only_whole_comparisons_reach_the_page(compare, tmp_path):
    assert compare(list(COMPARISONS), failing="csyolov3") == 1
    page = (tmp_path / PAGE).read_text("utf-8")
    assert "| csyolov3 | 75.53 | 26.58 | not run |" in page and "| yolov3 |  |  | not run |" in page
    assert "| DFL | 1.00 | 50.0 (-2.0) | 50.0 (-2.0) | 10.0 (+0.0) | 4.00 |" in page and "differ by 4.0, 4.0" in page
    assert (tmp_path / "docs/papers/cao.svg").exists()
    assert compare(["xing"]) == 0
    assert read_results(tmp_path / RESULTS).keys() == {"format_version", *COMPARISONS}
    assert "| 50.0 | 10.0 | 20.0 |  | 250 |" in (tmp_path / PAGE).read_text("utf-8")


def test_a_smaller_budget_replaces_a_larger_one_only_when_asked(compare, tmp_path):
    compare(["xing"])
    with pytest.raises(SystemExit, match="--overwrite"):
        compare(["xing"], 0.5)
    compare(["xing"], 0.5, overwrite=True)
    assert read_results(tmp_path / RESULTS)["xing"]["budget"]["epochs"] == COMPARISONS["xing"].epochs / 2


def test_a_model_of_the_papers_own_schedule_is_timed_like_for_like(cli, tmp_path):
    model = copy_model(tmp_path / "m.onnx", name=load_recipe("yolov5s-effv2-od-paper").name)
    report = json.loads(cli("bench", "--model", model, "--seconds", 0.01, "--threads", 1, "--json", "-")[1])
    assert (report["input_size"], report["like_for_like"]) == ([640, 640], True)
