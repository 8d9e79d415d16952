"""A recipe: everything that decides what a training run produces."""

from functools import reduce
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from vehicle_det.core.errors import ConfigError
from vehicle_det.core.files import read_text
from vehicle_det.data.colour import Share
from vehicle_det.data.crops import Augment, Side
from vehicle_det.model.architecture import Architecture, Part

RECIPES = Path(__file__).parent / "recipes"
DEFAULT_RECIPE = "finetune"
MAX_BYTES = 1 << 20
BUDGETS = {"epochs", "minutes"}
OF_THE_MODEL = {"format_version", "name", "start", "donor", "architecture", "long_side", "anchors", "then"}

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
AnchorDistance = Literal["ratio", "iou", "hiou"]


class Assigner(Part, frozen=True):
    top: Annotated[int, msgspec.Meta(ge=1)] = 10
    score_power: Amount = 0.5
    iou_power: Amount = 6.0
    min_side_px: Amount = 12.0  # thinner boxes are widened to this when cells are chosen


class Box(Part, frozen=True):
    """The box term of any head's loss. Its gain is `ciou` in `Loss` or `AnchorLoss`, whichever loss is chosen."""

    loss: Literal["ciou", "giou", "hiou", "squared"] = "ciou"
    weight: Literal["none", "linear", "cosine"] = "none"  # from 2 for a tiny box to 1 for one that fills the crop


class Loss(Part, frozen=True):
    ciou: Amount = 3.0
    l1: Amount = 0.4
    dfl: Amount = 0.6  # takes the place of `l1` where the head has bins


class AnchorLoss(Part, frozen=True):
    """Replaces `Assigner` and `Loss` for an anchor head. The defaults are YOLOv5's, for three classes at 640 pixels."""

    ciou: Amount = 0.05
    objectness: Amount = 1.0
    classes: Amount = 0.01875
    max_ratio: Positive = 4.0  # between the sides of a box and of an anchor that answers for it


class Mimic(Part, frozen=True):
    """Also imitate another network's feature maps, which suits a network of any shape."""

    teacher: str  # a timm name, or a detector: a shipped name, a run's folder or a checkpoint
    weight: Amount = 4.0
    until: Share = 0.1


class Schedule(Part, frozen=True):
    """The run ends at whichever budget is spent first. Shares are of that budget."""

    epochs: Positive | None = None  # an epoch is one crop for each training picture
    minutes: Positive | None = None
    batch: Annotated[int, msgspec.Meta(ge=2, le=4096)] = 32  # over all processes
    echo: bool = False  # every second batch is the one before, mirrored, which halves the work of making crops
    optimiser: Literal["muon", "adam", "sgd"] = "muon"
    rate: Positive = 3e-3
    decay: Literal["linear", "cosine"] = "linear"  # of the rate
    momentum: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.95
    weight_decay: Share = 0.05
    warmup: Share = 0.01
    anneal: Share = 0.05  # ODConv's temperature reaches 1 here; the paper's 10 epochs of 200
    finish: Share = 0.92  # `Recipe.finish` replaces `Recipe.augment` from here
    ema_decay: Share = 0.998
    blend: Share = 0.0  # of the pass before, in this one's result (Wortsman et al., "WiSE-FT", CVPR 2022)
    snapshots: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0  # copies of the model to keep, evenly spaced
    backbone_rate: Share = 1.0  # of `rate`; less keeps more of what the backbone began with
    drop_path: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.0  # chance of skipping an MBConv block, until `finish`
    frozen_stages: Annotated[int, msgspec.Meta(ge=0)] = 0  # with the stem; they learn nothing and cost a third

    def __post_init__(self) -> None:
        if self.epochs is None and self.minutes is None:
            raise ValueError("give a budget in epochs or in minutes")


