"""The manual's commands and examples. All are parsed, and those that need no hardware are run, page by page."""

import argparse
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from configparser import ConfigParser
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import cv2
import msgspec
import pytest
import typer

from tests.stream.clips import write_clip
from tests.stream.rig import moving
from tests.train.drawn import TINY, write_kitti
from vehicle_det.cli.main import _app, main
from vehicle_det.stream.config import load_config
from vehicle_det.stream.record import Record
from vehicle_det.train.recipe import load_recipe

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "export/README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
RUNBOOK = "deploy/jetson/README.md"  # all of it is for a board
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# Hardware, another host, or a recipe that takes hours and may download its start.
CANNOT_RUN = re.compile(r"tensorrt|engine build|torchrun|--recipe|://|csi:|usb:|/dev/|--sustain|\.\.\.")
SHORTENED = {"train": "--epochs 1 --batch 2 --long-side 192 --device cpu", "bench": "--seconds 0.01"}


def blocks(language, pages=PAGES):
    found = [(page, FENCE.findall((ROOT / page).read_text())) for page in pages]
    return [pytest.param(body, id=page) for page, each in found for kind, body in each if kind == language]


def commands(page):
    """Lines of shell blocks, and commands in the text, in order. Optional parts are taken as given."""
    pattern = rf"{FENCE.pattern}|`((?:vehicle-det|python|torchrun|make|pip) [^`]+)`"
    for kind, body, inline in re.findall(pattern, (ROOT / page).read_text(), FENCE.flags):
        for line in body.splitlines() if kind == "sh" else [inline] * bool(inline):
            yield shlex.join(shlex.split(re.sub(r" \[([^]]+)]", r" \1", line), comments=True))


def every(pattern):
    lines = dict.fromkeys(line for page in (*PAGES, RUNBOOK) for line in commands(page))
    return [line for line in lines if re.search(pattern, line)]


def our_words(line):
    """What follows the program's name, or None for another program's line."""
    found = re.fullmatch(r"(?:(?:sudo -Hu \S+ )?vehicle-det|torchrun .*-m vehicle_det) (.*)", line)
    return found and shlex.split(found[1])


def parse(words):
    """Whether it is a whole command, and not just the name of one."""
    command = typer.main.get_command(_app([]))
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    is_named_only = words in ([], ["..."])
    if not is_named_only:
        command.make_context("vehicle-det", list(words))
    return not is_named_only


@pytest.mark.parametrize("line", [line for line in every("") if our_words(line)])
def test_our_command_line_takes_it(line):
    parse(our_words(line))


def test_a_stale_command_would_be_noticed():
    assert parse(our_words("vehicle-det data split frames --by clip"))
    for line in "vehicle-det data divide frames", "vehicle-det data split frames --by chance", "vehicle-det run --json":
        with pytest.raises(Exception, match=r"divide|chance|--json"):
            parse(our_words(line))


@pytest.mark.parametrize("line", every("^--"))
def test_options_shown_alone_are_those_of_train_and_eval(line):
    assert all(parse([name, "--data", "frames", *shlex.split(line)]) for name in ("train", "eval"))


@pytest.mark.parametrize("line", every("^make "))
def test_make_knows_the_target(line):
    subprocess.run(["make", "--dry-run", *shlex.split(line)[1:]], cwd=ROOT, check=True, capture_output=True)


@pytest.mark.parametrize("line", every(r"^pip install .*\.\["))
def test_the_extras_exist(line):
    (setup := ConfigParser()).read(ROOT / "setup.cfg")
    assert set(re.search(r"\[(.*)]", line)[1].split(",")) <= set(setup["options.extras_require"])


