"""What needs hardware: `pytest -m gpu`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from vehicle_det import Detector
from vehicle_det.core.errors import ModelError
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import demo_scene
from vehicle_det.infer.catalog import onnx_path, shipped_names
from vehicle_det.infer.tensorrt.cuda import Buffer, CudaError, load_provider
from vehicle_det.infer.tensorrt.library import load_library

pytestmark = pytest.mark.gpu
SIZE = 1 << 20


@pytest.fixture(params=["bindings", "pycuda"])
def cuda(request):
    try:
        load_provider(request.param).find_gpu()
    except ModelError as error:
        pytest.skip(str(error))
    return request.param


@pytest.fixture
def stream(cuda):
    with closing(load_provider(cuda).open_stream()) as stream:
        yield stream


def round_trip(stream):
    """Two host buffers, and work that copies the first to the second through the device."""
    sent, received = stream.allocate(SIZE), stream.allocate(SIZE)

    def enqueue():
        stream.upload(sent)
        stream.download(Buffer(received.host, sent.address))

    return sent.host, received.host, enqueue


def arrives(stream, sent, received, launch, seed):
    sent[:] = np.random.default_rng(seed).integers(0, 256, SIZE, np.uint8)
    with stream:
        launch()
        stream.wait()
    return np.array_equal(sent, received)


def test_seam_describes_the_gpu(cuda):
    found = load_provider(cuda).find_gpu()
    assert found.name.isprintable() and found.name == found.name.strip()
    assert found.capability >= (7, 5) and found.driver >= 12000


def test_seam_copies_from_any_thread(stream):
    with stream:
        trip = round_trip(stream)
        assert stream.handle and stream.allocate(1).address % 256 == 0
    with ThreadPoolExecutor(1) as other:
        assert other.submit(arrives, stream, *trip, 0).result()
    assert arrives(stream, *trip, 1)


def test_seam_replays_a_graph_on_new_data(stream, cuda):
    with stream:
        sent, received, enqueue = round_trip(stream)
        graph = stream.capture(enqueue)
    assert (graph is None) == (cuda == "pycuda")
    assert all(arrives(stream, sent, received, graph or enqueue, seed) for seed in range(3))


def test_seam_works_on_after_a_spoilt_capture(stream):
    with stream:
        trip = round_trip(stream)
        assert stream.capture(stream.wait) is None
    assert arrives(stream, *trip, 0)


def test_seam_names_a_failed_allocation(stream):
    with stream, pytest.raises(CudaError, match="cuMemHostAlloc"):
        stream.allocate(1 << 50)


@pytest.mark.parametrize("name", shipped_names())
def test_engine_finds_what_the_cpu_finds(cuda, name):
    try:
        load_library()
    except ModelError as error:
        pytest.skip(str(error))
    frame = render(demo_scene(), 1.0)[0]
    expected = Detector(onnx_path(name, "fp16"), backend="onnxruntime", min_score=0.5)(frame)
    with Detector(name, backend="tensorrt", cuda=cuda, min_score=0.4) as detector:
        found = detector(frame)
    sizes = (expected.xyxy[:, 2:] - expected.xyxy[:, :2]).max(axis=1)
    assert len(sizes)
    assert (np.abs(expected.xyxy[:, None] - found.xyxy).max(axis=2).min(axis=1) < 0.1 * sizes).all()