class Recipe(Part, frozen=True, kw_only=True):
    format_version: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1
    name: str
    start: str | None = None  # a model to take the weights from, and the next two fields where they are left out
    donor: str | None = None  # a timm EfficientNetV2 to fit a new backbone to; `--from` or a later `start` replaces it
    architecture: Architecture | None = None
    long_side: Side | None = None
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    schedule: Schedule
    augment: Augment = Augment()
    finish: Augment | None = None
    assigner: Assigner = Assigner()
    anchors: AnchorDistance = "ratio"  # what k-means measures when it fits them
    box: Box = Box()
    loss: Loss = Loss()
    anchor_loss: AnchorLoss = AnchorLoss()
    mimic: Mimic | None = None
    then: tuple[dict[str, Any], ...] = ()  # later passes; each changes the one before, and starts from its weights

    def __post_init__(self) -> None:
        if not self.start and not (self.architecture and self.long_side):
            raise ValueError("give `start`, or else both `architecture` and `long_side`")
        if self.schedule.echo and not all(each.flip for each in (self.augment, self.finish) if each):
            raise ValueError("`echo` mirrors batches, which `flip = 0` forbids")
        if fixed := sorted(OF_THE_MODEL & set().union(*self.then)):
            raise ValueError(f"`then` goes on with the same model, so it cannot set `{fixed[0]}`")

    def passes(self) -> list["Recipe"]:
        """A later pass has ODConv's annealing, a teacher or a blend only if it asks."""
        afresh = {"then": (), "mimic": None, "schedule": {"anneal": 0, "blend": 0}}
        return list(accumulate(self.then, lambda before, changes: extend(before, afresh, changes), initial=self))


class Overrides(Part, frozen=True):
    """What a command line may change. None leaves the recipe's value."""

    start: str | None = None
    long_side: int | None = None
    seed: int | None = None
    batch: int | None = None
    epochs: float | None = None
    minutes: float | None = None


def override(recipe: Recipe, overrides: Overrides) -> Recipe:
    """A later pass obeys too, where it has a value of its own."""
    changes: dict[str, Any] = {"schedule": {}}
    for name, value in msgspec.structs.asdict(overrides).items():
        if value is not None:
            (changes if name in Recipe.__struct_fields__ else changes["schedule"])[name] = value
    changed = extend(recipe, changes)
    return msgspec.structs.replace(changed, then=tuple(_update_present(each, changes) for each in changed.then))


def extend(recipe: Recipe, *changes: dict[str, Any]) -> Recipe:
    """Tables are merged key by key, and all else is replaced. A budget replaces the whole budget, of all passes."""
    try:
        return msgspec.convert(reduce(_change, changes, msgspec.to_builtins(recipe)), Recipe)
    except msgspec.ValidationError as error:
        raise ConfigError(str(error)) from error


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in RECIPES.glob("*.toml")}


def load_recipe(name_or_path: str) -> Recipe:
    return _load(name_or_path, Path(), ())


def _load(name_or_path: str, folder: Path, heirs: tuple[Path, ...]) -> Recipe:
    shipped = shipped_recipes()
    path = shipped.get(name_or_path, folder / name_or_path)
    if not path.is_file():
        raise ConfigError(f"recipe {name_or_path} is neither a file nor one of: {', '.join(sorted(shipped))}")
    if path.resolve() in heirs:
        raise ConfigError(f"recipe {name_or_path} extends itself")
    text = read_text(path, MAX_BYTES, ConfigError)
    try:
        fields = msgspec.toml.decode(text)
        if (parent := fields.pop("extends", None)) is None:
            recipe = msgspec.convert(fields, Recipe)
        else:
            # Under its parent's name, a changed model would pass for that one.
            recipe = extend(_load(str(parent), path.parent, (*heirs, path.resolve())), {"name": path.stem}, fields)
        recipe.passes()  # so that a mistake in `then` is not found hours later
    except (msgspec.DecodeError, ConfigError) as error:
        raise ConfigError(f"{path}: {error}") from error
    if recipe.schedule.blend:
        raise ConfigError(f"{path}: `blend` mixes in the pass before, so it belongs under `[[then]]`")
    if fields.get("donor") and recipe.start:
        raise ConfigError(f"{path}: `donor` fills a new network, but `start` takes the weights of {recipe.start}")
    return recipe


def _change(fields: dict[str, Any], changes: dict[str, Any]) -> Any:
    rebudgeted = isinstance(schedule := changes.get("schedule"), dict) and schedule.keys() & BUDGETS
    return _merge(fields | {"then": ()} if rebudgeted else fields, changes)


def _update_present(old: Any, new: Any) -> Any:
    if not isinstance(old, dict):
        return new
    return {name: _update_present(value, new[name]) if name in new else value for name, value in old.items()}


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    if new.keys() & BUDGETS:
        old = {name: value for name, value in old.items() if name not in BUDGETS}
    return old | {name: _merge(old.get(name), value) for name, value in new.items()}
