"""From labels to a model. A stage whose extra is not installed is skipped."""

from itertools import count

import numpy as np
import pytest

from bench import workloads
from tests.train.drawn import write_kitti
from vehicle_det.data.formats import load_dataset
from vehicle_det.infer.catalog import DEFAULT_MODEL, checkpoint_path

pytest.importorskip("hotcoco")


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    dataset = load_dataset(workloads.labelled_set(tmp_path_factory.mktemp("set"), "KITTI", 200, 8), None)
    return dataset, workloads.near_misses(dataset)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return load_dataset(write_kitti(tmp_path_factory.mktemp("drawn"), train=8), "train")


@pytest.fixture
def checkpoint():
    pytest.importorskip("timm")
    from vehicle_det.model.checkpoint import load_checkpoint
    from vehicle_det.train.machine import tune_process

    tune_process(threads=1)
    return load_checkpoint(checkpoint_path(DEFAULT_MODEL))


@pytest.mark.parametrize("layout", workloads.FORMATS)
def test_load_200_pictures(benchmark, layout, tmp_path):
    assert len(benchmark(load_dataset, workloads.labelled_set(tmp_path, layout, 200, 8), None).samples) == 200


def test_coco_metric_on_200_pictures(benchmark, scored):
    from vehicle_det.eval.coco import score

    assert benchmark(score, *scored).map50 > 0


def test_kitti_metric_on_200_pictures(benchmark, scored):
    from vehicle_det.data.kitti import read_objects
    from vehicle_det.eval.kitti import kitti_scores

    dataset, found = scored
    assert benchmark(kitti_scores, [read_objects(each.kitti_file) for each in dataset.samples], found, dataset.classes)


def test_augment_a_crop(benchmark, drawn):
    from vehicle_det.data.crops import Augment, Cropper
    from vehicle_det.data.pictures import Pictures

    cropper, seeds = Cropper(Pictures(drawn.samples, 1472, 10**8), drawn.classes, 736, Augment()), count()
    benchmark.pedantic(lambda: cropper.crop((256, 384), np.random.default_rng(next(seeds))), rounds=100)


def test_train_on_4_crops(benchmark, checkpoint, drawn):
    import torch

    from vehicle_det.train.loop import Trainer
    from vehicle_det.train.machine import Resources
    from vehicle_det.train.recipe import DEFAULT_RECIPE, Overrides, load_recipe, override
    from vehicle_det.train.start import inherit_design
    from vehicle_det.train.team import Team

    recipe = override(inherit_design(load_recipe(DEFAULT_RECIPE), checkpoint), Overrides(batch=4, epochs=1000))
    steps = Trainer(recipe, checkpoint, drawn, Team(0, 1, torch.device("cpu")), Resources()).steps()
    assert benchmark.pedantic(next, (steps,), rounds=8, warmup_rounds=4)


def test_export_in_fp16(benchmark, checkpoint, tmp_path):
    from vehicle_det.export.exporter import export

    pictures = workloads.drawn_drive()[:1]
    benchmark.pedantic(export, (checkpoint, "fp16", None, pictures, tmp_path / "model.onnx"), rounds=2)
