from copy import deepcopy
from itertools import pairwise

import msgspec
import pytest
import timm
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.train.drawn import TINY
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.data.crops import Cropper
from vehicle_det.data.formats import load_dataset
from vehicle_det.data.pictures import Pictures
from vehicle_det.infer.catalog import checkpoint_path
from vehicle_det.model.architecture import Head
from vehicle_det.model.checkpoint import load_checkpoint
from vehicle_det.model.network import Network
from vehicle_det.train.batches import Batches
from vehicle_det.train.learner import Learner
from vehicle_det.train.machine import unstride_depthwise
from vehicle_det.train.mimic import open_teacher
from vehicle_det.train.optimiser import learning_rate
from vehicle_det.train.recipe import Mimic, Schedule, extend, load_recipe
from vehicle_det.train.replay import Recorder
from vehicle_det.train.run_folder import RunFolder
from vehicle_det.train.team import Team

RECIPE = load_recipe(str(TINY))
ANCHORED = msgspec.structs.replace(
    RECIPE,
    architecture=msgspec.structs.replace(RECIPE.architecture, head=Head(kind="anchor")),
    schedule=Schedule(epochs=1, optimiser="adam", rate=0.01),
)
DARKNET = extend(ANCHORED, {"architecture": {"head": {"kind": "darknet"}}, "box": {"loss": "squared"}})
BINNED = extend(RECIPE, {"architecture": {"head": {"bins": 16}}, "box": {"loss": "hiou", "weight": "cosine"}})
each_head = pytest.mark.parametrize(
    "recipe", [RECIPE, ANCHORED, DARKNET, BINNED], ids=["distance", "anchor", "darknet", "bins"]
)


@pytest.fixture(scope="module")
def batch(small_kitti):
    pictures = Pictures(load_dataset(small_kitti, "train").samples, 384, 10**9)
    return Batches(Cropper(pictures, ROAD_CLASSES, 192, RECIPE.augment), 4, 0, 0)[0]


def new_learner(recipe, device="cpu"):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    return Learner(Network(recipe.architecture, 3), recipe, Team(0, 1, torch.device(device)))


def on_gpu(batch):
    if not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return batch._make(tensor.cuda() for tensor in batch)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@each_head
def test_each_head_learns_a_batch(recipe, batch, device):
    batch = on_gpu(batch) if device == "cuda" else batch
    learner = new_learner(recipe, device)
    losses = [each for step in range(80) if (each := learner.step(batch, step, 0.1 + step / 100))]
    assert losses[-1][recipe.box.loss] < 0.5 * losses[0][recipe.box.loss]


@pytest.mark.parametrize("recipe", [RECIPE, ANCHORED, BINNED], ids=["distance", "anchor", "bins"])
def test_padding_a_batch_changes_no_loss_or_weight(recipe, batch):
    plain, padded = new_learner(recipe), new_learner(recipe)
    assert len(batch.padded().xyxy) == len(batch._replace(xyxy=batch.xyxy[1:]).padded().xyxy)
    assert padded.step(batch.padded(), 0, 0.5) == pytest.approx(plain.step(batch, 0, 0.5), rel=1e-4)
    for ours, theirs in zip(padded.network.parameters(), plain.network.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-5)


def test_a_mirrored_batch_boxes_the_same_pixels(batch):
    batch = batch._replace(xyxy=batch.xyxy.round(), ignored_xyxy=batch.xyxy.round())
    mirrored = batch.mirrored()
    assert len(batch.xyxy) and mirrored.ignored_xyxy.equal(mirrored.xyxy)
    for owner, ours, theirs in zip(batch.owners, mirrored.xyxy.long(), batch.xyxy.long(), strict=True):
        boxed = mirrored.bgr[owner, ours[1] : ours[3], ours[0] : ours[2]]
        assert boxed.flip(1).equal(batch.bgr[owner, theirs[1] : theirs[3], theirs[0] : theirs[2]])


