"""The curves of docs/papers.md. A plot's docstring is its alternative text."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from vehicle_det.core.files import atomic_path
from vehicle_det.eval.curves import CUTS


def save(name: str, result: dict[str, Any], path: Path) -> None:
    """The same figures give the same bytes."""
    figure = Figure(layout="constrained")
    PLOTS[name](figure, result)
    figure.axes[0].legend()
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}), atomic_path(path) as scratch:
        figure.savefig(scratch, metadata={"Date": None})


def _cao(figure: Figure, result: dict[str, Any]) -> None:
    """mAP50, recall and loss by epoch, and F1 by confidence"""
    figure.set_size_inches(9, 6)
    map50, recall, loss, f1 = figure.subplots(2, 2).flat
    for label, run in result["runs"].items():
        epochs = [row["epochs"] for row in run["snapshots"]]
        map50.plot(epochs, [row["map50"] for row in run["snapshots"]], label=label)
        recall.plot(epochs, [row["recall"] for row in run["snapshots"]])
        loss.plot(*zip(*run["loss"], strict=True))
        f1.plot(CUTS, run["f1"])
    map50.set(xlabel="epochs", ylabel="mAP50")
    recall.set(xlabel="epochs", ylabel="recall at the peak of F1, %")
    loss.set(xlabel="epochs", ylabel="training loss; DFL's has other terms", yscale="log")
    f1.set(xlabel="confidence", ylabel="F1")


def _regression(figure: Figure, result: dict[str, Any]) -> None:
    """Mean IoU by step, for each loss"""
    figure.set_size_inches(9, 3.2)
    for axes, (start, losses) in zip(figure.subplots(1, 2), result["starts"].items(), strict=True):
        for loss, each in losses.items():
            axes.plot(range(0, result["steps"] + 1, result["every"]), each["mean_iou"], label=loss)
        axes.set(title=f"Starting {start}", xlabel="steps", ylabel="mean IoU", ylim=(-0.02, 1.02))


PLOTS = {"cao": _cao, "regression": _regression}
