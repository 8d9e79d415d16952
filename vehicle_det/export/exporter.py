"""From a checkpoint to an ONNX file that is known to agree with it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import onnx
import torch
from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed

from vehicle_det.core.errors import ModelError
from vehicle_det.core.files import atomic_path
from vehicle_det.core.letterbox import Pixels, letterbox
from vehicle_det.core.spec import METADATA_KEY, ModelSpec, Precision, encode_spec
from vehicle_det.export.graph import TOP_ROWS, Deployed, suit_integers, trace
from vehicle_det.export.jetpack import jetpack_problems
from vehicle_det.export.pictures import drawn_pictures
from vehicle_det.export.quantise import quantise
from vehicle_det.infer.backend import FREE_AXES
from vehicle_det.infer.detector import network_hw
from vehicle_det.infer.onnx_runner import OnnxRunner
from vehicle_det.infer.parity import TOLERANCE, disagreement
from vehicle_det.model.backbone import STRIDES
from vehicle_det.model.checkpoint import Checkpoint
from vehicle_det.model.odconv import make_static

CHECKED_PICTURES = 6


def export(
    checkpoint: Checkpoint,
    precision: Precision,
    fixed_hw: tuple[int, int] | None,
    pictures: Sequence[Pixels],
    out: Path,
    computed_weights: bool = False,
) -> float:
    """Write `out` and return its disagreement with the checkpoint on `pictures`, which also calibrate INT8."""
    spec = msgspec.structs.replace(checkpoint.spec, precision=precision, fixed_hw=fixed_hw)
    network, half = deepcopy(checkpoint.network), precision == "fp16"
    if not computed_weights:
        make_static(network)
    if precision == "int8":
        suit_integers(network)
    model = trace(network.half() if half else network, fixed_hw, _top_rows(spec) if half else None)
    if problems := jetpack_problems(model):
        raise ModelError(f"JetPack's TensorRT would refuse this graph: {'; '.join(problems[:3])}")
    if precision == "int8":
        model = quantise(model, [_input(bgr, spec) for bgr in pictures])
    return _write_checked(model, spec, checkpoint, pictures, out)


def export_quantised(checkpoint: Checkpoint, calibrated: Path, fixed_hw: tuple[int, int] | None, out: Path) -> float:
    """Export INT8 with no data at hand, from a free-shaped file that was calibrated for this checkpoint."""
    model = onnx.load(calibrated)
    for axis, size in zip(FREE_AXES, fixed_hw or (), strict=False):
        make_dim_param_fixed(model.graph, axis, size)
    spec = msgspec.structs.replace(checkpoint.spec, precision="int8", fixed_hw=fixed_hw)
    return _write_checked(model, spec, checkpoint, drawn_pictures(), out)


@contextmanager
def exported(checkpoint: Checkpoint) -> Iterator[Path]:
    """A passing FP32 file, which lets a checkpoint be scored by the code that the daemon runs."""
    with TemporaryDirectory() as folder:
        export(checkpoint, "fp32", None, drawn_pictures(), path := Path(folder) / "model.onnx")
        yield path


def _write_checked(
    model: onnx.ModelProto, spec: ModelSpec, checkpoint: Checkpoint, pictures: Sequence[Pixels], out: Path
) -> float:
    onnx.helper.set_model_props(model, {METADATA_KEY: encode_spec(spec)})
    content = model.SerializeToString()
    gap = fmean(_disagreement(content, checkpoint, _input(bgr, spec)) for bgr in pictures[:CHECKED_PICTURES])
    if gap > TOLERANCE[spec.precision]:
        raise ModelError(
            f"the {spec.precision} graph disagrees with its checkpoint by {gap:.3f}, and the limit is"
            f" {TOLERANCE[spec.precision]}; {out} was not written"
        )
    with atomic_path(out) as scratch:
        scratch.write_bytes(content)
    return gap


def _top_rows(spec: ModelSpec) -> int:
    """TopK needs a constant, so it must not exceed the cells of the smallest input that the model can get."""
    height, width = network_hw(spec, (1, spec.long_side))
    return min(TOP_ROWS, sum(height * width // stride**2 for stride in STRIDES))


def _input(bgr: Pixels, spec: ModelSpec) -> Pixels:
    canvas = np.empty((*network_hw(spec, (bgr.shape[0], bgr.shape[1])), 3), np.uint8)
    letterbox(bgr, canvas)
    return canvas


@torch.no_grad()
def _disagreement(content: bytes, checkpoint: Checkpoint, pixels: Pixels) -> float:
    runner = OnnxRunner(content, (pixels.shape[0], pixels.shape[1]), threads=1)
    runner.pixels[:] = pixels
    expected = Deployed(checkpoint.network)(torch.from_numpy(pixels[None]))[0].numpy()
    actual = runner.run()
    return disagreement(expected, actual, top_rows=len(actual) < len(expected))
