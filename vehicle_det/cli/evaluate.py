"""`vehicle-det eval`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import msgspec
import typer

from vehicle_det.cli.options import Model, Overwrite, Threads
from vehicle_det.core.errors import DataError
from vehicle_det.core.files import atomic_path, refuse_overwrite
from vehicle_det.infer.catalog import DEFAULT_MODEL, checkpoint_path, is_checkpoint


def command(
    data: Annotated[Path, typer.Option(help="The data set's folder.")],
    split: Annotated[str, typer.Option(help="The split to score.")],
    model: Model = DEFAULT_MODEL,
    json: Annotated[Path | None, typer.Option(help="Also write the scores here.")] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a model on labelled pictures, through the detector that the daemon runs."""
    from vehicle_det.data.formats import load_dataset
    from vehicle_det.eval.coco import score
    from vehicle_det.eval.predict import SCORING_MIN_SCORE, predict
    from vehicle_det.infer.detector import Detector

    if json:
        refuse_overwrite(json, overwrite)
    dataset = load_dataset(data, split)
    with _runnable(model) as runnable, Detector(runnable, threads=threads, min_score=SCORING_MIN_SCORE) as detector:
        if detector.classes != dataset.classes:
            raise DataError(f"{model} finds {detector.classes}, but {data} has {dataset.classes}")
        scores = score(dataset, predict(detector, dataset))
    print(f"mAP50 {scores.map50}  mAP50-95 {scores.map50_95}  {scores.ap50_by_class}")
    if json:
        with atomic_path(json) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(scores)))


@contextmanager
def _runnable(model: str) -> Iterator[str | Path]:
    """A checkpoint is scored as its FP32 export."""
    if not is_checkpoint(model):
        yield model
        return
    from vehicle_det.export.exporter import export
    from vehicle_det.export.pictures import drawn_pictures
    from vehicle_det.model.checkpoint import load_checkpoint

    with TemporaryDirectory() as folder:
        export(
            load_checkpoint(checkpoint_path(model)), "fp32", None, drawn_pictures(), out := Path(folder) / "model.onnx"
        )
        yield out
