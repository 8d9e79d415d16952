"""Not even --overwrite lets a result replace what is being read, and no disk cap may delete it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from vehicle_det.core.errors import ConfigError
from vehicle_det.stream.config import Config
from vehicle_det.stream.outputs.config import Outputs, Rotating
from vehicle_det.stream.outputs.opening import video_paths
from vehicle_det.stream.outputs.recorder import path_of, series_of
from vehicle_det.stream.secrets import printable
from vehicle_det.stream.sources.pictures import belongs_in_folder


def protect_inputs(config: Config, camera_names: Sequence[str]) -> None:
    sources = {_identity(camera.source) for camera in config.cameras} - {None}
    settings = [config.detector.model, *(camera.perception.calibration or "" for camera in config.cameras)]
    others = set(map(_identity, settings))
    for path in filter(os.path.isfile, _at_risk(config.outputs, camera_names)):
        if _identity(path) in sources or (_identity(path.parent) in sources and belongs_in_folder(path)):
            raise ConfigError(f"{printable(path)} is a source, so no output may replace or delete it")
        if _identity(path) in others:
            raise ConfigError(f"{printable(path)} is the model or a calibration, so it cannot also be an output")


def _at_risk(outputs: Outputs, camera_names: Sequence[str]) -> Iterator[Path]:
    for key in ("jsonl", "video", "mcap"):
        target = getattr(outputs, key)
        if target not in (None, "-") and (named := path_of(target)).name:
            for path in video_paths(named, camera_names).values() if key == "video" else [named]:
                if not isinstance(target, Rotating):
                    yield path
                elif target.cap_mb:
                    yield from (earlier for _, earlier in series_of(path))


def _identity(name: str | Path) -> tuple[int, int] | None:
    """The same for every name of a file, and None for a name of none."""
    try:
        status = Path(name).expanduser().stat()
    except (OSError, RuntimeError, ValueError):
        return None
    return status.st_dev, status.st_ino
