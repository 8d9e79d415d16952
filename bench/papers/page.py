"""The tables of docs/papers.md. Each stands between two comments that name it."""

from pathlib import Path
from statistics import fmean
from typing import Any

from bench import pages
from bench.papers import plots
from bench.papers.plan import COMPARISONS
from bench.papers.results import Results
from vehicle_det.bench.paper import PAPER
from vehicle_det.eval.coco import SIZES
from vehicle_det.train.reference import PARAMETERS

NOT_RUN = "not run"
LIU_MILLIONS = {"yolov5s": 7.07, "yolov5n": 1.76, "yolov5s-mobilenetv3": 3.55, "yolov5s-effv2": 5.43}
CAO_F1 = {"yolov5s-c2f": "81 at 0.621"}
XING_MAP50_AND_FPS = {"yolov3-giou": (70.25, 28.12), "csyolov3": (75.53, 26.58)}

Result = dict[str, Any] | None


def write_page(path: Path, results: Results) -> None:
    for name, section in SECTIONS.items():
        content = section(results.get(name))
        if name in results and name in plots.PLOTS:
            plots.save(name, results[name], path.parent / "papers" / f"{name}.svg")
            content += f"\n\n![{plots.PLOTS[name].__doc__}](papers/{name}.svg)"
        pages.rewrite(path, name, content)


def _liu(result: Result) -> str:
    def published(label: str) -> list[Any]:
        ours, theirs = PARAMETERS[COMPARISONS["liu"].runs[label][0]], PAPER.models[label]
        return [f"{ours / 1e6:.2f}", LIU_MILLIONS.get(label), theirs.map50, f"{theirs.fps:g}"]

    def measured(run: Any) -> list[Any]:
        return [*(_map50(run, split) for split in ("val_frames", "val_drives")), f"{1000 / run['ms']:.0f}"]

    head = ["Parameters, M", "Paper's", "Paper's mAP50", "Paper's FPS", "mAP50, `val_frames`", "`val_drives`", "FPS"]
    return _comparison("liu", result, head, published, measured)


def _cao(result: Result) -> str:
    def measured(run: Any) -> list[Any]:
        scores = run["scores"]["all"]
        peak = f"{scores['best_f1']:.0f} at {scores['best_min_score']}"
        return [_millions(run), _map50(run, "all"), f"{scores['map50_95']:.1f}", peak, f"{1000 / run['ms']:.0f}"]

    head = ["Paper's F1 peak", "Parameters as run, M", "mAP50", "mAP50-95", "F1 peak", "FPS"]
    return _comparison("cao", result, head, lambda label: [CAO_F1.get(label)], measured)


def _xing(result: Result) -> str:
    def measured(run: Any) -> list[Any]:
        sizes = run["scores"]["test"]["ap50_by_size"]
        by_size = [None if sizes[size] is None else f"{sizes[size]:.1f}" for size in SIZES]
        return [_millions(run), _map50(run, "test"), *by_size, f"{1000 / run['ms']:.0f}"]

    head = [
        "Paper's mAP50",
        "Paper's FPS",
        "Parameters as run, M",
        "mAP50",
        "Under 64x64",
        "To 128x128",
        "Larger",
        "FPS",
    ]
    return _comparison("xing", result, head, lambda label: XING_MAP50_AND_FPS.get(label, (None, None)), measured)


def _ablation(result: Result) -> str:
    def accuracy(run: Any) -> list[float]:
        frames, drives = (run["scores"][split] for split in ("val_frames", "val_drives"))
        return [frames["map50"], drives["map50"], drives["ap50_by_size"]["small"]]

    def measured(run: Any) -> list[Any]:
        against = (
            f"{value:.1f} ({value - fmean(pair):+.1f})" for value, pair in zip(accuracy(run), seeds, strict=True)
        )
        return [_millions(run), *against, f"{run['ms']:.2f}"]

    baselines = [accuracy(result["runs"][label]) for label in ("fast", "another seed") if result]
    seeds = list(zip(*baselines, strict=True))
    head = ["Parameters, M", "mAP50, `val_frames`", "`val_drives`", "Its small objects", "INT8 ms"]
    table = _comparison("ablation", result, head, lambda label: [], measured)
    if not result:
        return table
    spreads = ", ".join(f"{abs(a - b):.1f}" for a, b in seeds)
    return f"{table} In brackets is the difference from the mean of the two seeds, which differ by {spreads} points."


def _regression(result: Result) -> str:
    if not result:
        return f"This experiment has {NOT_RUN}."
    head = ["Start", "Loss", f"Reach IoU {result['reached_iou']}", "Their median steps", "Mean IoU at the end"]
    rows = [
        [start, loss, f"{each['reached']} of {each['count']}", each["median_steps"], f"{each['mean_iou'][-1]:.2f}"]
        for start, losses in result["starts"].items()
        for loss, each in losses.items()
    ]
    return f"{_table(head, rows)}\n\nEach start gets {result['steps']:,} steps at a rate of {result['rate_px']} px."


def _comparison(name: str, result: Result, head: list[str], published: Any, measured: Any) -> str:
    rows = []
    for label in result["runs"] if result else COMPARISONS[name].runs:
        row = [label, *published(label), *(measured(result["runs"][label]) if result else [])]
        rows.append(row + [NOT_RUN] * (1 + len(head) - len(row)))
    table = _table(["Model", *head], rows)
    return f"{table}\n\n{_method(result)}" if result else table


def _method(result: dict[str, Any]) -> str:
    budget, hardware, minutes = (
        result["budget"],
        result["hardware"],
        [run["minutes"] for run in result["runs"].values()],
    )
    narrowed = f", with {budget['width']:g} of the channels" * (budget["width"] != 1)
    return (
        f"**Short runs:** {budget['epochs']:g} epochs each, in batches of {budget['batch']} with"
        f" {budget['optimiser'].title()}, at a long side of {budget['long_side']} px{narrowed}. Each took"
        f" {min(minutes):g} to {max(minutes):g} minutes in {hardware['trained_in']}, on one core of this CPU:"
        f" {hardware['cpu']}. Speed is in {result['timed_in'].upper()} on the same core."
    )


def _table(head: list[str], rows: list[list[Any]]) -> str:
    return pages.table(head, ([cell if cell is not None else "" for cell in row] for row in rows))


def _millions(run: Any) -> str:
    return f"{run['parameters'] / 1e6:.2f}"


def _map50(run: Any, split: str) -> str:
    return f"{run['scores'][split]['map50']:.1f}"


SECTIONS = {"liu": _liu, "cao": _cao, "xing": _xing, "regression": _regression, "ablation": _ablation}
