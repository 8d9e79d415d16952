"""A training run from end to end: what to train on and from, and what to leave behind."""

import logging
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from vehicle_det import __version__
from vehicle_det.core.errors import ConfigError, DataError, TrainingError
from vehicle_det.core.spec import ModelSpec
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.fingerprint import fingerprint, picture_marks, split_marks
from vehicle_det.data.formats import load_dataset, training_split
from vehicle_det.infer.catalog import checkpoint_path
from vehicle_det.model.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from vehicle_det.model.network import Network
from vehicle_det.train.loop import Trainer
from vehicle_det.train.machine import Resources, choose_device, tune_process
from vehicle_det.train.mimic import open_teacher
from vehicle_det.train.recipe import DEFAULT_RECIPE, Overrides, Recipe, load_recipe, override, shipped_recipes
from vehicle_det.train.run_folder import Origin, RunFolder
from vehicle_det.train.start import check_frozen, inherit_design, inherit_weights, with_design
from vehicle_det.train.team import Team, join_team
from vehicle_det.train.threshold import with_best_threshold

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Job:
    data: Path
    split: str | None
    rename: dict[str, str]
    recipe: str | Recipe | None
    overrides: Overrides
    out: Path
    resume: bool


def train(job: Job, resources: Resources) -> None:
    folder = RunFolder(job.out)
    tune_process(resources.threads)
    with join_team(choose_device(resources.device)) as team:
        origin, dataset = _reopen(job, folder) if job.resume else _plan(job, folder, team)
        state = folder.load_state() if job.resume else None
        first = _first_weights(origin.recipe, dataset, state)
        trainer = Trainer(origin.recipe, first, dataset, team, resources, fresh=not state)
        if state:
            trainer.load_state_dict(state)
        team.wait_for_all()  # so that no process finds the folder used by its own team
        if team.leads and not job.resume:
            folder.begin(origin)
        try:
            trainer.run(folder)
            if team.leads:
                checkpoint = with_best_threshold(load_checkpoint(folder.model), dataset, resources.threads)
                save_checkpoint(checkpoint, folder.model)
                log.info("wrote %s, with a minimum score of %s", folder.model, checkpoint.spec.min_score)
        except KeyboardInterrupt:
            if team.leads:
                log.warning("stopped; repeat the command with --resume to go on from the last save in %s", folder.path)
            raise
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                f"{team.device} ran out of memory; free it or add --no-cuda-graphs, and --resume, "
                "or start a new run with a lower --batch"
            ) from error
        finally:
            folder.close()


def _plan(job: Job, folder: RunFolder, team: Team) -> tuple[Origin, Dataset]:
    folder.require_unused()
    recipe = _asked(job.recipe or DEFAULT_RECIPE, job.overrides)
    if recipe.start:
        recipe = inherit_design(recipe, load_checkpoint(checkpoint_path(recipe.start)))
    check_frozen(recipe)
    split = job.split or training_split(job.data)
    dataset = load_dataset(job.data, split, job.rename)
    if not any(len(sample.labels.xyxy) for sample in dataset.samples):
        raise DataError(f"{job.data} has no labelled object to train on")
    versions = {"vehicle-det": __version__, "python": platform.python_version()}
    origin = Origin(
        recipe=recipe,
        data=str(job.data.resolve()),
        split=split,
        rename=job.rename,
        fingerprint=fingerprint(dataset),
        processes=team.size,
        versions=versions | {name: version(name) for name in ("torch", "timm", "numpy")},
    )
    return origin, dataset


def _reopen(job: Job, folder: RunFolder) -> tuple[Origin, Dataset]:
    """The first command may be typed again with --resume, but it may not say anything else."""
    if (origin := folder.origin()) is None:
        raise TrainingError(f"there is no run to resume in {folder.path}")
    # A shipped recipe may have changed with an upgrade, and its name still means the one that the run began with.
    same = job.recipe == origin.recipe.name and job.recipe in shipped_recipes()
    asked = _asked(job.recipe if job.recipe and not same else origin.recipe, job.overrides)
    if with_design(asked, origin.recipe.architecture, origin.recipe.long_side) != origin.recipe:
        raise ConfigError(
            "a resumed run keeps its recipe, and this command's differs; give only --data and --out with --resume, "
            f"or start a new run --from {folder.path}"
        )
    dataset = load_dataset(job.data, job.split or origin.split, job.rename or origin.rename)
    if fingerprint(dataset) != origin.fingerprint:
        raise DataError(f"{job.data} does not hold the pictures and labels that {folder.path} began with")
    return origin, dataset


def _asked(recipe: str | Recipe, overrides: Overrides) -> Recipe:
    return override(load_recipe(recipe) if isinstance(recipe, str) else recipe, overrides)


def _first_weights(recipe: Recipe, dataset: Dataset, state: dict[str, Any] | None) -> Checkpoint:
    assert recipe.architecture and recipe.long_side
    marks = picture_marks(dataset)
    for each in recipe.passes():
        if each.mimic and not state:  # a later pass's too, so that one which does not load is not found hours later
            marks += split_marks(open_teacher(each.mimic.teacher, torch.device("cpu")).trained_on)
    torch.manual_seed(recipe.seed)
    network = Network(recipe.architecture, len(dataset.classes))
    if recipe.start and not state:
        parent = load_checkpoint(checkpoint_path(recipe.start))
        inherit_weights(network, dataset.classes, parent)
        marks += split_marks(parent.spec.trained_on)
    spec = ModelSpec(
        name=recipe.name,
        classes=dataset.classes,
        long_side=recipe.long_side,
        parameters=sum(each.numel() for each in network.parameters()),
        trained_on="".join(sorted(set(marks))),
    )
    return Checkpoint(spec, network)
