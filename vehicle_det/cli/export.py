"""`vehicle-det export`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vehicle_det.cli.options import Overwrite, parse_input_size
from vehicle_det.core.errors import ConfigError
from vehicle_det.core.files import check_outputs
from vehicle_det.core.spec import Precision
from vehicle_det.infer.catalog import checkpoint_path, has_int8, onnx_path

if TYPE_CHECKING:
    from vehicle_det.data.dataset import Dataset

log = logging.getLogger(__name__)


def command(
    model: Annotated[str, typer.Argument(help="A shipped model's name, a run's folder or a checkpoint.")],
    precision: Annotated[Precision, typer.Option(help="fp16 for TensorRT, int8 for a CPU.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Fix the input's shape.")] = None,
    data: Annotated[Path | None, typer.Option(help="Calibrate and check on this set's training pictures.")] = None,
    computed_weights: Annotated[
        bool, typer.Option("--computed-weights", help="Mix ODConv's kernels for each frame.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write an ONNX file, if it agrees with the checkpoint."""
    fixed_hw = parse_input_size(size) if size else None
    path = checkpoint_path(model)
    check_outputs([out], overwrite, [path])

    from vehicle_det.export.exporter import export, export_quantised
    from vehicle_det.export.pictures import calibration_pictures, drawn_pictures
    from vehicle_det.model.checkpoint import load_checkpoint

    checkpoint = load_checkpoint(path)
    if data is None and precision != "int8":
        gap = export(checkpoint, precision, fixed_hw, drawn_pictures(), out, computed_weights)
    elif data is None and has_int8(model):
        gap = export_quantised(checkpoint, onnx_path(model, "int8"), fixed_hw, out)
    else:
        pictures = calibration_pictures(_training_set(data, path))
        gap = export(checkpoint, precision, fixed_hw, pictures, out, computed_weights)
    log.info("wrote %s; it differs from the checkpoint by %.2g", out, gap)


def _training_set(data: Path | None, checkpoint: Path) -> "Dataset":
    from vehicle_det.data.formats import load_dataset, training_split
    from vehicle_det.train.run_folder import RunFolder

    if data:
        return load_dataset(data, training_split(data))
    origin = RunFolder(checkpoint.parent).origin()
    if origin is None or not Path(origin.data).exists():
        raise ConfigError(
            f"INT8 needs pictures to calibrate on, and those of {checkpoint} are not at hand; pass --data"
        )
    return load_dataset(Path(origin.data), origin.split, origin.rename)
