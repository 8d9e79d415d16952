"""The papers' systems, each from its recipe to the daemon's records."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.train.drawn import TINY
from vehicle_det.core.images import read_image
from vehicle_det.infer.catalog import checkpoint_path, shipped_names
from vehicle_det.infer.model_file import read_model
from vehicle_det.infer.tensorrt.builder import build
from vehicle_det.infer.tensorrt.library import Library
from vehicle_det.model.checkpoint import load_checkpoint
from vehicle_det.model.network import Network
from vehicle_det.train import job
from vehicle_det.train.recipe import RECIPES, load_recipe
from vehicle_det.train.reference import PARAMETERS

SMALL = """
long_side = 96
architecture.width = 0.125
schedule = { epochs = 1, batch = 8 }
augment.shapes_hw = [[64, 96]]
"""
ALL_IDEAS = """
architecture = { backbone.shallow = true, neck.block = "c2f", head.bins = 16 }
box = { loss = "hiou", weight = "cosine" }
augment.stitch = "gated"
"""


def settled(checkpoint, dataset, threads):
    """After two steps batch norm knows little, so every cell would score alike and the export's check would be void."""
    pictures = np.stack([read_image(sample.image) for sample in dataset.samples])
    torch.optim.swa_utils.update_bn([torch.from_numpy(pictures)], checkpoint.network)
    return checkpoint


def built_size(name, classes=3):
    with torch.device("meta"):
        return sum(each.numel() for each in Network(load_recipe(name).architecture, classes).parameters())


@pytest.mark.parametrize(
    ("name", "millions"), [("yolov5s", 7.07), ("yolov5n", 1.76), ("yolov5s-mobilenetv3", 3.55), ("yolov5s-effv2", 5.43)]
)
def test_the_baselines_have_their_published_sizes(name, millions):
    assert built_size(name) == pytest.approx(millions * 1e6, rel=0.03)


def test_yolov3_has_its_well_known_size():
    assert built_size("yolov3", classes=80) == 61_949_149


def test_the_listing_needs_no_torch_and_gives_true_sizes():
    script = (
        "import sys; sys.modules['torch'] = None; from vehicle_det.cli.main import main; main(['models', '--json'])"
    )
    rows = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert [row["name"] for row in rows if row["weights"]] == shipped_names()
    assert {path.stem for path in RECIPES.glob("*yolo*")} <= {"yolov5s-effv2-od", *(row["name"] for row in rows)}
    for row in rows:
        if row["weights"]:
            network = load_checkpoint(checkpoint_path(row["name"])).network
            assert row["parameters"] == sum(each.numel() for each in network.parameters())
        else:
            assert row["parameters"] == built_size(row["name"])


def test_the_printed_listing_tells_recipes_from_models(cli):
    shipped, recipes = cli("models")[1].split("Without weights")
    assert "fast" in shipped and "csyolov3" in recipes and "csyolov3" not in shipped


@pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops in TensorRT-RTX")
@pytest.mark.parametrize("name", [*PARAMETERS, "all ideas"])
def test_each_system_trains_exports_scores_streams_and_compiles(name, cli, small_kitti, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "with_best_threshold", settled)
    recipe, run, model, scores = (tmp_path / each for each in ("r.toml", "run", "m.onnx", "s.json"))
    recipe.write_text(f"extends = '{name}'{SMALL}" if name in PARAMETERS else f"extends = '{TINY}'{ALL_IDEAS}")
    assert (
        cli("train", "--data", small_kitti, "--recipe", recipe, "--out", run, "--device", "cpu", "--threads", 1)[0] == 0
    )
    assert load_recipe(str(recipe)).box.loss in json.loads((run / "metrics.jsonl").read_text().splitlines()[0])
    assert cli("export", run, "--precision", "fp16", "--out", model)[0] == 0

    options = "--model", model, "--threads", 1
    assert cli("eval", "--data", small_kitti, "--backend", "onnxruntime", "--json", scores, *options)[0] == 0
    assert json.loads(scores.read_text())["trained_images"] == 16
    status, lines, _ = cli(
        "run", small_kitti / "training/image_2/000000.png", "--jsonl", "-", "--min-score", 0.001, *options
    )
    assert status == 0 and json.loads(lines)["objects"]
    assert build(Library(pytest.importorskip("tensorrt_rtx")), read_model(model), (64, 192)).plan
