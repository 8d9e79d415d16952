"""Repeat the papers' comparisons, and rewrite docs/papers.md from them: python -m bench.papers --data DATA [NAME...]

DATA holds kitti/, coco128/ and neu-det/. After a kill, the same command goes on where it stopped.
"""

import argparse
import fcntl
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import msgspec

from bench.pages import ROOT
from bench.papers.page import write_page
from bench.papers.plan import COMPARISONS, Comparison
from bench.papers.regression import regress_boxes
from bench.papers.results import RECIPE_FILE, RESULT_FILE, TIMED_FILE, read_results, write_json
from vehicle_det import Detector
from vehicle_det.bench.machine import describe_machine
from vehicle_det.bench.timing import time_calls
from vehicle_det.core.images import read_image
from vehicle_det.data.formats import load_dataset
from vehicle_det.train.machine import choose_device, mixed_precision
from vehicle_det.train.recipe import Recipe

REGRESSION = "regression"
TIMED_FRAMES, TIMED_ROUNDS, TIMED_S, TIMED_MIN_SCORE = 16, 9, 0.1, 0.35


def main(names: list[str], data: Path | None, scale: float, jobs: int, work: Path, out: Path, overwrite: bool) -> int:
    stored = out / "bench/results/papers.json"
    trained = {name: COMPARISONS[name].recipes(scale) for name in names if name != REGRESSION}
    for name, recipes in trained.items():
        if not data or not (data / COMPARISONS[name].data).is_dir():
            sys.exit(f"{name} needs --data, with a folder {COMPARISONS[name].data} in it")
        before = read_results(stored).get(name)
        if before and before["budget"]["epochs"] > _budget(recipes)["epochs"] and not overwrite:
            sys.exit(f"{stored} holds {name} from a larger budget; leave {name} out, or pass --overwrite")
    folders = {name: _prepare(work.resolve(), name, recipes) for name, recipes in trained.items()}
    runs = [(name, data.resolve(), folder) for name in folders for folder in folders[name].values()]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda each: _run(*each), runs))

    results, unfinished = read_results(stored), []
    for name in names:
        if name == REGRESSION:
            results[name] = regress_boxes()
        elif all((folder / RESULT_FILE).exists() for folder in folders[name].values()):
            results[name] = _collect(COMPARISONS[name], data, trained[name], folders[name])
        else:
            unfinished.append(name)
    write_json(stored, results)
    write_page(out / "docs/papers.md", results)
    if unfinished:
        print(f"not finished, so not stored: {', '.join(unfinished)}", file=sys.stderr)
    return len(unfinished)


def _prepare(work: Path, name: str, recipes: dict[str, Recipe]) -> dict[str, Path]:
    """A folder is named after its recipe, so that a run of another budget or design is never taken for this one."""
    folders = {}
    for label, recipe in recipes.items():
        digest = hashlib.sha256(msgspec.json.encode(recipe)).hexdigest()[:8]
        folders[label] = work / name / f"{label.replace(' ', '-')}-{digest}"
        write_json(folders[label] / RECIPE_FILE, recipe)
    return folders


def _run(name: str, data: Path, folder: Path) -> None:
    with (folder / "log.txt").open("a") as log:
        # The run inherits the lock with its output, so one that outlived a killed script is waited for.
        fcntl.flock(log, fcntl.LOCK_EX)
        if not (folder / RESULT_FILE).exists():
            print(f"running {folder}", file=sys.stderr)
            command = sys.executable, "-m", "bench.papers.run", name, data / COMPARISONS[name].data, folder
            one_thread = os.environ | {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
            if subprocess.run(command, cwd=ROOT, env=one_thread, stdout=log, stderr=log).returncode:
                print(f"failed; see {log.name}", file=sys.stderr)


def _collect(comparison: Comparison, data: Path, recipes: dict[str, Recipe], folders: dict[str, Path]) -> Any:
    times_ms = _time(comparison, data, folders)
    runs = {label: read_results(path / RESULT_FILE) | {"ms": times_ms[label]} for label, path in folders.items()}
    hardware = {
        "cpu": describe_machine().cpu,
        "trained_in": "BF16" if mixed_precision(choose_device("cpu")) else "FP32",
    }
    return {"budget": _budget(recipes), "hardware": hardware, "timed_in": comparison.timed_in, "runs": runs}


def _budget(recipes: dict[str, Recipe]) -> dict[str, Any]:
    recipe = next(iter(recipes.values()))
    schedule = {name: getattr(recipe.schedule, name) for name in ("epochs", "batch", "optimiser")}
    return schedule | {"long_side": recipe.long_side, "width": recipe.architecture.width}


def _time(comparison: Comparison, data: Path, folders: dict[str, Path]) -> dict[str, float]:
    """The whole call, once all training has ended. The models take turns, so that any drift meets them alike."""
    samples = load_dataset(data / comparison.data, comparison.scored_on[0]).samples[:TIMED_FRAMES]
    frames = cycle([read_image(sample.image) for sample in samples])
    with ExitStack() as stack:
        calls = []
        for folder in folders.values():
            detector = Detector(folder / TIMED_FILE, threads=1, min_score=TIMED_MIN_SCORE, backend="onnxruntime")
            calls.append(lambda detect=stack.enter_context(detector): detect(next(frames)))  # noqa: B008
        rounds = [[time_calls(call, TIMED_S).p50 for call in calls] for _ in range(TIMED_ROUNDS)]
    return {label: round(median(times), 2) for label, *times in zip(folders, *rounds, strict=True)}


if __name__ == "__main__":
    known = [*COMPARISONS, REGRESSION]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of: {', '.join(known)}")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every budget")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time; one on KITTI takes about 8 GB")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/papers", help="for the runs' folders")
    parser.add_argument("--out", type=Path, default=ROOT, help="holds docs/papers.md and bench/results/")
    parser.add_argument("--overwrite", action="store_true", help="replace results that had a larger budget")
    arguments = parser.parse_args()
    if set(arguments.names) - set(known) or not arguments.scale > 0 or arguments.jobs < 1:
        parser.error(f"the names are {', '.join(known)}; --scale and --jobs must be above 0")
    sys.exit(main(**vars(arguments) | {"names": arguments.names or known}))
