import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.infer.tensorrt.doubles import tensorrt
from tests.infer.tensorrt.test_runtime import MODEL, STRIP_HW, run_once
from vehicle_det.core.errors import OutputError
from vehicle_det.infer.tensorrt import cache
from vehicle_det.infer.tensorrt.engines import Engines
from vehicle_det.infer.tensorrt.library import load_library

BUILDS = "build_serialized_network"


def test_a_second_start_builds_nothing_and_needs_no_lock(gpu):
    run_once()
    with cache.building():
        run_once("pycuda")
    assert gpu.calls[BUILDS] == 1


def test_model_shape_version_and_gpu_each_get_their_own_engine(gpu, monkeypatch):
    def path(model=MODEL, input_hw=STRIP_HW):
        load_library.cache_clear()
        return cache.path_of(Engines(model, "bindings").key(input_hw))

    paths = [path(), path(replace(MODEL, content=MODEL.content + b" ")), path(input_hw=(96, 736))]
    monkeypatch.setattr(tensorrt, "__version__", "10.3.1")
    paths.append(path())
    gpu.name = "Thor"
    assert len({*paths, path()}) == 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: b"",
        lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
        lambda content: content.replace(b'"10.3.0"', b'"10.0.1"', 1),
        lambda content: content.replace(b'"format_version":', b'"format_version":9', 1),
    ],
    ids=["cut", "empty", "one bit", "other TensorRT", "other format"],
)
def test_a_damaged_or_stale_engine_is_rebuilt_without_being_loaded(gpu, caplog, damage):
    run_once()
    (path,) = cache.folder().glob("*.engine")
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    run_once()
    assert gpu.calls[BUILDS] == gpu.calls["deserialize_cuda_engine"] == 2
    assert path.read_bytes() == sound
    assert "stale or damaged" in caplog.text


def test_an_engine_that_tensorrt_will_not_load_is_rebuilt(gpu):
    run_once()
    gpu.fail("deserialize_cuda_engine", 1, 2)  # before and under the lock
    run_once()
    assert gpu.calls[BUILDS] == 2


@pytest.mark.parametrize(("refusing", "used"), [(None, b"t"), ("set_timing_cache", b""), ("create_timing_cache", b"")])
def test_timings_serve_the_next_build_unless_tensorrt_refuses_them(gpu, refusing, used):
    run_once()
    gpu.fail(refusing, 1)
    Engines(MODEL, "bindings").runner((96, 736)).close()
    assert gpu.last_config._timings == used


def test_of_two_starts_at_once_one_builds_and_the_other_waits(gpu, caplog, monkeypatch):
    waiting = threading.Event()
    caplog.set_level(logging.INFO, "vehicle_det")
    monkeypatch.setattr(cache.log, "filters", [lambda record: waiting.set()])
    gpu.on_build = lambda: waiting.wait(60)
    engines = Engines(MODEL, "bindings")
    with ThreadPoolExecutor(2) as pool:
        for runner in list(pool.map(engines.runner, [STRIP_HW] * 2)):
            runner.close()
    assert waiting.is_set()
    assert gpu.calls[BUILDS] == 1


def test_a_cache_that_cannot_be_written_is_named_before_the_build(gpu, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(OutputError, match="XDG_CACHE_HOME"):
        run_once()
    assert not gpu.calls[BUILDS]
