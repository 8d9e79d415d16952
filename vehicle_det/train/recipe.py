"""A recipe: everything that decides what a training run produces."""

from pathlib import Path
from typing import Annotated

import msgspec

from vehicle_det.core.errors import ConfigError
from vehicle_det.core.letterbox import STRIDE
from vehicle_det.data.crops import Augment
from vehicle_det.model.architecture import Architecture, Part

RECIPES = Path(__file__).parent / "recipes"

Positive = Annotated[float, msgspec.Meta(gt=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Assigner(Part, frozen=True):
    top: Annotated[int, msgspec.Meta(ge=1)] = 10
    score_power: float = 0.5
    iou_power: float = 6.0
    min_side_px: float = 12.0  # thinner boxes are widened to this when cells are chosen


class Loss(Part, frozen=True):
    ciou: float = 3.0
    l1: float = 0.4


class Mimic(Part, frozen=True):
    """Start by imitating an ImageNet network's feature maps, which suits a backbone of any shape."""

    teacher: str  # a timm name
    weight: float = 4.0
    until: Share = 0.1


class Schedule(Part, frozen=True):
    """The run ends at whichever budget is spent first. Shares are of that budget."""

    epochs: Positive | None = None  # an epoch is one crop for each training picture
    minutes: Positive | None = None
    batch: Annotated[int, msgspec.Meta(ge=2)] = 32  # over all processes
    rate: Positive = 3e-3
    weight_decay: float = 0.05
    warmup: Share = 0.01
    anneal: Share = 0.05  # ODConv's temperature reaches 1 here; the paper's 10 epochs of 200
    finish: Share = 0.92  # `Recipe.finish` replaces `Recipe.augment` from here
    ema_decay: Share = 0.998

    def __post_init__(self) -> None:
        if self.epochs is None and self.minutes is None:
            raise ValueError("give a budget in epochs or in minutes")


class Recipe(Part, frozen=True, kw_only=True):
    format_version: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1
    name: str
    long_side: Annotated[int, msgspec.Meta(ge=2 * STRIDE, multiple_of=STRIDE)]
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    architecture: Architecture
    schedule: Schedule
    augment: Augment = Augment()
    finish: Augment | None = None
    assigner: Assigner = Assigner()
    loss: Loss = Loss()
    mimic: Mimic | None = None


def load_recipe(name_or_path: str) -> Recipe:
    shipped = {path.stem: path for path in RECIPES.glob("*.toml")}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise ConfigError(f"recipe {name_or_path} is neither a file nor one of: {', '.join(sorted(shipped))}")
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Recipe)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path}: {error}") from error
