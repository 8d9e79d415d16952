"""`vehicle-det train`."""

from pathlib import Path
from typing import Annotated

import typer

from vehicle_det.cli.data import Rename, parse_rename
from vehicle_det.cli.options import Threads


def command(
    data: Annotated[Path, typer.Option(help="The data set's folder.")],
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="By default `finetune`, which starts from `fast`.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The run's folder.")] = Path("runs/train"),
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    split: Annotated[str | None, typer.Option(help="By default the set's training split.")] = None,
    rename: Rename = None,
    start: Annotated[str | None, typer.Option("--from", metavar="MODEL", help="Start from these weights.")] = None,
    epochs: Annotated[float | None, typer.Option(help="Replace the recipe's budget.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Replace the recipe's budget.")] = None,
    batch: Annotated[int | None, typer.Option(help="Crops per step, over all processes.")] = None,
    long_side: Annotated[int | None, typer.Option(help="Pixels that a frame's longer side is scaled to.")] = None,
    seed: Annotated[int | None, typer.Option()] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N. By default a GPU if there is one.")] = None,
    threads: Threads = None,
    workers: Annotated[int | None, typer.Option(min=0, help="Processes that make batches.")] = None,
    cache_gb: Annotated[float, typer.Option(min=0, help="Memory for decoded pictures.")] = 8.0,
    cuda_graphs: Annotated[bool, typer.Option(help="Replay steps on a GPU, which takes more memory.")] = True,
) -> None:
    """Train a model. By default this fine-tunes the shipped `fast`."""
    from vehicle_det.train.job import Job, train
    from vehicle_det.train.machine import Resources
    from vehicle_det.train.recipe import Overrides

    overrides = Overrides(start=start, epochs=epochs, minutes=minutes, batch=batch, long_side=long_side, seed=seed)
    job = Job(data, split, parse_rename(rename), recipe, overrides, out, resume)
    train(job, Resources(device, threads, workers, cache_gb, cuda_graphs))
