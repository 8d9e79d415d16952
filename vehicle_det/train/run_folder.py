"""A run's folder: its weights, its log, and all that resuming needs."""

import pickle
from pathlib import Path
from typing import Any

import msgspec
import torch

from vehicle_det.core.errors import OutputError, TrainingError
from vehicle_det.core.files import atomic_path
from vehicle_det.train.recipe import Recipe

STATE_VERSION = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model.safetensors"
        self._state = path / "resume.pt"

    def require_unused(self) -> None:
        if self.path.exists() and (self.path.is_file() or any(self.path.iterdir())):
            raise OutputError(f"{self.path} is not empty; pass --resume to go on with it, or choose another --out")

    def save_state(self, recipe: Recipe, state: dict[str, Any]) -> None:
        with atomic_path(self._state) as scratch:
            torch.save({"format_version": STATE_VERSION, "recipe": msgspec.to_builtins(recipe), **state}, scratch)

    def load_state(self) -> tuple[Recipe, dict[str, Any]]:
        if not self._state.is_file():
            raise TrainingError(f"there is nothing to resume: {self._state} does not exist")
        try:
            state = torch.load(self._state, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
            raise TrainingError(f"{self._state} is damaged or is not a vehicle-det run") from error
        if state.get("format_version") != STATE_VERSION:
            raise TrainingError(f"{self._state} has format {state.get('format_version')}, not {STATE_VERSION}")
        return msgspec.convert(state["recipe"], Recipe), state

    def log(self, row: dict[str, float]) -> None:
        with (self.path / "metrics.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(row) + b"\n")
