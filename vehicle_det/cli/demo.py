"""`vehicle-det demo`."""

import sys
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from vehicle_det.cli.options import Model, Overwrite, Threads
from vehicle_det.cli.serving import Jsonl, Video, prepare_process, serve, stop_on_signals
from vehicle_det.infer.catalog import DEFAULT_MODEL

STEM = "vehicle-det-demo"


def command(
    source: Annotated[str | None, typer.Argument(metavar="[SOURCE]", help="Your own footage or camera.")] = None,
    jsonl: Jsonl = None,
    video: Video = None,
    model: Model = DEFAULT_MODEL,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Run the daemon on a drawn drive, or on SOURCE, and write an annotated video."""
    prepare_process()
    with stop_on_signals() as stop:
        from vehicle_det.data.drive.scenarios import demo_scene
        from vehicle_det.stream.assembly import assemble
        from vehicle_det.stream.config import Config, override
        from vehicle_det.stream.digest import Digest
        from vehicle_det.stream.sources.drawn import NAME, calibration_of, open_scene
        from vehicle_det.stream.sources.opening import open_sources

        stem, scene, digest = _unused_stem(), demo_scene(), Digest()
        jsonl, video = jsonl or f"{stem}.jsonl", video or f"{stem}.mp4"
        settings = override(
            Config(),
            [NAME if source is None else source],
            detector={"model": model, "threads": threads},
            camera={"name": "front"},
            perception=calibration_of(scene) if source is None else {},
            outputs={"jsonl": jsonl, "video": video},
        )
        settings, sources = (settings, [open_scene(scene)]) if source is None else open_sources(settings)
        serve(assemble(settings, sources, overwrite=overwrite, extra_sinks={"digest": digest}), stop)
    report = sys.stderr if jsonl == "-" else sys.stdout
    print(*digest.lines(), f"Records: {jsonl}", f"Annotated video: {Path(video).absolute()}", sep="\n", file=report)


def _unused_stem() -> str:
    stems = (STEM if number == 1 else f"{STEM}-{number}" for number in count(1))
    return next(stem for stem in stems if not any(Path().glob(f"{stem}.*")))
