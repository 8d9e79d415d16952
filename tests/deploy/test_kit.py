"""The kit's files, held to the tools that will read them."""

import shutil
import subprocess
from pathlib import Path

import pytest

from vehicle_det.stream.config import load_config

ROOT = Path(__file__).parents[2]
KIT = ROOT / "deploy/jetson"


def tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    done = subprocess.run([name, *arguments], cwd=ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_shellcheck_passes():
    assert tool("shellcheck", "--external-sources", *KIT.glob("*.sh"), *ROOT.glob("tests/deploy/checks/*.sh")) == (
        0,
        "",
    )


def test_systemd_accepts_the_unit(tmp_path):
    unit = (KIT / "vehicle-det.service").read_text().replace("/opt/vehicle-det/current/bin/vehicle-det", "/bin/true")
    (path := tmp_path / "vehicle-det.service").write_text(unit)
    status, messages = tool("systemd-analyze", "verify", path)
    assert status == 0
    assert "vehicle-det" not in messages  # an unknown key is only a warning
    assert tool("systemd-analyze", "security", "--offline=true", "--threshold=30", path)[0] == 0


def test_the_example_config_loads_and_cannot_fill_the_disk():
    config = load_config(KIT / "config.toml")
    assert config.cameras[0].source == "csi:0"
    assert config.outputs.jsonl.cap_mb
    assert config.outputs.jsonl.path.startswith("/var/lib/vehicle-det/")  # all that the unit lets it write


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--python", "3.8", "new"], "no JetPack has Python 3.8"),
        (["--python", "3.10", "."], "exists"),
        (["--python", "3.10", "--model", "absent.onnx", "new"], "absent.onnx is not a file"),
        (["--python", "3.10", "new", "other"], "one folder"),
        (["new"], "--python"),
    ],
)
def test_a_bundle_that_cannot_be_made_names_the_cause(tmp_path, arguments, cause):
    done = subprocess.run([KIT / "bundle.sh", *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())
