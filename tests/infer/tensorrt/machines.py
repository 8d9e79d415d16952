"""Fixtures that put the product on a pretend machine."""

import gc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import pytest

from tests.infer.tensorrt.doubles import bindings, pycuda, tensorrt
from tests.infer.tensorrt.doubles.gpu import gpu as pretend_gpu
from vehicle_det.infer import board
from vehicle_det.infer.tensorrt.library import load_library

PROVIDERS = [f"vehicle_det.infer.tensorrt.cuda_{name}" for name in ("bindings", "pycuda")]
ORIN_NANO = {
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.4, GCID: 41062509, BOARD: generic, EABI: aarch64\n",
    "proc/device-tree/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
    "etc/nvpmodel.conf": (
        "# < POWER_MODEL ID=id_num NAME=mode_name >\n"
        "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=1 NAME=25W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n"
    ),
    "var/lib/nvpmodel/status": "pmode:0002\n",
}


def put_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The root folder of a machine that is no Jetson and has no GPU."""
    monkeypatch.setattr(board, "ROOT", tmp_path / "root")
    return board.ROOT


@pytest.fixture
def jetson(root):
    put_files(root, ORIN_NANO)
    return root


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    """TensorRT and both CUDA providers, on one pretend GPU, with an empty engine cache."""
    modules = {
        "tensorrt": tensorrt,
        "cuda": _package("cuda"),
        "cuda.bindings": _package("cuda.bindings", driver=bindings),
        "pycuda": _package("pycuda", driver=pycuda),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    _forget_imports()
    yield pretend_gpu
    assert not pretend_gpu.contexts, "a context was left pushed"
    if pretend_gpu.live:
        gc.collect()
    leaked = list(pretend_gpu.live)
    pretend_gpu.reset()
    _forget_imports()
    assert not leaked


def _package(name, **members):
    package = ModuleType(name)
    vars(package).update(members, __spec__=ModuleSpec(name, None), __path__=[])
    return package


def _forget_imports():
    load_library.cache_clear()
    for name in PROVIDERS:
        sys.modules.pop(name, None)