@pytest.mark.gpu
def test_replayed_steps_are_plain_steps(batch, monkeypatch):
    """Over two shapes, a changing rate, skipped blocks, a teacher who leaves, and a bad batch."""
    recipe = extend(
        msgspec.structs.replace(RECIPE, architecture=load_recipe("fast").architecture),
        {"mimic": {"teacher": "accurate", "until": 0.5}, "schedule": {"drop_path": 0.3, "finish": 0.7, "rate": 1e-3}},
    )
    whole = on_gpu(batch._replace(bgr=batch.bgr.float()))
    wider = whole._replace(bgr=whole.bgr.repeat(1, 1, 2, 1), xyxy=whole.xyxy + 3)
    batches = [whole, wider] * 12
    batches[8] = whole._replace(bgr=whole.bgr * torch.nan)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)

    def losses():
        learner = new_learner(recipe, "cuda")
        return [learner.step(each, step, step / len(batches)) for step, each in enumerate(batches)]

    replayed = losses()
    monkeypatch.setattr(Recorder, "run", lambda self, work, *arguments: work(*arguments))
    assert replayed == [each and pytest.approx(each, rel=0.05) for each in losses()]
    assert [step for step, each in enumerate(replayed) if each is None] == [8]


@pytest.mark.gpu
@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_goes_on_with_another_device(batch, devices, tmp_path):
    batches, folder, losses = {"cpu": batch, "cuda": on_gpu(batch)}, RunFolder(tmp_path), []
    for device in devices:
        learner = new_learner(RECIPE, device)
        if losses:
            learner.load_state_dict(folder.load_state())
        losses += [learner.step(batches[device], step, 0.5)["score"] for step in range(10)]
        folder.save_state(learner.state_dict())
    assert losses[19] < losses[10] < losses[0]


def test_a_run_goes_on_in_fp16(monkeypatch):
    state = new_learner(RECIPE).state_dict()
    monkeypatch.setattr("vehicle_det.train.learner.mixed_precision", lambda _: torch.float16)
    (scaled := new_learner(RECIPE)).load_state_dict(state)
    assert scaled.state_dict()["scaler"]["scale"] > 1


@each_head
def test_a_batch_with_no_objects_is_background(recipe, batch):
    empty = batch._make([batch.bgr, *(tensor[:0] for tensor in batch[1:])])
    losses = new_learner(recipe).step(empty, 0, 0.5)
    assert losses[recipe.box.loss] == 0 < sum(losses.values())


