"""The daemon's one TOML file. docs/daemon.md describes each key."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from vehicle_det.core.errors import ConfigError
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


class DetectorConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    model: str = DEFAULT_MODEL
    min_score: Annotated[float, Meta(ge=0, le=1)] | None = None
    threads: Annotated[int, Meta(ge=1, le=256)] | None = None  # shared among the cameras
    backend: Backend = "auto"
    cuda: CudaProvider = "bindings"


class CameraConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    source: Annotated[str, Meta(min_length=1)]
    name: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,31}\Z")] | None = None  # fit for topics and files
    fps: Annotated[float, Meta(ge=0.01, le=1000)] | None = None
    size: tuple[Side, Side] | None = None  # width and height to ask of a camera
    max_age_s: Annotated[float, Meta(ge=0.01, le=60)] = 0.4
    check_lens: bool = True
    check_frozen: bool = True
    perception: PerceptionConfig = field(default_factory=PerceptionConfig)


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
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise ConfigError(f"{path} is larger than {MAX_CONFIG_BYTES >> 20} MiB, the limit for a config file")
        return msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), Config)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from error
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {str(error).replace('$.', '')}") from error
