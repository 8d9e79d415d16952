import msgspec
import numpy as np
import pytest
import timm
import torch

from vehicle_det.core.errors import ConfigError, TrainingError
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.crops import Augment, Cropper
from vehicle_det.data.formats import load_dataset
from vehicle_det.data.pictures import Pictures
from vehicle_det.model.architecture import Backbone, Stage
from vehicle_det.model.backbone import StagedBackbone
from vehicle_det.model.network import normalise
from vehicle_det.train import transplant
from vehicle_det.train.pretrained import Pretrained

DONOR = "test_efficientnet"
TWIN = Backbone(
    "conv",
    24,
    (
        Stage("fused", 16, 1),
        Stage("fused", 24, 4, 2),
        Stage("fused", 32, 4, 2),
        Stage("mbconv", 48, 4, 2),
        Stage("mbconv", 64, 4, 2),
    ),
)


def with_stage(index, **changes):
    stages = list(TWIN.stages)
    stages[index] = msgspec.structs.replace(stages[index], **changes)
    return msgspec.structs.replace(TWIN, stages=tuple(stages))


@pytest.fixture
def cropper(small_kitti, monkeypatch):
    """The donor has random weights, so that nothing is downloaded."""
    torch.manual_seed(0)
    donor = timm.create_model(DONOR, bn_momentum=1.0)
    donor(torch.randn(8, 3, 64, 64))
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: donor)
    monkeypatch.setattr(transplant, "CROPS", 24)
    return Cropper(Pictures(load_dataset(small_kitti, "train").samples, 384, 10**9), ROAD_CLASSES, 384, Augment())


@torch.no_grad()
@pytest.mark.parametrize(
    ("design", "act", "least"), [(TWIN, "silu", 0.95), (TWIN, "relu", 0.7), (with_stage(2, expand=2), "silu", 0.8)]
)
def test_the_backbone_repeats_the_donor_on_other_crops(cropper, design, act, least):
    backbone, donor = StagedBackbone(design, act), Pretrained(DONOR, torch.device("cpu"))
    transplant.transplant(backbone, DONOR, cropper)
    bgr = torch.from_numpy(np.stack([cropper.crop((128, 192), np.random.default_rng(n))[0] for n in range(1, 5)]))
    wanted = donor.network.blocks[:3](donor.network.bn1(donor.network.conv_stem(donor.normalise(bgr))))
    found = backbone(normalise(bgr.float()))[0]
    assert 1 - (found - wanted).square().mean() / wanted.var((0, 2, 3)).mean() > least


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        (with_stage(1, channels=40), "40 channels"),
        (msgspec.structs.replace(with_stage(0, stride=2), stem="darknet"), "`conv` stem"),
        (with_stage(1, repeats=2), "more blocks"),
        (with_stage(1, block="mbconv"), "kind of block"),
        (msgspec.structs.replace(TWIN, stages=TWIN.stages[1:]), "5 stages"),
        (
            msgspec.structs.replace(TWIN, stages=(Stage("fused", 16, 1, 2), Stage("fused", 24, 4), *TWIN.stages[2:])),
            "strides",
        ),
    ],
)
def test_a_backbone_that_the_donor_cannot_fill_is_refused(cropper, design, cause):
    with pytest.raises(ConfigError, match=cause):
        transplant.transplant(StagedBackbone(design, "relu"), DONOR, cropper)


@pytest.mark.parametrize("name", ["efficientnet_b99", "a:b"])
def test_an_unknown_donor_is_named(name):
    with pytest.raises(TrainingError, match=f"cannot load the pretrained network {name}"):
        Pretrained(name, torch.device("cpu"))
