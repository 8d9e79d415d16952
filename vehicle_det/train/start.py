"""The weights that a run starts from."""

import msgspec
import torch

from vehicle_det.core.errors import ConfigError
from vehicle_det.model.architecture import Architecture
from vehicle_det.model.checkpoint import Checkpoint
from vehicle_det.model.network import Network
from vehicle_det.train.recipe import Recipe


def inherit_design(recipe: Recipe, parent: Checkpoint) -> Recipe:
    """A recipe that starts from a model takes what it leaves out from that model."""
    if recipe.architecture not in (None, parent.network.architecture):
        raise ConfigError(f"recipe {recipe.name} describes another network than {recipe.start}")
    return with_design(recipe, parent.network.architecture, parent.spec.long_side)


def with_design(recipe: Recipe, architecture: Architecture | None, long_side: int | None) -> Recipe:
    """Fill in those that the recipe leaves out."""
    return msgspec.structs.replace(
        recipe, architecture=recipe.architecture or architecture, long_side=recipe.long_side or long_side
    )


def check_frozen(recipe: Recipe) -> None:
    assert recipe.architecture
    frozen = max(each.schedule.frozen_stages for each in recipe.passes())
    stages = len(recipe.architecture.backbone.stages)
    if frozen > stages:
        raise ConfigError(f"recipe {recipe.name} has frozen_stages = {frozen}, but its backbone has {stages} stages")
    if recipe.schedule.frozen_stages and not (recipe.start or recipe.donor):
        raise ConfigError(
            f"recipe {recipe.name} would freeze random weights; give `start` or `donor`, or set frozen_stages = 0"
        )


def inherit_weights(network: Network, classes: tuple[str, ...], parent: Checkpoint) -> None:
    """Copy everything. A class that the parent lacks, by name, keeps its fresh output."""
    fresh = {f"head.outputs.{name}": tensor for name, tensor in network.head.outputs.state_dict().items()}
    weights = parent.network.state_dict()
    known = [name.casefold() for name in parent.spec.classes]
    pairs = [(index, known.index(name.casefold())) for index, name in enumerate(classes) if name.casefold() in known]
    shared = network.head.shared_outputs
    ours, theirs = torch.tensor([(row, row) for row in range(shared)] + [(shared + a, shared + b) for a, b in pairs]).T
    for name, tensor in fresh.items():
        rows = tensor.unflatten(0, (network.head.boxes_per_cell, -1))
        rows[:, ours] = weights[name].unflatten(0, (network.head.boxes_per_cell, -1))[:, theirs]
    network.load_state_dict(weights | fresh)
