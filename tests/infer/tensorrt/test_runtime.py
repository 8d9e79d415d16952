"""The detector on TensorRT, against the doubles."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import cv2
import msgspec
import numpy as np
import pytest

from tests.infer.tensorrt.doubles import tensorrt
from tests.infer.tensorrt.machines import put_files
from vehicle_det import Detector
from vehicle_det.core.errors import ConfigError, ModelError
from vehicle_det.infer.catalog import onnx_path
from vehicle_det.infer.model_file import read_model
from vehicle_det.infer.tensorrt import cache
from vehicle_det.infer.tensorrt.builder import WORKSPACE_BYTES
from vehicle_det.infer.tensorrt.engines import Engines

STRIP_HW = (64, 736)  # the cheapest shape to run
FRAMES = np.random.default_rng(0).integers(0, 256, (3, 100, 1200, 3), np.uint8)
MODEL = read_model(onnx_path("fast", "fp16"))

both_providers = pytest.mark.parametrize("cuda", ["bindings", "pycuda"])


def run_once(cuda="bindings"):
    with closing(Engines(MODEL, cuda).runner(STRIP_HW)) as runner:
        runner.run()
        return runner.has_graph


@both_providers
def test_boxes_equal_those_of_the_same_file_on_the_cpu_from_any_thread(gpu, cuda):
    cpu = Detector(MODEL.path, backend="onnxruntime", min_score=0, threads=1)
    with Detector(backend="tensorrt", cuda=cuda, min_score=0) as detector, ThreadPoolExecutor(2) as pool:
        assert (detector.backend, detector.spec.precision) == ("tensorrt", "fp16")
        for found, frame in zip(pool.map(detector, FRAMES), FRAMES, strict=True):
            assert len(found.scores)
            np.testing.assert_array_equal(found.xyxy, cpu(frame).xyxy)
    assert not gpu.live


def test_a_frame_costs_one_launch_and_one_wait(gpu):
    with Detector(backend="tensorrt") as detector:
        detector.prepare(FRAMES.shape[1:3])
        gpu.calls.clear()
        detector(FRAMES[0])
        assert gpu.calls == {"cuCtxPushCurrent": 1, "cuGraphLaunch": 1, "cuStreamSynchronize": 1, "cuCtxPopCurrent": 1}


@both_providers
def test_the_runner_allocates_nothing_per_frame(gpu, cuda):
    with closing(Engines(MODEL, cuda).runner(STRIP_HW)) as runner:
        first, live = runner.run(), set(gpu.live)
        tracemalloc.start()
        results = [runner.run() for _ in range(3)]
        ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/vehicle_det/infer/tensorrt/*")])
        tracemalloc.stop()
        assert all(result is first for result in results)
        assert set(gpu.live) == live
        assert sum(trace.size for trace in ours.traces) < first.nbytes / 10  # Python keeps a few freed tuples


def test_a_detector_that_is_dropped_frees_the_gpu(gpu):
    Detector(backend="tensorrt")(FRAMES[0])
    assert gpu.calls["cuMemAlloc"] == 2
    assert not gpu.live


def test_the_builder_caps_its_workspace_and_keeps_fp32_exact(gpu):
    run_once()
    assert gpu.last_config._limits == {tensorrt.MemoryPoolType.WORKSPACE: WORKSPACE_BYTES}
    assert not gpu.last_config._flags


@pytest.mark.parametrize(
    "call",
    [
        "Builder",
        "create_network",
        "parse",
        "create_builder_config",
        "create_timing_cache",
        "set_timing_cache",
        "build_serialized_network",
        "serialize",
        "Runtime",
        "deserialize_cuda_engine",
        "create_execution_context",
        "set_tensor_address",
        "execute_async_v3",
    ],
)
def test_each_tensorrt_failure_gives_its_reason_and_a_remedy(gpu, call):
    gpu.fail(call)
    with pytest.raises(ModelError, match=f"could not .*reason for {call}.*vehicle-det doctor"):
        run_once()
    assert not gpu.live
    assert not list(cache.folder().glob("*.engine"))


@both_providers
@pytest.mark.parametrize(
    "call",
    [
        "cuInit",
        "cuDeviceGet",
        "cuDevicePrimaryCtxRetain",
        "cuCtxPushCurrent",
        "cuStreamCreate",
        "cuMemHostAlloc",
        "cuMemAlloc",
        "cuMemcpyHtoDAsync",
        "cuMemcpyDtoHAsync",
        "cuStreamSynchronize",
    ],
)
def test_each_cuda_failure_is_named(gpu, cuda, call):
    gpu.fail(call)
    with pytest.raises(ModelError, match=f"{call} failed.*vehicle-det doctor"):
        run_once(cuda)


@pytest.mark.parametrize(
    ("call", "number"),
    [("cuStreamBeginCapture", 1), ("execute_async_v3", 2), ("cuStreamEndCapture", 1), ("cuGraphInstantiate", 1)],
)
def test_a_failed_capture_leaves_a_verified_runner_without_a_graph(gpu, caplog, call, number):
    gpu.fail(call, number)
    assert not run_once()
    assert "without a CUDA graph" in caplog.text


@pytest.mark.parametrize(
    ("cuda", "call"),
    [("bindings", "cuGraphLaunch"), ("bindings", "cuStreamSynchronize"), ("pycuda", "execute_async_v3")],
)
def test_a_failed_frame_never_returns_the_last_frames_boxes(gpu, cuda, call):
    with Detector(backend="tensorrt", cuda=cuda) as detector:
        detector(FRAMES[0])
        gpu.fail(call)
        with pytest.raises(ModelError, match=call):
            detector(FRAMES[1])


def _stuck():
    first = []
    return lambda rows: first.append(rows) or first[0]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows + np.float32("inf"),
        lambda rows: rows * np.float32("nan"),
        lambda rows: rows * np.float32([1, 1, 1, 1, 0, 0, 0]),
        lambda rows: rows + np.float32([40, 0, 40, 0, 0, 0, 0]),
        _stuck(),
    ],
    ids=["overflows", "not a number", "finds nothing", "shifted", "stuck"],
)
def test_an_engine_that_disagrees_is_refused_and_not_kept(gpu, spoil):
    gpu.spoil = spoil
    with pytest.raises(ModelError, match="refused: it disagrees with the CPU"):
        Engines(MODEL, "bindings").runner((224, 736))
    assert [path.name for path in cache.folder().iterdir()] == ["lock"]
    assert not gpu.live


def test_an_engine_with_another_input_type_is_refused(gpu):
    gpu.input_is_uint8 = False
    with pytest.raises(ModelError, match="must turn uint8 pixels"):
        run_once()


def test_fp32_is_never_silent(gpu, caplog):
    gpu.half_convolutions = False
    with pytest.raises(ModelError, match="calls itself FP16"):
        run_once()
    Engines(replace(MODEL, spec=msgspec.structs.replace(MODEL.spec, precision="fp32")), "bindings")
    assert "is FP32, and so its engine will be" in caplog.text


def test_a_jetson_uses_tensorrt_unless_the_cpu_is_asked_for(gpu, jetson):
    assert Detector().backend == "tensorrt"
    asked = Detector(backend="onnxruntime")
    assert (asked.backend, asked.spec.precision) == ("onnxruntime", "int8")
    with pytest.raises(ModelError, match="export it with --precision fp16"):
        Detector(onnx_path("fast", "int8"))


def test_a_run_on_a_jetson_states_its_backend_and_precision(gpu, jetson, cli, caplog, tmp_path):
    cv2.imwrite(str(picture := tmp_path / "road.png"), FRAMES[0])
    status, out, _ = cli("run", picture, "--jsonl", "-")
    assert (status, msgspec.json.decode(out)["status"]) == (0, "ok")
    assert "on tensorrt, FP16" in caplog.text


@pytest.mark.parametrize(
    ("missing", "remedy"), [("tensorrt", "apt install nvidia-jetpack"), ("cuda.bindings", r"\[tensorrt\] extra")]
)
def test_a_jetson_never_drops_to_the_cpu(gpu, jetson, monkeypatch, missing, remedy):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(ModelError, match=remedy):
        Detector()


def test_an_old_tensorrt_is_named(gpu, jetson, monkeypatch):
    monkeypatch.setattr(tensorrt, "__version__", "8.6.2")
    with pytest.raises(ModelError, match=r"8\.6\.2 is too old"):
        Detector()


def test_a_desktop_uses_tensorrt_for_fp16_when_it_has_all_it_needs(gpu, root, monkeypatch):
    assert Detector().backend == "onnxruntime"
    put_files(root, {"dev/nvidiactl": ""})
    assert Detector().backend == "tensorrt"
    assert Detector(onnx_path("fast", "int8")).backend == "onnxruntime"
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert Detector().spec.precision == "int8"


@pytest.mark.parametrize("option", [{"backend": "cuda"}, {"cuda": "cupy"}])
def test_an_unknown_choice_lists_the_known_ones(option):
    with pytest.raises(ConfigError, match="must be one of"):
        Detector(**option)
