"""The package as users get it: outside the checkout, and with no torch."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)


def succeed(*command, cwd):
    result = run(*command, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    succeed(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "vehicle_det").rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert packed == {path.relative_to(ROOT).as_posix() for path in files}


def test_the_demo_runs_from_the_wheel_without_torch(wheel, tmp_path):
    succeed(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    programs = tmp_path / "venv/bin"
    succeed(programs / "pip", "install", "--quiet", "--no-compile", wheel, cwd=tmp_path)
    assert "No module named 'torch'" in run(programs / "python", "-c", "import torch", cwd=tmp_path).stderr

    succeed(programs / "vehicle-det", "demo", "--jsonl", "out.jsonl", "--video", "out.mp4", cwd=tmp_path)
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert {each["label"] for record in records for each in record["objects"]} == {"car", "person", "rider"}
    assert (tmp_path / "out.mp4").stat().st_size > 100_000

    assert "train" in succeed(programs / "vehicle-det", "--help", cwd=tmp_path)
    assert json.loads(succeed(programs / "vehicle-det", "models", "--json", cwd=tmp_path))[0]["parameters"] > 0
    refusal = run(programs / "vehicle-det", "train", "--data", ".", cwd=tmp_path)
    assert (refusal.returncode, "[train] extra" in refusal.stderr) == (1, True)