@pytest.mark.parametrize("line", every(r"^python (?!-c|-m pip)"))
def test_the_script_takes_its_arguments(line, monkeypatch):
    words, real = shlex.split(line)[1:], argparse.ArgumentParser.parse_args
    if words[0] == "-m":
        del words[0]
        is_package = find_spec(words[0]).submodule_search_locations
        path = Path(find_spec(words[0] + ".__main__" * bool(is_package)).origin)
    else:
        path = ROOT / words[0]
        monkeypatch.syspath_prepend(path.parent)
    assert "ArgumentParser" in path.read_text(), "it would start its work"

    def parse_and_stop(parser):
        real(parser, words[1:])
        sys.exit("parsed")

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    with mock.patch.dict(os.environ), pytest.raises(SystemExit, match="parsed"):
        runpy.run_path(str(path), run_name="__main__")


@pytest.mark.parametrize("text", blocks("toml", [*PAGES, RUNBOOK]))
def test_the_config_or_recipe_loads(text, tmp_path):
    (path := tmp_path / "example.toml").write_text(text)
    is_config = msgspec.toml.decode(text).keys() & {"detector", "cameras", "outputs"}
    assert load_config(path) if is_config else load_recipe(str(path))


def test_the_example_is_a_record():
    (text,) = (block.values[0] for block in blocks("json", ["docs/daemon.md"]))
    assert msgspec.json.decode(text).keys() == set(Record.__struct_fields__)
    assert msgspec.json.decode(text, type=Record).objects


@pytest.fixture(scope="module")
def belongings(tmp_path_factory):
    """All that the manual takes a reader to have."""
    home = tmp_path_factory.mktemp("belongings")
    for name in "clip.mp4", "drive.mp4":
        write_clip(home / name, [moving(index) for index in range(3)])
    kitti = write_kitti(home / "kitti", train=6, val_drives=2, val_frames=2)
    shutil.copytree(kitti, home / "KITTI")
    shutil.copytree(kitti / "training/image_2", home / "pictures")
    for name in "frames", "my-frames":
        shutil.copytree(kitti / "training", home / name)
    cv2.imwrite(str(home / "road.jpg"), moving(0))
    (home / "vehicle.toml").write_text('[[cameras]]\nsource = "drive.mp4"\n')
    matrix = "camera_matrix: {rows: 3, cols: 3, data: [150, 0, 80, 0, 150, 48, 0, 0, 1]}"
    (home / "camera.yaml").write_text(f"image_width: 160\nimage_height: 96\n{matrix}\n")
    for words in (
        ["train", "--data", kitti, "--recipe", TINY, "--device", "cpu", "--out", home / "runs/train"],
        ["bench", "--model", "fast", "--seconds", 0.01, "--min-fps", 0, "--json", home / "before.json"],
    ):
        with pytest.raises(SystemExit, match="0"):
            main(list(map(str, words)))
    shutil.copytree(home / "runs/train", home / "runs/mine")
    return home


@pytest.fixture
def home(belongings, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(belongings, tmp_path / "home"))


def runnable(page):
    """A bare name in the text only mentions a command. On a line of its own, it is one."""
    lines = [line for line in commands(page) if our_words(line) and not CANNOT_RUN.search(line)]
    alone = (ROOT / page).read_text().splitlines()
    return [our_words(line) for line in lines if parse(our_words(line)) or line in alone]


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_a_page_runs_from_top_to_bottom(page, home, cli):
    for words in dict.fromkeys(map(tuple, runnable(page))):
        name, *words = ("clip.mp4" if word == "SOURCE" else word for word in words)
        if name == "train":
            shutil.rmtree(words[words.index("--out") + 1])
        if name == "export":  # a table of choices gives each the same name
            Path(words[words.index("--out") + 1]).unlink(missing_ok=True)
        status, _, errors = cli(name, *words, *SHORTENED.get(name, "").split())
        too_slow = name == "bench" and status == 1 and "vehicle-det: error" not in errors
        assert status == 0 or too_slow, (name, words, errors)


@pytest.mark.parametrize("text", blocks("python"))
def test_the_python_example_runs(text, home):
    exec(text, {})


@pytest.mark.parametrize("line", every("^python -c"))
def test_the_one_liner_prints_something(line, capsys):
    exec(shlex.split(line)[2], {})
    assert capsys.readouterr().out.strip()
