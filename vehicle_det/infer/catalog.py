"""The models inside the package."""

from pathlib import Path

from vehicle_det.core.errors import ModelError
from vehicle_det.core.spec import Precision

FOLDER = Path(__file__).parent / "models"
DEFAULT_MODEL = "fast"
CHECKPOINT_SUFFIX = ".safetensors"


def shipped_names() -> list[str]:
    """The default comes first."""
    names = (path.stem for path in FOLDER.glob(f"*{CHECKPOINT_SUFFIX}"))
    return sorted(names, key=lambda name: (name != DEFAULT_MODEL, name))


def onnx_path(model: str | Path, precision: Precision) -> Path:
    """The file of a shipped name in this precision, or else the user's own file."""
    return _find(model, f".{precision}.onnx")


def has_int8(model: str | Path) -> bool:
    """Whether this is a shipped name with an INT8 file. Every shipped name has an FP16 file."""
    return model in shipped_names() and onnx_path(model, "int8").is_file()


def checkpoint_path(model: str | Path) -> Path:
    """The checkpoint of a shipped name or of a run's folder, or else the user's own file."""
    if model not in shipped_names() and Path(model).is_dir():
        model = Path(model) / f"model{CHECKPOINT_SUFFIX}"
    return _find(model, CHECKPOINT_SUFFIX)


def is_checkpoint(model: str | Path) -> bool:
    return model not in shipped_names() and (Path(model).is_dir() or Path(model).suffix == CHECKPOINT_SUFFIX)


def _find(model: str | Path, suffix: str) -> Path:
    if model in shipped_names():
        return FOLDER / f"{model}{suffix}"
    if not Path(model).is_file():
        raise ModelError(f"model {model} is neither a file nor one of: {', '.join(shipped_names())}")
    return Path(model)
