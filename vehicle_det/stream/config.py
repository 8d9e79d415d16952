"""The daemon's one TOML file. docs/daemon.md describes each key."""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from vehicle_det.core.errors import ConfigError
from vehicle_det.core.files import read_text
from vehicle_det.infer.catalog import DEFAULT_MODEL
from vehicle_det.infer.selection import Backend, CudaProvider
from vehicle_det.stream.outputs.config import Outputs
from vehicle_det.stream.perception.config import PerceptionConfig

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_CONFIG_BYTES = 1 << 20
Side = Annotated[int, Meta(ge=1, le=8192)]
Keys = Mapping[str, object]


class DetectorConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    model: str = DEFAULT_MODEL
    min_score: Annotated[float, Meta(ge=0, le=1)] | None = None
    threads: Annotated[int, Meta(ge=1, le=256)] | None = None  # shared among the cameras
    backend: Backend = "auto"
    cuda: CudaProvider = "bindings"


class CameraConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    source: str
    name: str | None = None
    fps: Annotated[float, Meta(ge=0.01, le=1000)] | None = None
    size: tuple[Side, Side] | None = None  # width and height to ask of a camera
    max_age_s: Annotated[float, Meta(ge=0.01, le=60)] = 0.4
    check_lens: bool = True
    check_frozen: bool = True
    perception: PerceptionConfig = field(default_factory=PerceptionConfig)

    def __post_init__(self) -> None:
        if self.name is not None and not re.fullmatch("[A-Za-z][A-Za-z0-9_-]{0,31}", self.name):
            raise ValueError("`name` must be a letter, then up to 31 of A-Z, a-z, 0-9, _ and -, to suit a ROS topic")

    @property
    def size_hw(self) -> tuple[int, int] | None:
        return self.size and (self.size[1], self.size[0])


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    version: Literal[1] = 1
    detector: DetectorConfig = field(default_factory=DetectorConfig)
    cameras: tuple[CameraConfig, ...] = ()
    outputs: Outputs = field(default_factory=Outputs)

    def __post_init__(self) -> None:
        for name, uses in Counter(self.camera_names()).items():
            if uses > 1:
                raise ValueError(f"{uses} cameras have the name {name!r}")

    def camera_names(self) -> list[str]:
        return [camera.name or f"cam{index}" for index, camera in enumerate(self.cameras)]


def load_config(path: Path) -> Config:
    try:
        return msgspec.convert(tomllib.loads(read_text(path, MAX_CONFIG_BYTES, ConfigError)), Config)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from error
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {_plain(error)}") from error


def override(
    config: Config, sources: Sequence[str], *, detector: Keys, camera: Keys, perception: Keys, outputs: Keys
) -> Config:
    """The config with the command line's values, checked as the file's are. None leaves a key as it is.

    Sources take the places of the file's cameras, so that a recording can be run with its camera's settings.
    With no output named anywhere, records go to standard output.
    """
    tables = msgspec.to_builtins(config)
    if len(sources) > len(config.cameras) == 1:
        tables["cameras"] = [tables["cameras"][0] | {"name": None} for _ in sources]
    elif sources and config.cameras and len(sources) != len(config.cameras):
        raise ConfigError(f"the config has {len(config.cameras)} cameras; name as many sources, or none")
    tables["cameras"] = list(tables["cameras"]) or [{"perception": {}} for _ in sources]
    for table, source in zip_longest(tables["cameras"], sources):
        table |= _given({**camera, "source": source})
        if perception.get("calibration"):
            table["perception"].pop("fov_deg", None)
        table["perception"] |= _given(perception)
    tables["detector"] |= _given(detector)
    tables["outputs"] = _given(tables["outputs"]) | _given(outputs) or {"jsonl": "-"}
    try:
        return msgspec.convert(tables, Config)
    except msgspec.ValidationError as error:
        raise ConfigError(f"a wrong option: {_plain(error)}") from error


def _given(keys: Keys) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value is not None}


def _plain(error: msgspec.ValidationError) -> str:
    return str(error).replace("`$.", "`")
