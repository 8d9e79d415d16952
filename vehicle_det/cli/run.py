"""`vehicle-det run`."""

from pathlib import Path
from typing import Annotated

import typer

from vehicle_det.cli.options import Overwrite, Threads, parse_size
from vehicle_det.cli.serving import Jsonl, Video, prepare_process, serve, stop_on_signals
from vehicle_det.core.errors import ConfigError

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SOURCE...",
        help="Pictures, folders, videos, cameras (0, /dev/video0, csi:0) or streams (rtsp://...).",
    ),
]


def command(
    sources: Sources = None,
    model: Annotated[str | None, typer.Option(metavar="MODEL", help="A shipped model's name, or a path.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Settings; options override them.")] = None,
    jsonl: Jsonl = None,
    video: Video = None,
    min_score: Annotated[float | None, typer.Option(metavar="S", help="Report objects from this score up.")] = None,
    calibration: Annotated[str | None, typer.Option(metavar="FILE", help="The camera's, for range.")] = None,
    fps: Annotated[float | None, typer.Option(help="Makes a folder a sequence, or picks a camera's rate.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="The size to ask of a camera.")] = None,
    threads: Threads = None,
    backend: Annotated[str | None, typer.Option(metavar="NAME", help="auto, onnxruntime or tensorrt.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Detect in each source and write a record for each frame, to standard output unless an output is named."""
    prepare_process()
    with stop_on_signals() as stop:
        from vehicle_det.stream.assembly import assemble
        from vehicle_det.stream.config import Config, load_config, override
        from vehicle_det.stream.sources.opening import open_sources

        settings = override(
            load_config(config) if config else Config(),
            sources or [],
            detector={"model": model, "min_score": min_score, "threads": threads, "backend": backend},
            camera={"fps": fps, "size": parse_size(size)[::-1] if size else None},
            perception={"calibration": calibration},
            outputs={"jsonl": jsonl, "video": video},
        )
        if not settings.cameras:
            raise ConfigError("name a SOURCE, or give --config a file with a [[cameras]] table")
        serve(assemble(*open_sources(settings), overwrite=overwrite), stop)
