import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.infer.tensorrt.machines import gpu  # noqa: F401
from tests.train.drawn import write_kitti
from vehicle_det import Detector
from vehicle_det.infer.catalog import onnx_path

# ruff: noqa: F811


def test_the_engine_that_it_builds_is_the_one_that_a_run_uses(cli, gpu):
    status, out, err = cli("engine", "build", "--size", "1200x100")
    assert status == 0
    assert Path(out.strip()).is_file()
    assert "tensorrt 10.3.0 fp16 on Orin, with a CUDA graph" in err
    assert "without a CUDA graph" in cli("engine", "build", "--size", "2400x200", "--cuda", "pycuda")[2]
    with Detector(backend="tensorrt") as detector:
        detector(np.zeros((100, 1200, 3), np.uint8))
    assert gpu.calls["build_serialized_network"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--size", "720p"], "WIDTHxHEIGHT"),
        (["--model", "absent.onnx"], "absent.onnx"),
        (["--cuda", "cupy"], "bindings, pycuda"),
        ([], "reason for build_serialized_network"),
    ],
)
def test_a_failure_ends_with_its_cause(cli, gpu, arguments, cause):
    gpu.fail("build_serialized_network")
    status, out, err = cli("engine", "build", *arguments)
    assert (status, out) == (1, "")
    assert cause in err.splitlines()[-1]


def test_a_config_gets_one_engine_for_each_shape(cli, gpu, tmp_path):
    cameras = "".join(f'[[cameras]]\nsource = "csi:0"\nsize = [{width}, {width // 12}]\n' for width in (1200, 2400))
    (config := tmp_path / "config.toml").write_text(f'[detector]\ncuda = "pycuda"\n{cameras}')
    status, out, err = cli("engine", "build", "--config", config)
    assert (status, len(out.splitlines())) == (0, 1)
    assert "x64-" in out and "without a CUDA graph" in err


def test_a_config_for_the_cpu_needs_no_engine(cli, tmp_path):
    (config := tmp_path / "config.toml").write_text('[detector]\nbackend = "onnxruntime"\n')
    assert cli("engine", "build", "--config", config)[:2] == (0, "")


def test_a_cached_engine_that_is_now_refused_is_not_kept(cli, gpu):
    path = Path(cli("engine", "build", "--size", "1200x100")[1].strip())
    gpu.spoil = lambda rows: rows + 1
    status, _, err = cli("engine", "build", "--size", "1200x100")
    assert (status, "refused" in err, path.exists()) == (1, True, False)


def test_an_engine_scores_what_its_file_does(cli, gpu, tmp_path):
    data, scores = write_kitti(tmp_path / "kitti", val=3), {}
    for backend in "tensorrt", "onnxruntime":
        options = "--model", onnx_path("fast", "fp16"), "--backend", backend, "--threads", 1
        path = tmp_path / f"{backend}.json"
        assert cli("eval", "--data", data, "--json", path, *options)[0] == 0
        scores[backend] = json.loads(path.read_text())["map50_95"]
    assert gpu.calls["cuGraphLaunch"]
    assert scores["tensorrt"] == scores["onnxruntime"] > 0


def test_the_choices_of_backend_load_no_runtime():
    """`--help` imports them."""
    script = "import sys, vehicle_det.infer.selection; sys.exit(bool({'onnxruntime', 'cv2'} & set(sys.modules)))"
    assert not subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).returncode
