"""Fit both size models to a detector's boxes on KITTI's `train` split, and replace them in the package.

python bench/fit_range.py DATA/kitti
"""

import argparse
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from kitti_truth import Picture, detect_split, pair
from torch import Tensor, nn

from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.perception import size_model
from vehicle_det.stream.perception.calibration import read_calibration
from vehicle_det.stream.perception.ground import LEARNT_PITCH, UNKNOWN_PITCH
from vehicle_det.stream.perception.kinds import kinds_of
from vehicle_det.stream.perception.ranging import Ranger

STEPS, BATCH, RATE, DECAY = 3000, 64, 0.006, 0.1  # longer training learns the cars by heart
MIN_SCORE = 0.2
FAR_M, FAR_WEIGHT = 50, 0.2  # far boxes are a few pixels high, and matter least
SHAKE = 0.035  # of a box's side. A detector is more exact on the pictures that it was trained on.
# Users know less about their mounting than KITTI does. None is a camera of unknown height.
PITCH_SIGMAS = (0.0, 0.0, 0.0, 0.0, 0.0, LEARNT_PITCH, 3 * LEARNT_PITCH, UNKNOWN_PITCH, None)
COPIES = 6
UNIT = 0.1  # of the networks' last layers
CUES = 6  # what the pixels tell the rest: the size, the errors of the box's top and foot, and three of their own choice


class SizeNet(nn.Module):
    """Nothing is extrapolated beyond the span of `features`."""

    def __init__(self, features: Tensor, with_pixels: bool) -> None:
        super().__init__()
        self.low, self.high = features.quantile(torch.tensor([0.002, 0.998]), dim=0)
        self.sigma, self.mean = torch.std_mean(features.clamp(self.low, self.high), dim=0)
        self.head = nn.Sequential(nn.Linear(len(self.mean) + CUES * with_pixels, 24), nn.Tanh(), nn.Linear(24, 1))
        if with_pixels:
            halvings = (
                layer
                for before, after, side in ((1, 16, 5), (16, 24, 3), (24, 32, 3))
                for layer in (nn.Conv2d(before, after, side, 2, side // 2), nn.BatchNorm2d(after), nn.ReLU())
            )
            flat = 32 * np.prod(size_model.CROP_HW) // 64
            rest = nn.Flatten(), nn.Dropout(0.1), nn.Linear(flat, 32), nn.ReLU(), nn.Linear(32, CUES)
            self.eye = nn.Sequential(nn.InstanceNorm2d(1, eps=25.0), *halvings, *rest)

    def factors(self, features: Tensor, *cues: Tensor) -> Tensor:
        scaled = (features.clamp(self.low, self.high) - self.mean) / self.sigma
        return (UNIT * self.head(torch.cat([scaled, *cues], dim=1))[:, 0]).exp()

    def forward(self, features: Tensor, *crops: Tensor) -> Tensor:
        return self.factors(features, *(self.eye(crop.float()) for crop in crops))


def examples(pictures: Iterable[Picture]) -> tuple[Tensor, Tensor, Tensor]:
    """For each whole box that has a label: features; a crop; and the factor that makes its range right, the errors of
    its top and foot, and its weight."""
    rng, kinds, rows = np.random.default_rng(0), kinds_of(ROAD_CLASSES, {}), []
    for picture in pictures:
        camera = read_calibration(picture.calibration).resized(picture.bgr.shape[:2])
        found = picture.found[picture.found.scores >= MIN_SCORE]
        pairs = [(i, it) for i, it in pair(found.xyxy, found.class_ids.tolist(), picture.labels) if not it.truncation]
        sides = np.tile(found.xyxy[:, 2:] - found.xyxy[:, :2], 2)
        for sigma in rng.choice(PITCH_SIGMAS, COPIES if pairs else 0, replace=False):
            ranger = Ranger(replace(camera, height_m=None) if sigma is None else camera, kinds)
            ranger.ground.horizon, ranger.ground.variance = rng.normal(0, sigma or 0), (sigma or 0) ** 2
            shaken = replace(found, xyxy=found.xyxy + rng.normal(0, SHAKE, sides.shape) * sides)
            survey = ranger.survey(shaken)
            for row, label in pairs:
                if not survey.cut[row].any():
                    box = shaken.xyxy[row]
                    errors = (label.xyxy - box)[1::2] / sides[row, 1]
                    truth = label.range_m / survey.by_height_m[row], *errors, 1 if label.range_m < FAR_M else FAR_WEIGHT
                    rows.append((survey.features[row], size_model.crop(picture.bgr, box), np.float32(truth)))
    return tuple(torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True))


def fit(features: Tensor, crops: Tensor, truths: Tensor) -> tuple[SizeNet, SizeNet]:
    """Minimises the mean relative error, without the pixels and with them."""
    torch.manual_seed(0)
    nets = nn.ModuleList(SizeNet(features, with_pixels) for with_pixels in (False, True))
    plain, looking = nets.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(nets.parameters(), weight_decay=DECAY, fused=True)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * min(1 - step / STEPS, (step + 1) / 50)
        batch = torch.randint(len(features), (BATCH,))
        given, (factor, top, foot, weight) = features[batch], truths[batch].T
        cues = looking.eye(vary(crops[batch]))
        misses = torch.stack([plain(given), looking.factors(given, cues), (UNIT * cues[:, 0]).exp()]) / factor - 1
        edge_misses = UNIT * cues[:, 1:3].T - torch.stack([top, foot])
        optimiser.zero_grad()
        (torch.cat([misses, edge_misses]).abs() * weight).mean().backward()
        optimiser.step()
    return tuple(nets.eval())


def vary(crops: Tensor) -> Tensor:
    """Mirrored, lit otherwise, at times inverted, and partly hidden: the pictures show few different cars."""
    mirror, invert, light, down, across = torch.rand(5, len(crops), 1, 1, 1)
    grey = 255 * (torch.where(mirror < 0.5, crops, crops.flip(3)) / 255) ** (light - 0.5).exp()
    grey = torch.where(invert < 0.15, -grey, grey) + 3 * torch.randn(crops.shape)
    rows, columns = (torch.linspace(0, 1, side) for side in size_model.CROP_HW)
    hidden = ((rows[:, None] - down).abs() < 0.2) & ((columns - across).abs() < 0.2)
    return torch.where(hidden, grey.mean((2, 3), keepdim=True), grey)


def save(net: SizeNet, path: Path, **inputs: Tensor) -> None:
    free = {name: {0: "boxes"} for name in inputs}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer is deprecated
        torch.onnx.export(
            net, tuple(inputs.values()), path, input_names=list(free), dynamic_axes=free, opset_version=17, dynamo=False
        )
    print(f"Wrote {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kitti", type=Path)
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    features, crops, truths = examples(detect_split(arguments.kitti, "train", arguments.model))
    plain, looking = fit(features, crops, truths)
    save(plain, size_model.PLAIN, features=features[:2])
    save(looking, size_model.LOOKING, features=features[:2], crops=crops[:2])
