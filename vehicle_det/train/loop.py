"""The training loop."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from vehicle_det.core.errors import TrainingError
from vehicle_det.core.spec import ModelSpec
from vehicle_det.data.crops import Cropper
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.pictures import Pictures
from vehicle_det.model.checkpoint import Checkpoint, save_checkpoint
from vehicle_det.model.network import Network
from vehicle_det.train.batches import Batch, Batches
from vehicle_det.train.learner import Learner
from vehicle_det.train.recipe import Recipe
from vehicle_det.train.run_folder import RunFolder
from vehicle_det.train.team import Team

SAVE_EVERY_S = 60
MAX_BAD_STEPS = 20  # in a row; FP16's loss scale needs several to settle


@dataclass(frozen=True, slots=True)
class Resources:
    """Choices that change a run's speed and never its result."""

    workers: int = 0
    cache_gb: float = 8.0


@dataclass(slots=True)
class Spent:
    steps: int = 0
    seconds: float = 0.0


class Trainer:
    def __init__(self, recipe: Recipe, dataset: Dataset, folder: RunFolder, team: Team, resources: Resources) -> None:
        self._recipe, self._dataset, self._folder, self._team = recipe, dataset, folder, team
        self._workers = resources.workers
        # Each process draws from its own share of the pictures, so that none is cached twice.
        share = dataset.samples[team.rank :: team.size]
        self._pictures = Pictures(share, 2 * recipe.long_side, int(resources.cache_gb * 1e9 / team.size))
        torch.manual_seed(recipe.seed)
        self.learner = Learner(Network(recipe.architecture, len(dataset.classes)), recipe, team)
        self.spent = Spent()

    def resume(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state["learner"])
        self.spent = Spent(**state["spent"])

    @property
    def progress(self) -> float:
        schedule = self._recipe.schedule
        by_epochs = self._epochs / schedule.epochs if schedule.epochs else 0.0
        return max(by_epochs, self.spent.seconds / 60 / schedule.minutes if schedule.minutes else 0.0)

    @property
    def _epochs(self) -> float:
        return self.spent.steps * self._recipe.schedule.batch / len(self._dataset.samples)

    def run(self) -> None:
        recent: list[dict[str, float]] = []
        saved_s = self.spent.seconds
        layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(
            total=1.0, initial=self.progress, bar_format=layout, mininterval=1, disable=self._team.rank > 0
        ) as bar:
            for losses in self.steps():
                recent.append(losses)
                bar.set_postfix_str(f"epoch {self._epochs:.1f}, loss {sum(losses.values()):.2f}", refresh=False)
                bar.update(min(self.progress, 1.0) - bar.n)
                if self.spent.seconds - saved_s >= SAVE_EVERY_S:
                    self.save(recent)
                    recent, saved_s = [], self.spent.seconds
        self.save(recent)

    def steps(self) -> Iterator[dict[str, float]]:
        """Train until the budget is spent, yielding the losses of each good step."""
        bad_steps, last_s = 0, time.monotonic()
        for batch in self._batches():
            losses = self.learner.step(batch, self.spent.steps, self.progress)
            # All processes must agree on the time, or they would part ways at the schedule's turns.
            took_s = torch.tensor([time.monotonic() - last_s], device=self._team.device)
            last_s = time.monotonic()
            self._team.average([took_s])
            self.spent = Spent(self.spent.steps + 1, self.spent.seconds + took_s.item())
            bad_steps = 0 if losses else bad_steps + 1
            if bad_steps >= MAX_BAD_STEPS:
                raise TrainingError(f"the loss was not finite for {bad_steps} steps in a row; try a lower rate")
            if losses:
                yield losses

    def _batches(self) -> Iterator[Batch]:
        recipe, team = self._recipe, self._team
        for augment, until in (recipe.augment, recipe.schedule.finish), (recipe.finish or recipe.augment, 1.0):
            cropper = Cropper(self._pictures, recipe.long_side, augment)
            batches = Batches(cropper, max(recipe.schedule.batch // team.size, 2), recipe.seed, team.rank)
            stream = batches.stream(self.spent.steps, self._workers, team.device)
            while self.progress < until:
                yield next(stream)

    def save(self, recent: list[dict[str, float]]) -> None:
        if self._team.rank > 0:
            return
        recipe, network = self._recipe, self.learner.average
        self._folder.save_state(recipe, {"learner": self.learner.state_dict(), "spent": asdict(self.spent)})
        parameters = sum(each.numel() for each in network.parameters())
        spec = ModelSpec(
            name=recipe.name, classes=self._dataset.classes, long_side=recipe.long_side, parameters=parameters
        )
        save_checkpoint(Checkpoint(spec, network), self._folder.model)
        if recent:
            means = {name: fmean(row[name] for row in recent if name in row) for name in recent[0]}
            self._folder.log(asdict(self.spent) | {"epochs": self._epochs} | means)
