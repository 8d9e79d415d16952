"""`vehicle-det bench`."""

import math
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from vehicle_det.cli.data import Rename, parse_rename
from vehicle_det.cli.options import Overwrite, Threads, parse_input_size
from vehicle_det.cli.serving import prepare_process
from vehicle_det.core.errors import ConfigError, DataError
from vehicle_det.core.files import atomic_path, check_outputs
from vehicle_det.core.spec import Precision
from vehicle_det.infer.selection import Backend

if TYPE_CHECKING:
    from vehicle_det.bench.cases import Case
    from vehicle_det.bench.footage import Footage
    from vehicle_det.data.dataset import Dataset

MAX_INPUT_PIXELS = 4096 * 2304  # a network's activations at this size already take gigabytes
STDOUT = Path("-")


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number")
    return value


def _number(metavar: str, low: float, high: float | None, text: str) -> object:
    return typer.Option(metavar=metavar, min=low, max=high, callback=_finite, help=text)


def command(
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help="Time just this one. Repeat for more; the first is judged."),
    ] = None,
    precision: Annotated[
        list[str] | None, typer.Option(metavar="fp32|fp16|int8", help="Which file of each model. Repeat for more.")
    ] = None,
    size: Annotated[
        list[str] | None,
        typer.Option(metavar="WxH|auto", help="The network's input; auto follows the frames. Repeat for more."),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--source", metavar="SOURCE", help="Pictures, a video or a camera.  [default: a drawn drive]"),
    ] = None,
    camera_fps: Annotated[float | None, _number("FPS", 1, 1000, "The rate at which the daemon gets frames.")] = None,
    seconds: Annotated[float, _number("S", 0.01, 600, "How long to time the call, and the daemon.")] = 2,
    sustain: Annotated[float | None, _number("S", 0.01, 86400, "Also run the first model flat out this long.")] = None,
    min_fps: Annotated[float | None, _number("FPS", 0, None, "Your floor, in place of the paper's.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="An earlier --json to keep up with, instead.")] = None,
    tolerance: Annotated[float, _number("PERCENT", 0, 100, "How much slower than the baseline still passes.")] = 10,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="Also score each engine on these labels.")] = None,
    split: Annotated[str | None, typer.Option(help="The split to score, or `all`.  [default: val]")] = None,
    rename: Rename = None,
    min_map50: Annotated[float, _number("PERCENT", 0, 100, "A model that scores less is broken.")] = 5,
    json: Annotated[Path | None, typer.Option(metavar="PATH|-", help="Also write the results here.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.svg", help="Plot speed against accuracy.")] = None,
    backend: Annotated[Backend, typer.Option(help="onnxruntime times the CPU.")] = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Time the models and the daemon, and say whether this machine is fast enough. Ends with status 1 if it is not."""
    prepare_process()
    from vehicle_det.bench.cases import default_models, plan
    from vehicle_det.bench.machine import describe_machine
    from vehicle_det.bench.measure import measure_all
    from vehicle_det.bench.plot import as_svg
    from vehicle_det.bench.report import Report
    from vehicle_det.bench.text import as_text
    from vehicle_det.bench.verdict import Standard, read_baseline

    precisions, sizes_hw = _precisions(precision or []), [_input_hw(text) for text in size or []]
    _check_outputs(json, plot, [*(model or []), source or ""], overwrite)
    if not data and (split or rename):
        raise ConfigError("--split and --rename need --data")
    dataset, scored_on = _load(data, split, rename) if data else (None, None)
    footage = _footage(source, dataset, scored_on, camera_fps)
    cases = plan(model or default_models(), precisions, sizes_hw, footage.usual_hw, backend, threads, bool(model))
    if dataset:
        _check_scorable(dataset, cases)
    standard = Standard(min_fps, read_baseline(baseline, cases[0].setup) if baseline else {}, tolerance, min_map50)

    results = measure_all(cases, footage, seconds, sustain, dataset)
    report = Report(
        date=datetime.now().astimezone().isoformat(timespec="seconds"),
        machine=describe_machine(),
        source=footage.name,
        frame_size=footage.usual_hw[::-1],
        scored_on=scored_on,
        results=results,
        broken=list(filter(standard.is_broken, results)),
        checks=standard.judge(results),
    )
    try:
        print(as_text(report), file=sys.stderr if json == STDOUT else sys.stdout, flush=True)
    finally:  # a reader that has left must not cost a long run its results
        _write(json, report.json())
        _write(plot, as_svg(report))
    raise typer.Exit(0 if report.passed else 1)


def _precisions(typed: Sequence[str]) -> list[Precision]:
    for text in typed:
        if text.lower() not in get_args(Precision):
            raise ConfigError(f"--precision must be one of {', '.join(get_args(Precision))}; not {text!r}")
    return [cast(Precision, text.lower()) for text in typed]


def _input_hw(text: str) -> tuple[int, int] | None:
    if text.lower() == "auto":
        return None
    if math.prod(size_hw := parse_input_size(text)) > MAX_INPUT_PIXELS:
        raise ConfigError(f"--size {text} has more than {MAX_INPUT_PIXELS:,} pixels, the limit for a network's input")
    return size_hw


def _check_outputs(json: Path | None, plot: Path | None, inputs: Sequence[str], overwrite: bool) -> None:
    if plot and plot.suffix.lower() != ".svg":
        raise ConfigError(f"the plot is an SVG picture, so its name must end in .svg; not {plot}")
    check_outputs((each for each in (json, plot) if each and each != STDOUT), overwrite, inputs)


def _load(data: Path, split: str | None, rename: list[str] | None) -> tuple["Dataset", str]:
    import vehicle_det.eval.evaluation  # noqa: F401  A missing extra shows now, and not after the timing.
    from vehicle_det.data.formats import open_catalog
    from vehicle_det.data.loading import load_split
    from vehicle_det.data.splits import scoring_split
    from vehicle_det.stream.secrets import printable

    catalog = open_catalog(data)
    split = split or scoring_split(catalog)
    return load_split(catalog, split, parse_rename(rename)), printable(f"{catalog.tree.root.resolve().name}, {split}")


def _footage(source: str | None, dataset: "Dataset | None", name: str | None, fps: float | None) -> "Footage":
    from vehicle_det.bench.footage import drawn_footage, open_footage, picture_footage

    if source is not None:
        return open_footage(source, fps)
    if dataset and name:
        return picture_footage(name, [sample.image for sample in dataset.samples], fps)
    return drawn_footage(fps)


def _check_scorable(dataset: "Dataset", cases: Sequence["Case"]) -> None:
    from vehicle_det.eval.names import shared_classes

    for case in cases:
        if not any(len(each.labels.xyxy) for each in shared_classes(dataset, [case.detector.classes]).samples):
            raise DataError(f"the pictures have no label of a class that {case.model} finds, so they cannot score it")


def _write(path: Path | None, content: bytes) -> None:
    if path == STDOUT:
        sys.stdout.write(content.decode())
    elif path:
        with atomic_path(path) as scratch:
            scratch.write_bytes(content)