@each_head
def test_the_losses_never_wait_for_the_device(recipe, batch, monkeypatch):
    """Nothing can be read from the meta device, and what is sent to it is seen."""

    class NoUploads(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            assert operator is not torch.ops.aten.lift_fresh.default
            return operator(*args, **kwargs or {})

    learner = new_learner(recipe)
    learner.network.to("meta")
    monkeypatch.setattr(torch.Tensor, "new_tensor", None)
    with NoUploads():
        losses = learner._losses(batch._make(tensor.to("meta") for tensor in batch), False)
        sum(losses.values()).backward()
    assert learner.network.head.outputs[0].weight.grad.is_meta


def test_a_nan_batch_changes_nothing(batch):
    learner = new_learner(RECIPE)
    learner.step(batch, 0, 0.7)
    before = deepcopy(learner.state_dict())
    assert learner.step(batch._replace(bgr=batch.bgr * torch.nan), 1, 0.7) is None
    for part in "trained", "average":
        torch.testing.assert_close(learner.state_dict()[part], before[part], rtol=0, atol=0)
    torch.testing.assert_close(learner.state_dict()["optimiser"]["state"], before["optimiser"]["state"], rtol=0, atol=0)


def test_the_teacher_is_imitated_at_the_start_only(batch, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **more: create(name, **more))
    learner = new_learner(msgspec.structs.replace(RECIPE, mimic=Mimic("test_efficientnet", until=0.5)))
    early = [learner.step(batch, step, 0.2)["mimic"] for step in range(10)]
    assert early[-1] < early[0]
    assert "mimic" not in learner.step(batch, 10, 0.6)


def test_a_detector_teaches_its_own_maps(batch):
    expected = load_checkpoint(checkpoint_path("accurate")).network.maps(batch.bgr)
    torch.testing.assert_close(open_teacher("accurate", torch.device("cpu"))(batch.bgr), expected, atol=0.01, rtol=0.01)
    learner = new_learner(msgspec.structs.replace(RECIPE, mimic=Mimic("accurate", until=1)))
    losses = [learner.step(batch, step, 0.2)["mimic"] for step in range(10)]
    assert losses[-1] < losses[0]


def test_a_follower_starts_from_the_leaders_weights_and_adapters(monkeypatch):
    recipe = extend(RECIPE, {"mimic": {"teacher": "fast"}})
    leader = new_learner(recipe).state_dict()
    sent = iter(leader["trained"].values())
    monkeypatch.setattr(torch.distributed, "broadcast", lambda tensor, _: tensor.copy_(next(sent)))
    follower = Learner(Network(recipe.architecture, 3), recipe, Team(1, 2, torch.device("cpu"))).state_dict()
    for part in "trained", "average":
        torch.testing.assert_close(follower[part], leader[part], rtol=0, atol=0)


def test_the_rate_rises_then_falls():
    rates = [learning_rate(Schedule(epochs=1, rate=1, warmup=0.1), step / 20) for step in range(21)]
    assert all(0 < a < b for a, b in pairwise(rates[:3]))
    assert all(a > b > 0 for a, b in pairwise(rates[2:]))


def test_the_cosine_rate():
    schedule = Schedule(epochs=1, rate=1, warmup=0, decay="cosine")
    assert [learning_rate(schedule, third / 3) for third in range(3)] == pytest.approx([1, 0.75, 0.25])


def test_frozen_stages_stay_and_the_rest_of_the_backbone_learns_slowly(batch):
    def moves(**changes):
        learner = new_learner(msgspec.structs.replace(RECIPE, schedule=Schedule(epochs=1, **changes)))
        before = deepcopy(learner.network.state_dict())
        learner.step(batch, 0, 0.5)
        return {name: (x - before[name]).float().norm() for name, x in learner.network.state_dict().items()}

    plain, careful = moves(frozen_stages=1), moves(frozen_stages=1, backbone_rate=0.25)
    assert not any(move for name, move in careful.items() if name.startswith(("backbone.stem", "backbone.stages.0")))
    for name, share in ("backbone.stages.1.0.body.0.conv.weight", 0.25), ("neck.lateral32.conv.weight", 1):
        assert careful[name] / plain[name] == pytest.approx(share, rel=0.01)


def test_unstriding_changes_no_result():
    layer, x = torch.nn.Conv2d(8, 8, 3, 2, 1, groups=8), torch.randn(2, 8, 9, 12)
    expected = layer(x)
    unstride_depthwise(layer)
    assert layer.stride == (1, 1)
    torch.testing.assert_close(layer(x), expected)


def test_blocks_are_skipped_by_the_steps_number_and_not_in_the_finish(batch):
    def loss(schedule, step, progress, noise=0):
        design = load_recipe("fast").architecture
        learner = new_learner(extend(msgspec.structs.replace(RECIPE, architecture=design), {"schedule": schedule}))
        torch.manual_seed(noise)
        return learner.step(batch, step, progress)["score"]

    dropping = {"drop_path": 0.5, "finish": 0.8}
    assert loss(dropping, 3, 0.5) == loss(dropping, 3, 0.5, noise=1) != loss(dropping, 4, 0.5)
    assert loss(dropping, 3, 0.9) == loss({}, 3, 0.9)
