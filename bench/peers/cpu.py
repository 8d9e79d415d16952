"""One thread of the CPU: every shipped model and every set-up of the peers, interleaved in one run."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime import quantization

from bench.parts import Table
from bench.peers.exports import DEFAULT_HW, PEERS, STRIP_HW, Bench, Call, cached, exported, predictor, releases, size
from vehicle_det.bench.timing import TimedDetector
from vehicle_det.infer.catalog import shipped_names
from vehicle_det.infer.selection import Backend

TARGET = 2
BARE, WHOLE = "bare", "whole"

Network = Callable[[np.ndarray], Any]


def measure(bench: Bench) -> Table:
    calls, labels = our_calls(bench, "onnxruntime")
    x, square = (np.random.default_rng(0).random((1, 3, *hw), np.float32) for hw in (STRIP_HW, DEFAULT_HW))
    strips = {}
    for name in PEERS:
        path = exported(name, STRIP_HW)
        strips |= {f"{name}, {size(STRIP_HW)}, {label}": (path, run) for label, run in _set_ups(path, x)}
    calls |= {(label, BARE): partial(run, x) for label, (_, run) in strips.items()}
    calls |= {(label, WHOLE): bench.on_frames(predictor(path, STRIP_HW, run)) for label, (path, run) in strips.items()}

    default, path = f"{PEERS[0]}, default export: {size(DEFAULT_HW)}, ONNX Runtime FP32", exported(PEERS[0], DEFAULT_HW)
    run = _on_onnxruntime(path)
    calls |= {
        (default, BARE): partial(run, square),
        (default, WHOLE): bench.on_frames(predictor(path, DEFAULT_HW, run)),
    }

    times = bench.interleave(calls)
    best = min(strips, key=lambda label: times[label, BARE])
    verdicts = []
    for name, rival, title in (
        ("fast", best, f"the fastest set-up ({best})"),
        ("accurate", default, "the default export"),
    ):
        ratio = times[rival, BARE] / times[labels[name], WHOLE]
        verdicts.append(
            f"The whole call of `{name}` is **{ratio:.2f} times** as fast as the bare network of {title};"
            f" the target of {TARGET} is {'met' if ratio >= TARGET else 'missed'}."
        )
    return side_by_side(
        times,
        f"{' '.join(verdicts)} On {bench.about_frames}, with {releases('ultralytics', 'onnxruntime', 'openvino')}.",
    )


def our_calls(bench: Bench, backend: Backend) -> tuple[dict[tuple[str, str], Call], dict[str, str]]:
    """The calls by label and kind, and each model's label."""
    calls, labels = {}, {}
    for name in shipped_names():
        detector = TimedDetector(name, threads=1, backend=backend)
        detector(bench.frames[0])
        labels[name] = label = f"`{name}`, {size(detector.runner.pixels.shape)}, {detector.spec.precision.upper()}"
        calls |= {(label, BARE): detector.runner.bare.run, (label, WHOLE): bench.on_frames(detector)}
    return calls, labels


def side_by_side(times: dict[tuple[str, str], float], note: str) -> Table:
    labels = dict.fromkeys(label for label, _ in times)
    cells = {key: f"{ms:.2f}" for key, ms in times.items()}
    rows = [(label, cells.get((label, BARE), ""), cells.get((label, WHOLE), "")) for label in labels]
    return Table(("Model and set-up", "Bare network, ms", "Whole call, ms"), rows, note)


def _on_onnxruntime(path: Path) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda x: session.run(None, {"images": x})


def _set_ups(path: Path, x: np.ndarray) -> Iterator[tuple[str, Network]]:
    import openvino

    class Reader(quantization.CalibrationDataReader):
        feeds = iter([{"images": x}])

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    def for_onnxruntime(out: Path) -> None:
        quantization.quantize_static(
            path, out, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
        )

    def for_openvino(out: Path) -> None:
        import nncf

        openvino.save_model(nncf.quantize(plain, nncf.Dataset([x]), subset_size=1), out, compress_to_fp16=False)
        out.with_suffix(".bin").replace(path.with_suffix(".int8.bin"))

    yield "ONNX Runtime FP32", _on_onnxruntime(path)
    yield "ONNX Runtime INT8", _on_onnxruntime(cached(f"{path.stem}.int8.onnx", for_onnxruntime))
    core = openvino.Core()
    plain = core.read_model(path)
    quantised = core.read_model(cached(f"{path.stem}.int8.xml", for_openvino))
    forms = {"FP32": (plain, "f32"), "INT8": (quantised, "f32")}
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        forms |= {"BF16": (plain, "bf16"), "INT8 + BF16": (quantised, "bf16")}
    for label, (model, hint) in forms.items():
        compiled = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": hint})
        yield f"OpenVINO {label}", partial(compiled.create_infer_request().infer, share_inputs=True, share_outputs=True)
