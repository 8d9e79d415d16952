"""The training loop."""

import time
from collections.abc import Iterator
from operator import add
from statistics import fmean
from typing import Any, NamedTuple

import msgspec
import torch
from tqdm import tqdm

from vehicle_det.core.errors import TrainingError
from vehicle_det.core.spec import ModelSpec
from vehicle_det.data.crops import Augment, Cropper
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.pictures import Pictures
from vehicle_det.model.checkpoint import Checkpoint, save_checkpoint
from vehicle_det.model.head import AnchorHead
from vehicle_det.model.network import Network
from vehicle_det.train.anchors import fit_anchors
from vehicle_det.train.batches import Batch, Batches
from vehicle_det.train.learner import Learner
from vehicle_det.train.machine import Resources, default_workers, release_memory
from vehicle_det.train.recipe import Recipe
from vehicle_det.train.run_folder import RunFolder
from vehicle_det.train.team import Team
from vehicle_det.train.transplant import transplant

SAVE_EVERY_S = 30
SAVE_EVERY_SHARE = 0.05  # so that a short run has a curve too
MAX_BAD_STEPS = 20  # in a row; FP16's loss scale needs several to settle
BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"


class Spent(NamedTuple):
    """By the passes that are over."""

    passes: int = 0
    steps: int = 0
    seconds: float = 0.0
    epochs: float = 0.0
    snapshots: int = 0


class Trainer:
    def __init__(
        self, recipe: Recipe, first: Checkpoint, dataset: Dataset, team: Team, resources: Resources, fresh: bool = True
    ) -> None:
        """Unless `fresh`, the weights are about to be replaced, and nothing is fitted to the data."""
        self._recipe, self._passes = recipe, recipe.passes()
        self._spec, self._team, self._epoch_crops = first.spec, team, len(dataset.samples)
        self._workers = default_workers(team.device, team.size) if resources.workers is None else resources.workers
        self._graphs = resources.cuda_graphs
        # Each process draws from its own share of the pictures, so that none is cached twice.
        share = dataset.samples[team.rank :: team.size] or dataset.samples
        self._pictures = Pictures(share, 2 * first.spec.long_side, resources.cache_gb * 1e9 / team.size)
        if fresh and not recipe.start and team.leads:
            self._fit_to_data(first.network)
        self._learner = Learner(first.network, recipe, team, self._graphs)
        self._steps, self._seconds = 0, 0.0  # of this pass
        self._earlier = Spent()

    @property
    def epochs(self) -> float:
        return self._steps * self._recipe.schedule.batch / self._epoch_crops

    @property
    def progress(self) -> float:
        schedule = self._recipe.schedule
        by_epochs = self.epochs / schedule.epochs if schedule.epochs else 0.0
        return max(by_epochs, self._seconds / 60 / schedule.minutes if schedule.minutes else 0.0)

    def run(self, folder: RunFolder) -> None:
        self._run_pass(folder)
        while self._earlier.passes + 1 < len(self._passes):
            last = Spent(1, self._steps, self._seconds, self.epochs, self._recipe.schedule.snapshots)
            self._begin_pass(Spent._make(map(add, self._earlier, last)))
            self._run_pass(folder)

    def _begin_pass(self, earlier: Spent) -> None:
        network = self._learner.result().requires_grad_(True)
        self._recipe, self._earlier, self._steps, self._seconds = self._passes[earlier.passes], earlier, 0, 0.0
        torch.manual_seed(self._recipe.seed)  # a resumed run must draw the same adapters
        self._learner = Learner(network, self._recipe, self._team, self._graphs)

    def _run_pass(self, folder: RunFolder) -> None:
        recent: list[dict[str, float]] = []
        saved_s, saved_progress = self._seconds, min(self.progress, 1.0)
        with tqdm(
            total=1.0, initial=saved_progress, bar_format=BAR, mininterval=1, disable=not self._team.leads
        ) as bar:
            for losses in self.steps():
                recent.append(losses)
                self._keep_snapshot(folder)
                bar.set_postfix_str(f"epoch {self.epochs:.1f}, loss {sum(losses.values()):.2f}", refresh=False)
                bar.update(min(self.progress, 1.0) - bar.n)
                if self._seconds - saved_s >= SAVE_EVERY_S or self.progress - saved_progress >= SAVE_EVERY_SHARE:
                    self._save(folder, recent)
                    recent, saved_s, saved_progress = [], self._seconds, self.progress
        self._save(folder, recent)

    def steps(self) -> Iterator[dict[str, float]]:
        """Train until the budget is spent, yielding the losses of each good step."""
        bad_steps, last_s = 0, time.monotonic()
        for batch in self._batches():
            losses = self._learner.step(batch, self._steps, self.progress)
            took_s, last_s = (now_s := time.monotonic()) - last_s, now_s
            if self._recipe.schedule.minutes:  # or the processes would part ways at the schedule's turns
                took_s = self._team.mean(took_s)
            self._steps, self._seconds = self._steps + 1, self._seconds + took_s
            bad_steps = 0 if losses else bad_steps + 1
            if bad_steps >= MAX_BAD_STEPS:
                raise TrainingError(f"the loss was not finite for {bad_steps} steps in a row; try a lower rate")
            if losses:
                yield losses

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if (earlier := Spent(*state.get("earlier", ()))).passes:
            self._begin_pass(earlier)
        self._learner.load_state_dict(state["learner"])
        self._spec = msgspec.convert(state["spec"], ModelSpec)
        self._steps, self._seconds = state["steps"], state["seconds"]

    def _fit_to_data(self, network: Network) -> None:
        if isinstance(network.head, AnchorHead):
            network.head.anchors.copy_(fit_anchors(self._pictures, self._spec.long_side, self._recipe.anchors))
        if self._recipe.donor:
            transplant(network.backbone, self._recipe.donor, self._cropper(self._recipe.augment))
            release_memory()

    def _cropper(self, augment: Augment) -> Cropper:
        return Cropper(self._pictures, self._spec.classes, self._spec.long_side, augment)

    def _batches(self) -> Iterator[Batch]:
        recipe, team = self._recipe, self._team
        for augment, until in (recipe.augment, recipe.schedule.finish), (recipe.finish or recipe.augment, 1.0):
            batches = Batches(
                self._cropper(augment), max(recipe.schedule.batch // team.size, 2), recipe.seed, team.rank
            )
            stream = batches.stream(self._earlier.steps, self._steps, self._workers, team.device, recipe.schedule.echo)
            while self.progress < until:
                yield next(stream)

    def _keep_snapshot(self, folder: RunFolder) -> None:
        number = int(min(self.progress, 1.0) * self._recipe.schedule.snapshots)
        if number and self._team.leads and not (path := folder.snapshot(self._earlier.snapshots + number)).exists():
            save_checkpoint(Checkpoint(self._spec, self._learner.result()), path)

    def _save(self, folder: RunFolder, recent: list[dict[str, float]]) -> None:
        if not self._team.leads:
            return
        earlier = self._earlier
        spent = {"steps": self._steps, "seconds": self._seconds, "earlier": list(earlier)}
        folder.save_state(spent | {"learner": self._learner.state_dict(), "spec": msgspec.to_builtins(self._spec)})
        save_checkpoint(Checkpoint(self._spec, self._learner.result()), folder.model)
        if recent:
            means = {name: fmean(row[name] for row in recent if name in row) for name in recent[0]}
            clocks = {"seconds": earlier.seconds + self._seconds, "epochs": earlier.epochs + self.epochs}
            folder.log(earlier.steps + self._steps, clocks | means)
