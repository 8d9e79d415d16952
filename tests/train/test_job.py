import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch

from tests.data.folders import put, put_picture
from tests.train.drawn import TINY
from vehicle_det.data.fingerprint import split_marks
from vehicle_det.infer.catalog import checkpoint_path, shipped_names
from vehicle_det.infer.model_file import read_model
from vehicle_det.model.checkpoint import load_checkpoint
from vehicle_det.train import job, learner, run_folder
from vehicle_det.train.recipe import load_recipe

ON_CPU = "--device", "cpu", "--threads", 1  # a GPU never gives the same weights twice


@pytest.fixture
def train(cli, small_kitti, monkeypatch):
    monkeypatch.setattr(job, "with_best_threshold", lambda checkpoint, *_: checkpoint)

    def run(out, *more, data=small_kitti):
        return cli("train", "--data", data, "--recipe", TINY, "--epochs", 5, "--out", out, *ON_CPU, *more)

    return run


def weights(run):
    return load_checkpoint(run / "model.safetensors").network.state_dict()


def die_in_save(monkeypatch, number):
    real, calls = torch.save, iter(range(1, 1000))

    def save(state, path):
        if next(calls) == number:
            path.write_bytes(b"half a checkpoint")
            raise OSError("the power went")
        real(state, path)

    monkeypatch.setattr(run_folder.torch, "save", save)


@pytest.mark.parametrize("save_number", [1, 4, 9], ids=["before any save", "while annealing", "in the finish"])
def test_a_run_killed_in_a_save_resumes_to_the_same_weights(train, tmp_path, monkeypatch, save_number):
    assert train(tmp_path / "whole")[0] == 0
    die_in_save(monkeypatch, save_number)
    assert train(tmp_path / "broken")[0] == 1
    assert train(tmp_path / "broken", "--resume")[0] == 0
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_a_resumed_run_keeps_its_stitches_and_snapshots(train, tmp_path, monkeypatch):
    (recipe := tmp_path / "r.toml").write_text(f"extends = '{TINY}'\naugment.stitch = 'gated'\nschedule.snapshots = 2")
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert train(whole, "--recipe", recipe)[0] == 0
    die_in_save(monkeypatch, 4)
    assert train(broken, "--recipe", recipe)[0] == 1
    assert train(broken, "--recipe", recipe, "--resume")[0] == 0
    half, end = (load_checkpoint(path).network.state_dict() for path in sorted((broken / "snapshots").iterdir()))
    torch.testing.assert_close(end, weights(whole), rtol=0, atol=0)
    assert not half["head.outputs.0.bias"].equal(end["head.outputs.0.bias"])


@pytest.mark.parametrize("save_number", [3, 6, 7, 9], ids=["first pass", "at its end", "after it", "last pass"])
def test_later_passes_with_a_teacher_resume_to_the_same_weights(
    cli, train, small_kitti, tmp_path, monkeypatch, save_number
):
    (recipe := tmp_path / "r.toml").write_text(
        f"extends = '{TINY}'\nschedule = {{ epochs = 2.5, snapshots = 1 }}\n"
        "[[then]]\nschedule = { epochs = 0.5, blend = 0.5 }\n"
        "[[then]]\nschedule = { epochs = 1.5, batch = 4, blend = 0.5 }\nmimic = { teacher = 'fast', until = 1 }"
    )
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    command = "train", "--data", small_kitti, "--recipe", recipe, *ON_CPU, "--out"
    assert cli(*command, whole)[0] == 0
    die_in_save(monkeypatch, save_number)
    assert cli(*command, broken)[0] == 1
    assert cli(*command, broken, "--resume")[0] == 0
    torch.testing.assert_close(weights(broken), weights(whole), rtol=0, atol=0)

    rows = [json.loads(line) for line in (whole / "metrics.jsonl").read_text().splitlines()]
    assert [row["epochs"] for row in rows] == sorted({row["epochs"] for row in rows})
    assert "mimic" not in rows[0] and "mimic" in rows[-1] and rows[-1]["epochs"] >= 4.5
    first, _, second = map(load_checkpoint, sorted((whole / "snapshots").iterdir()))
    assert not first.network.head.outputs[0].bias.equal(second.network.head.outputs[0].bias)
    taught = load_checkpoint(checkpoint_path("fast")).spec.trained_on
    assert set(split_marks(taught)) < set(split_marks(second.spec.trained_on))


