"""`vehicle-det eval`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from vehicle_det.cli.data import Rename, parse_rename
from vehicle_det.cli.options import Model, Overwrite, Threads
from vehicle_det.core.errors import ConfigError, DataError, OutputError
from vehicle_det.core.files import atomic_path, check_output, check_outputs
from vehicle_det.infer.catalog import DEFAULT_MODEL, checkpoint_path, is_checkpoint, shipped_names
from vehicle_det.infer.selection import Backend

if TYPE_CHECKING:
    from vehicle_det.data.dataset import Dataset
    from vehicle_det.eval.evaluation import Evaluation
    from vehicle_det.infer.detector import Detector

log = logging.getLogger(__name__)

MAX_BAND_PX = 65536


def command(
    data: Annotated[Path, typer.Option(metavar="DIR", help="A KITTI, YOLO, Pascal VOC or COCO folder.")],
    split: Annotated[str | None, typer.Option(help="The split to score, or `all`.  [default: val]")] = None,
    model: Model = DEFAULT_MODEL,
    compare: Annotated[str | None, typer.Option(metavar="MODEL", help="A second model to set beside it.")] = None,
    rename: Rename = None,
    size_bands: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="PX PX", help="Sides of the largest small and medium squares.  [default: 32 96]"),
    ] = None,
    json: Annotated[Path | None, typer.Option(help="Also write the scores here.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    kitti_results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the detections here, in KITTI's format.")
    ] = None,
    backend: Annotated[Backend, typer.Option(help="tensorrt scores the model's engine.")] = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a model on labelled pictures, through the detector that the daemon runs."""
    from vehicle_det.data.formats import open_catalog
    from vehicle_det.data.loading import load_split
    from vehicle_det.data.splits import scoring_split
    from vehicle_det.eval.coco import COCO_BANDS
    from vehicle_det.eval.evaluation import evaluate
    from vehicle_det.eval.names import listing, shared_classes

    bands = size_bands or COCO_BANDS
    if not 0 < bands[0] < bands[1] <= MAX_BAND_PX:
        raise ConfigError(f"--size-bands takes two sides from 1 to {MAX_BAND_PX} pixels, the smaller first")
    names = [model, compare] if compare else [model]
    files = [checkpoint_path(name) if is_checkpoint(name) else name for name in names]
    check_outputs(filter(None, (json, report)), overwrite, [data, *files])
    catalog = open_catalog(data)
    split = split or scoring_split(catalog)
    labelled = load_split(catalog, split, parse_rename(rename))
    result_paths = _result_paths(kitti_results, catalog.tree.root, labelled, overwrite) if kitti_results else []
    with ExitStack() as stack:
        detectors = [stack.enter_context(_detector(name, backend, threads)) for name in names]
        dataset = shared_classes(labelled, [detector.classes for detector in detectors])
        unscored = [name for name in labelled.classes if name not in dataset.classes]
        lacking = "one of the models" if compare else "the model"
        notes = [f"Not scored, as {lacking} has no such class: {listing(unscored)}"] if unscored else []
        evaluations = [evaluate(*each, dataset, bands) for each in zip(names, detectors, strict=True)]
        _print(dataset, evaluations, notes)
        if json:
            record = evaluations[0].record() | {"data": str(data), "split": split, "unscored_classes": unscored}
            record["compared"] = evaluations[1].record() if compare else None
            with atomic_path(json) as scratch:
                scratch.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
        _write_results(result_paths, evaluations[0])
        if report:
            _write_report(
                report, f"{catalog.tree.root.resolve().name}, {split}", dataset, detectors, evaluations, notes
            )


@contextmanager
def _detector(model: str, backend: Backend, threads: int | None) -> Iterator["Detector"]:
    """A checkpoint is scored as its FP32 export."""
    from vehicle_det.eval.predict import SCORING_MIN_SCORE
    from vehicle_det.infer.detector import Detector

    with ExitStack() as stack:
        runnable: str | Path = model
        if is_checkpoint(model):
            from vehicle_det.export.exporter import exported
            from vehicle_det.model.checkpoint import load_checkpoint

            runnable = stack.enter_context(exported(load_checkpoint(checkpoint_path(model))))
        with Detector(runnable, threads=threads, min_score=SCORING_MIN_SCORE, backend=backend) as detector:
            yield detector


def _print(dataset: "Dataset", evaluations: Sequence["Evaluation"], notes: Sequence[str]) -> None:
    from vehicle_det.eval.tables import coco_table, kitti_table

    for letter, each in zip("AB", evaluations, strict=False):
        record = each.record()
        print(
            f"{letter + ': ' if len(evaluations) > 1 else ''}{each.model} ({each.spec.precision}, {each.backend}): "
            f"mAP50 {each.scores.map50}, mAP50-95 {each.scores.map50_95}; "
            f"best F1 {record['best_f1']} at --min-score {record['best_min_score']}"
        )
    for table in filter(None, (coco_table(dataset, evaluations), kitti_table(evaluations))):
        print(f"\n{table}", flush=True)
    for warning in filter(None, [*notes, *(each.warning for each in evaluations)]):
        log.warning("warning: %s", warning)


def _result_paths(folder: Path, root: Path, dataset: "Dataset", overwrite: bool) -> list[Path]:
    paths = [folder / f"{sample.image.stem}.txt" for sample in dataset.samples]
    if len(set(paths)) < len(paths):
        raise DataError("KITTI's result files are named after the pictures, and some of these share a name")
    if folder.is_file():
        raise OutputError(f"{folder} is a file; --kitti-results takes a folder")
    if folder.resolve().is_relative_to(root.resolve()):
        raise OutputError(f"{folder} is among the labels; give --kitti-results a folder outside {root}")
    for path in paths:
        check_output(path, overwrite)
    return paths


def _write_results(paths: Sequence[Path], evaluation: "Evaluation") -> None:
    from vehicle_det.eval.kitti import write_results

    for path, found in zip(paths, evaluation.reported, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_results(path, found, evaluation.spec.classes)


def _write_report(
    path: Path,
    title: str,
    dataset: "Dataset",
    detectors: Sequence["Detector"],
    evaluations: Sequence["Evaluation"],
    notes: Sequence[str],
) -> None:
    from vehicle_det.eval.evaluation import sweep_resolution
    from vehicle_det.eval.report.history import read_history
    from vehicle_det.eval.report.page import Entry, render

    entries = []
    for detector, each in zip(detectors, evaluations, strict=True):
        model = Path(each.model)
        history = [] if each.model in shipped_names() else read_history(model if model.is_dir() else model.parent)
        entries.append(Entry(each, sweep_resolution(detector, dataset), history))
    with atomic_path(path) as scratch:
        scratch.write_text(render(title, dataset, entries, notes), "utf-8")
    log.info("wrote %s", path)
