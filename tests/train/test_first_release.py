"""What the first release wrote must go on working.

first_release.zip holds four labelled pictures and, for each head: a tiny recipe, its run stopped after two of four
steps, and every third row that its checkpoint gave for the pattern below.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from vehicle_det.model.checkpoint import load_checkpoint
from vehicle_det.train import job

PATTERN = torch.arange(2 * 64 * 64 * 3).remainder(251).byte().view(2, 64, 64, 3)


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("first_release.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


@torch.no_grad()
@pytest.mark.parametrize("head", ["distance", "anchor"])
def test_a_checkpoint_computes_what_it_did(head):
    network = load_checkpoint(Path(head, "model.safetensors")).network
    found = network.train()(PATTERN)  # its stored statistics are too young to let the input through
    np.testing.assert_allclose(torch.cat([found.xyxy, found.logits], 2)[0, ::3], np.load(f"{head}.npy"), atol=2e-3)


@pytest.mark.parametrize(
    ("head", "recipe"), [("distance", "distance.toml"), ("anchor", "anchor.toml"), ("anchor", "yolov5s-effv2-od")]
)
def test_a_run_resumes_even_where_its_shipped_recipe_has_changed(cli, monkeypatch, head, recipe):
    monkeypatch.setattr(job, "with_best_threshold", lambda checkpoint, *_: checkpoint)
    options = "--data", "kitti", "--out", head, "--resume", "--device", "cpu", "--threads", 1
    assert "keeps its recipe" in cli("train", "--recipe", "fast", *options)[2]
    assert cli("train", "--recipe", recipe, *options)[0] == 0
    assert [json.loads(line)["steps"] for line in Path(head, "metrics.jsonl").read_text().splitlines()] == [1, 2, 3, 4]
