"""What a model says about itself. It travels as JSON inside checkpoints and ONNX files."""

from typing import Annotated, Literal

import msgspec

from vehicle_det.core.errors import ModelError

FORMAT_VERSION = 1
METADATA_KEY = "vehicle_det"
ROAD_CLASSES = ("car", "person", "rider")

Precision = Literal["fp32", "fp16", "int8"]


class ModelSpec(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    name: str
    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    long_side: int  # frames are scaled so that their longer side has this many pixels
    parameters: int
    min_score: float = 0.35
    precision: Precision = "fp32"
    fixed_hw: tuple[int, int] | None = None  # set when the graph takes one input shape only
    trained_on: str = ""  # the marks of its training pictures, joined


class _Versioned(msgspec.Struct):
    format_version: int


def encode_spec(spec: ModelSpec) -> str:
    return msgspec.json.encode(spec).decode()


def decode_spec(metadata: dict[str, str], origin: object) -> ModelSpec:
    """Read the spec from a file's metadata. `origin` names the file in errors."""
    if METADATA_KEY not in metadata:
        raise ModelError(f"{origin} is not a vehicle-det model: it has no '{METADATA_KEY}' metadata")
    try:
        version = msgspec.json.decode(metadata[METADATA_KEY], type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise ModelError(f"{origin} has format {version}, and this release reads up to {FORMAT_VERSION}; upgrade")
        return msgspec.json.decode(metadata[METADATA_KEY], type=ModelSpec)
    except msgspec.DecodeError as error:
        raise ModelError(f"{origin} has damaged metadata: {error}") from error