def test_a_blended_pass_ends_between_its_start_and_its_plain_end(cli, small_kitti, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "with_best_threshold", lambda checkpoint, *_: checkpoint)

    def trained(name, more):
        (recipe := tmp_path / "r.toml").write_text(f"extends = '{TINY}'\nschedule.epochs = 1\n{more}")
        assert cli("train", "--data", small_kitti, "--recipe", recipe, *ON_CPU, "--out", tmp_path / name)[0] == 0
        return {name: x for name, x in weights(tmp_path / name).items() if x.is_floating_point()}

    start, end = trained("start", ""), trained("end", "[[then]]")
    expected = {name: 0.25 * start[name] + 0.75 * end[name] for name in end}
    torch.testing.assert_close(trained("blended", "[[then]]\nschedule.blend = 0.25"), expected)


def test_a_first_pass_has_nothing_to_blend(cli, small_kitti, tmp_path):
    (recipe := tmp_path / "r.toml").write_text(f"extends = '{TINY}'\nschedule.blend = 0.5")
    status, _, errors = cli("train", "--data", small_kitti, "--recipe", recipe, "--out", tmp_path / "run", *ON_CPU)
    assert status == 1 and "belongs under `[[then]]`" in errors


def test_an_echoing_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    (recipe := tmp_path / "r.toml").write_text(f"extends = '{TINY}'\nschedule.echo = true")
    assert train(tmp_path / "whole", "--recipe", recipe)[0] == 0
    die_in_save(monkeypatch, 4)
    assert train(tmp_path / "broken", "--recipe", recipe)[0] == 1
    assert train(tmp_path / "broken", "--recipe", recipe, "--resume")[0] == 0
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_an_echoing_pass_repeats_no_batch_of_the_pass_before(cli, small_kitti, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(job, "with_best_threshold", lambda checkpoint, *_: checkpoint)
    monkeypatch.setattr(learner.Learner, "step", lambda _, batch, *__: seen.append(batch.bgr) or {"score": 1.0})
    (recipe := tmp_path / "r.toml").write_text(
        f"extends = '{TINY}'\nschedule.epochs = 4\n[[then]]\nschedule.echo = true"
    )
    assert cli("train", "--data", small_kitti, "--recipe", recipe, "--out", tmp_path / "run", *ON_CPU)[0] == 0
    assert len({each.numpy().tobytes() for each in seen}) == len(seen) == 16
    assert seen[9].equal(seen[8].flip(2))


def test_an_echo_may_not_mirror_what_the_recipe_never_flips(cli, small_kitti, tmp_path):
    (recipe := tmp_path / "r.toml").write_text(f"extends = '{TINY}'\nschedule.echo = true\naugment.flip = 0")
    status, _, errors = cli("train", "--data", small_kitti, "--recipe", recipe, "--out", tmp_path / "run", *ON_CPU)
    assert status == 1 and "mirrors" in errors


def test_a_second_pass_whose_teacher_does_not_load_is_refused_at_once(cli, small_kitti, tmp_path):
    (recipe := tmp_path / "r.toml").write_text(f"extends = '{TINY}'\n[[then]]\nmimic.teacher = 'accurat'")
    status, _, errors = cli("train", "--data", small_kitti, "--recipe", recipe, "--out", tmp_path / "run", *ON_CPU)
    assert (status, "accurat" in errors, (tmp_path / "run").exists()) == (1, True, False)


def test_ctrl_c_says_how_to_go_on(train, tmp_path, monkeypatch, caplog):
    train(tmp_path / "whole")
    real = learner.Learner.step

    def step(self, batch, number, progress):
        losses = real(self, batch, number, progress)
        if number == 5:
            signal.raise_signal(signal.SIGINT)
        return losses

    with monkeypatch.context() as patch:
        patch.setattr(learner.Learner, "step", step)
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
        try:
            assert train(tmp_path / "stopped")[0] == 130 and "--resume" in caplog.text
        finally:
            signal.signal(signal.SIGINT, handler)
    assert train(tmp_path / "stopped", "--resume")[0] == 0
    torch.testing.assert_close(weights(tmp_path / "stopped"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_one_picture_of_one_class_is_enough_for_every_command(cli, tmp_path):
    put_picture(tmp_path / "set/a.png")
    put(tmp_path / "set/a.txt", "0 0.5 0.5 0.4 0.4")
    put(data := tmp_path / "set/data.yaml", "names: [cone]")
    run, model = tmp_path / "run", tmp_path / "m.onnx"
    assert cli("train", "--data", data, "--recipe", TINY, "--epochs", 16, "--out", run, *ON_CPU)[0] == 0
    assert cli("export", run, "--precision", "int8", "--out", model)[0] == 0
    assert cli("eval", "--data", data, "--model", model, "--json", tmp_path / "s.json", "--threads", 1)[0] == 0
    scores = json.loads((tmp_path / "s.json").read_text())
    assert (list(scores["ap50_by_class"]), scores["trained_images"]) == (["cone"], 1)


def test_of_two_runs_begun_together_only_one_gets_the_folder(train, tmp_path, monkeypatch):
    monkeypatch.setattr(job.Team, "wait_for_all", lambda _: (tmp_path / "run.json").write_text("the other's"))
    assert "is not empty" in train(tmp_path)[2]
    assert (tmp_path / "run.json").read_text() == "the other's"


def test_a_folder_that_cannot_be_made_is_refused_before_any_work(train, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "load_dataset", Mock(side_effect=AssertionError))
    put(tmp_path / "file", "mine")
    assert "cannot write" in train(tmp_path / "file/run")[2]


def test_a_full_gpu_is_named(train, tmp_path, monkeypatch):
    monkeypatch.setattr(learner.Learner, "step", Mock(side_effect=torch.OutOfMemoryError))
    assert "lower --batch" in train(tmp_path)[2]


def test_loader_processes_and_a_full_cache_change_nothing(train, tmp_path):
    train(tmp_path / "plain", "--cache-gb", "inf")
    train(tmp_path / "other", "--workers", 1, "--cache-gb", 0.0002)
    torch.testing.assert_close(weights(tmp_path / "other"), weights(tmp_path / "plain"), rtol=0, atol=0)


def test_the_folder_records_the_run(train, tmp_path):
    train(tmp_path, "--seed", 7)
    origin = json.loads((tmp_path / "run.json").read_text())
    assert (origin["recipe"]["seed"], origin["split"], origin["versions"]["torch"][:3]) == (
        7,
        "train",
        torch.__version__[:3],
    )
    assert json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[-1])["epochs"] == 5
    assert any((tmp_path / "tensorboard").iterdir())
    assert len(load_checkpoint(tmp_path / "model.safetensors").spec.trained_on) == 16 * 8


def test_a_budget_in_minutes_ends_the_run(cli, small_kitti, tmp_path):
    assert cli("train", "--data", small_kitti, "--recipe", TINY, "--minutes", 0.005, "--out", tmp_path)[0] == 0
    assert json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[-1])["seconds"] >= 0.3


def test_a_run_is_not_overwritten_or_resumed_as_another(train, small_kitti, tmp_path):
    run, other = tmp_path / "run", shutil.copytree(small_kitti, tmp_path / "other")
    (other / "ImageSets/train.txt").write_text("000001\n000002")
    assert "no run to resume" in train(run, "--resume")[2]
    train(run)
    before = (run / "model.safetensors").read_bytes()
    assert "is not empty" in train(run)[2]
    assert "keeps its recipe" in train(run, "--resume", "--seed", 3)[2]
    (edited := tmp_path / "r.toml").write_text(TINY.read_text().replace("rate = 0.008", "rate = 0.001"))
    assert "keeps its recipe" in train(run, "--resume", "--recipe", edited)[2]
    assert "does not hold the pictures" in train(run, "--resume", data=other)[2]
    assert (run / "model.safetensors").read_bytes() == before


def test_resuming_runs_no_code_from_the_file(train, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    train(tmp_path / "run")
    torch.save({"learner": Trap()}, tmp_path / "run/resume.pt")
    assert "more than tensors" in train(tmp_path / "run", "--resume")[2]
    assert not (tmp_path / "sprung").exists()


def test_endless_nan_ends_the_run_with_an_error(train, tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "detection_loss", lambda predictions, *_: {"x": predictions.xyxy.sum() * torch.nan})
    status, _, errors = train(tmp_path, "--epochs", 30)
    assert status == 1
    assert "not finite" in errors


def test_the_default_fine_tunes_the_shipped_model_and_keeps_known_classes(cli, small_kitti, tmp_path):
    options = "--rename", "car=vehicle", "--rename", "rider=", "--long-side", 192, "--batch", 2, "--epochs", 0.1
    assert cli("train", "--data", small_kitti, "--out", tmp_path, *options, *ON_CPU)[0] == 0
    tuned, parent = load_checkpoint(checkpoint_path(tmp_path)), load_checkpoint(checkpoint_path("fast"))
    assert set(tuned.spec.classes) == {"vehicle", "person"}
    assert len(tuned.spec.trained_on) > len(parent.spec.trained_on)
    ours, theirs = (each.network.head.outputs[0].weight for each in (tuned, parent))
    torch.testing.assert_close(ours[[0, 4 + tuned.spec.classes.index("person")]], theirs[[0, 5]], atol=1e-3, rtol=0)
    assert (ours[4 + tuned.spec.classes.index("vehicle")] - theirs[4]).abs().max() > 0.01


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--device", "tpu"], "no device"), (["--batch", 1], "batch"), (["--long-side", 100], "multiple of 32")],
)
def test_wrong_options_are_named_before_anything_is_written(train, tmp_path, options, cause):
    status, _, errors = train(tmp_path / "run", *options)
    assert (status, cause in errors, (tmp_path / "run").exists()) == (1, True, False)


@pytest.mark.parametrize(("count", "cause"), [(4, "has 3 stages"), (1, "freeze random weights")])
def test_stages_that_cannot_be_frozen_are_refused(train, tmp_path, count, cause):
    (recipe := tmp_path / "r.toml").write_text(f"extends = '{TINY}'\nschedule.frozen_stages = {count}")
    status, _, errors = train(tmp_path / "run", "--recipe", recipe)
    assert (status, cause in errors, (tmp_path / "run").exists()) == (1, True, False)


@pytest.mark.parametrize("name", shipped_names())
def test_each_shipped_model_is_fine_tuned_and_exported(train, cli, tmp_path, name):
    assert load_recipe(name).architecture == load_checkpoint(checkpoint_path(name)).network.architecture
    options = "--recipe", "finetune", "--from", name, "--long-side", 192, "--batch", 2, "--epochs", 0.1
    assert train(tmp_path / "run", *options, "--rename", "car=vehicle")[0] == 0
    assert cli("export", tmp_path / "run", "--precision", "fp16", "--out", tmp_path / "m.onnx")[0] == 0
    assert "vehicle" in read_model(tmp_path / "m.onnx").spec.classes


def test_two_processes_share_a_run(small_kitti, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} -m vehicle_det"
    (recipe := tmp_path / "r.toml").write_text(
        f"extends = '{TINY}'\nschedule = {{ epochs = 2, minutes = 60 }}\n"  # so that they share the time too
        "[[then]]\nschedule.epochs = 1\nmimic = { teacher = 'fast', until = 1 }"
    )
    options = "--data", small_kitti, "--recipe", recipe, "--out", (run := tmp_path / "run"), "--device", "cpu"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, *launch.split(), "train", *options], check=True, timeout=300, env=environment)
    assert json.loads((run / "run.json").read_text())["processes"] == 2
    assert json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["steps"] == 4 + 2
    assert all(tensor.isfinite().all() for tensor in weights(run).values())
