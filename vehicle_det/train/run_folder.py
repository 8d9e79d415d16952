"""A run's folder: its weights, its records, and all that resuming needs."""

import pickle
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch.utils.tensorboard import SummaryWriter

from vehicle_det.core.errors import OutputError, TrainingError
from vehicle_det.core.files import atomic_path, check_output
from vehicle_det.train.recipe import Recipe

FORMAT_VERSION = 1


class Origin(msgspec.Struct, frozen=True, kw_only=True):
    """What a run was made from."""

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    data: str
    split: str | None
    rename: dict[str, str]
    fingerprint: str
    processes: int
    versions: dict[str, str]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model.safetensors"
        self._origin = path / "run.json"
        self._state = path / "resume.pt"
        self._board: SummaryWriter | None = None

    def snapshot(self, number: int) -> Path:
        return self.path / "snapshots" / f"{number}.safetensors"

    def require_unused(self) -> None:
        if self.path.exists() and (self.path.is_file() or any(self.path.iterdir())):
            raise OutputError(f"{self.path} is not empty; pass --resume to go on with it, or choose another --out")
        check_output(self._origin, overwrite=False)

    def begin(self, origin: Origin) -> None:
        self.require_unused()  # again, since another run may have begun while the pictures were read
        with atomic_path(self._origin) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(origin)))

    def origin(self) -> Origin | None:
        if not self._origin.is_file():
            return None
        try:
            origin = msgspec.json.decode(self._origin.read_bytes(), type=Origin)
        except msgspec.DecodeError as error:
            raise TrainingError(f"{self._origin}: {error}") from error
        if origin.format_version > FORMAT_VERSION:
            raise TrainingError(f"{self._origin} has format {origin.format_version}; upgrade vehicle-det")
        return origin

    def save_state(self, state: dict[str, Any]) -> None:
        with atomic_path(self._state) as scratch:
            torch.save(state, scratch)

    def load_state(self) -> dict[str, Any] | None:
        """None if the run was stopped before its first save."""
        if not self._state.is_file():
            return None
        try:
            return torch.load(self._state, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
            raise TrainingError(f"{self._state} is damaged, or holds more than tensors and numbers") from error

    def log(self, steps: int, values: dict[str, float]) -> None:
        with (self.path / "metrics.jsonl").open("ab") as file:
            file.write(msgspec.json.encode({"steps": steps} | values) + b"\n")
        self._board = self._board or SummaryWriter(self.path / "tensorboard")
        for name, value in values.items():
            self._board.add_scalar(name, value, steps)
        self._board.flush()

    def close(self) -> None:
        if self._board:
            self._board.close()
