"""Our whole call against the peers' bare networks, on one thread, interleaved in one run: make bench-peers"""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from vehicle_det import Detector
from vehicle_det.core.images import read_image
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import random_scene
from vehicle_det.data.drive.scene import Camera
from vehicle_det.infer.catalog import onnx_path, shipped_names

PEERS = ("yolo26n", "yolo11n")
STRIP_HW, DEFAULT_HW = (192, 640), (640, 640)
ROUNDS, CALLS = 15, 12

Call = Callable[[], object]


def export_peer(name: str, hw: tuple[int, int], folder: Path) -> Path:
    """Three classes and random weights, which take the same time as trained ones."""
    from ultralytics import YOLO, settings
    from ultralytics.nn.tasks import DetectionModel

    settings.update({"sync": False})
    peer = YOLO(f"{name}.yaml")
    arguments, peer.model = peer.model.args, DetectionModel(f"{name}.yaml", nc=3, verbose=False)
    peer.model.args, peer.model.task, peer.model.pt_path = arguments, "detect", str(folder / f"{name}-{hw[0]}.pt")
    return Path(peer.export(format="onnx", imgsz=hw))


def on_onnxruntime(path: Path, x: np.ndarray) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return partial(onnxruntime.InferenceSession(path, options).run, None, {"images": x})


def set_ups(path: Path, x: np.ndarray) -> Iterator[tuple[str, Call]]:
    import nncf
    import openvino

    class Reader(quantization.CalibrationDataReader):
        feeds = iter([{"images": x}])

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    int8 = path.with_suffix(".int8.onnx")
    quantization.quantize_static(path, int8, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8)
    yield "ONNX Runtime FP32", on_onnxruntime(path, x)
    yield "ONNX Runtime INT8", on_onnxruntime(int8, x)
    core = openvino.Core()
    plain = core.read_model(path)
    quantised = nncf.quantize(plain, nncf.Dataset([x]), subset_size=1)
    forms = {"FP32": (plain, "f32"), "INT8": (quantised, "f32")}
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        forms |= {"BF16": (plain, "bf16"), "INT8 + BF16": (quantised, "bf16")}
    for label, (model, hint) in forms.items():
        compiled = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": hint})
        yield f"OpenVINO {label}", partial(compiled.create_infer_request().infer, x, True, True)


def whole_call(model: str, frames: list[np.ndarray]) -> Call:
    detector, turns = Detector(model, threads=1, backend="onnxruntime"), cycle(frames)
    return lambda: detector(next(turns))


def interleave(calls: dict[str, Call]) -> dict[str, float]:
    """Median milliseconds. The first two calls of each turn refill the caches, and are left out."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            for turn in range(CALLS):
                start = time.perf_counter()
                call()
                times[name] += [1e3 * (time.perf_counter() - start)] if turn > 1 else []
    return {name: median(each) for name, each in times.items()}


def graph_cost(path: Path, hw: tuple[int, int]) -> str:
    """What costs most at batch 1 on a Jetson: convolutions, and the values that they read and write."""
    model = onnx.load(path)
    for side in model.graph.input[0].type.tensor_type.shape.dim:
        side.dim_value = {"height": hw[0], "width": hw[1]}.get(side.dim_param, side.dim_value)
    del model.graph.value_info[:]
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    sizes = {
        each.name: np.prod([side.dim_value for side in each.type.tensor_type.shape.dim]) for each in graph.value_info
    }
    sizes |= {each.name: np.prod(each.dims) for each in graph.initializer}
    values = sum(
        sizes.get(name, 0) for node in graph.node if node.op_type == "Conv" for name in [*node.input, *node.output]
    )
    return (
        f"{Counter(node.op_type for node in graph.node)['Conv']} convolutions, {2 * values / 1e6:.1f} MB moved in FP16"
    )


def main(pictures: Path | None, folder: Path) -> None:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    if pictures:
        frames = [read_image(path) for path in sorted(pictures.iterdir())[:40]]
    else:
        frames = [render(random_scene(rng, Camera(1242, 375, 720, 1.65)), 0.0)[0] for _ in range(40)]
    ours = {f"{name}, whole call": whole_call(name, frames) for name in shipped_names()}
    with redirect_stdout(sys.stderr):
        paths = {name: export_peer(name, STRIP_HW, folder) for name in PEERS}
        x = rng.random((1, 3, *STRIP_HW), np.float32)
        strips = {f"{name} 640x192, {label}": call for name in PEERS for label, call in set_ups(paths[name], x)}
        default = on_onnxruntime(export_peer(PEERS[0], DEFAULT_HW, folder), rng.random((1, 3, *DEFAULT_HW), np.float32))
    times = interleave(ours | strips | {f"{PEERS[0]} default export (640x640, FP32)": default})
    for name, ms in times.items():
        print(f"{name:<48}{ms:7.2f} ms{ms / times['fast, whole call']:7.2f}x fast's time")
    best = min(strips, key=times.__getitem__)
    print(f"\nfast is {times[best] / times['fast, whole call']:.2f}x as fast as {best}; the target is 2x")
    for name in shipped_names():
        print(f"{name}: {graph_cost(onnx_path(name, 'fp16'), Detector(name).input_hw(frames[0].shape[:2]))}")
    for name, path in paths.items():
        print(f"{name} 640x192: {graph_cost(path, STRIP_HW)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="?", help="a folder of frames; by default drawn ones, 1242x375")
    with TemporaryDirectory() as scratch:
        os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": scratch}
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        main(parser.parse_args().pictures, Path(scratch))
