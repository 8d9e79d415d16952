"""Fit the size model to a detector's boxes on KITTI's `train` split, and rewrite its constants in the package.

python bench/fit_range.py DATA/kitti
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from kitti_truth import Picture, detect_split, pair

from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.perception import size_constants
from vehicle_det.stream.perception.calibration import read_calibration
from vehicle_det.stream.perception.ground import LEARNT_PITCH, UNKNOWN_PITCH
from vehicle_det.stream.perception.kinds import kinds_of
from vehicle_det.stream.perception.ranging import WITNESS_SCORE, Ranger

UNITS, STEPS, BATCH, RATE, DECAY = 12, 3000, 1024, 0.02, 0.1
FAR_M, FAR_WEIGHT = 50, 0.2  # far boxes are a few pixels high, and matter least
# Users know less about their mounting than KITTI does. None is a camera of unknown height.
PITCH_SIGMAS = (0.0, 0.0, 0.0, 0.0, LEARNT_PITCH, 3 * LEARNT_PITCH, UNKNOWN_PITCH, None)


def examples(pictures: Iterable[Picture]) -> np.ndarray:
    """A row for each whole box that has a label: its features, the factor that makes its range right, its weight."""
    rng, kinds, rows, features = np.random.default_rng(0), kinds_of(ROAD_CLASSES, {}), [], []

    def record(given: np.ndarray) -> np.ndarray:
        features[:] = given.T
        return np.ones(given.shape[1])

    for picture in pictures:
        camera = read_calibration(picture.calibration).resized(picture.hw)
        found = picture.found[picture.found.scores >= WITNESS_SCORE]
        pairs = list(pair(found.xyxy, found.class_ids.tolist(), picture.labels))
        for sigma in (PITCH_SIGMAS[index] for index in rng.choice(len(PITCH_SIGMAS), 2, replace=False)):
            ranger = Ranger(replace(camera, height_m=None) if sigma is None else camera, kinds, record)
            ranger.ground.horizon, ranger.ground.variance = rng.normal(0, sigma or 0), (sigma or 0) ** 2
            seen = ranger(found)
            rows += [
                [*features[row], label.range_m / seen[row].gauge_m, 1 if label.range_m < FAR_M else FAR_WEIGHT]
                for row, label in pairs
                if label.truncation == 0 and seen[row] and seen[row].gauge == "height"
            ]
    return np.array(rows)


def fit(rows: np.ndarray) -> dict[str, np.ndarray]:
    """Minimises the mean relative error."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    low, high = np.percentile(rows[:, :-2], (0.2, 99.8), axis=0)
    features = rows[:, :-2].clip(low, high)
    mean, sigma = features.mean(axis=0), features.std(axis=0)
    inputs = torch.tensor((features - mean) / sigma).float()
    factors, weights = torch.tensor(rows[:, -2:]).float().split(1, dim=1)
    net = torch.nn.Sequential(torch.nn.Linear(len(mean), UNITS), torch.nn.Tanh(), torch.nn.Linear(UNITS, 1))
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=DECAY)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        batch = torch.randint(len(rows), (BATCH,))
        optimiser.zero_grad()
        ((net(inputs[batch]).exp() / factors[batch] - 1).abs() * weights[batch]).mean().backward()
        optimiser.step()
    print(f"{len(rows)} examples, mean error {(net(inputs).exp() / factors - 1).abs().mean().item():.2%}")
    hidden, bias, output, offset = (parameter.detach().double().numpy() for parameter in net.parameters())
    hidden /= sigma
    return dict(HIDDEN=hidden, BIAS=bias - hidden @ mean, OUTPUT=output[0], OFFSET=offset[0], LOW=low, HIGH=high)  # noqa: C408


def write(constants: dict[str, np.ndarray]) -> None:
    lines = ['"""Written by `bench/fit_range.py`, from KITTI\'s `train` split."""', "", "# fmt: off"]
    for name, values in constants.items():
        numbers = values.round(4).tolist()
        lines += (
            [f"{name} = [", *(f"    {row}," for row in numbers), "]"] if values.ndim == 2 else [f"{name} = {numbers}"]
        )
    Path(size_constants.__file__).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kitti", type=Path)
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    write(fit(examples(detect_split(arguments.kitti, "train", arguments.model))))
