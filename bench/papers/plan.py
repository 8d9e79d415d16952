"""The comparisons: which recipes meet on which data, and how all of them are cut down to suit a CPU."""

from dataclasses import dataclass
from typing import Any

from vehicle_det.core.spec import Precision
from vehicle_det.eval.coco import COCO_BANDS
from vehicle_det.train.recipe import Recipe, extend, load_recipe

Changes = dict[str, Any]

# Muon learns far more than Adam or SGD in a few thousand steps.
SHORT_SCHEDULE = {
    "batch": 16,
    "optimiser": "muon",
    "rate": 3e-3,
    "momentum": 0.95,
    "weight_decay": 0.05,
    "warmup": 0.03,
    "ema_decay": 0.998,
}


@dataclass(frozen=True)
class Comparison:
    data: str  # the data set's folder
    trained_on: str
    scored_on: tuple[str, ...]
    epochs: float
    shared: Changes
    runs: dict[str, tuple[str, Changes]]  # by label: a recipe, and what this run changes in it
    timed_in: Precision = "fp32"
    bands: tuple[int, int] = COCO_BANDS

    def recipes(self, scale: float) -> dict[str, Recipe]:
        budget = {"schedule": {"epochs": round(self.epochs * scale, 6)}}
        return {label: extend(load_recipe(name), self.shared, own, budget) for label, (name, own) in self.runs.items()}


def _unchanged(*names: str) -> dict[str, tuple[str, Changes]]:
    return {name: (name, {}) for name in names}


_PLAIN_COLOUR = {"jitter": 0.5, "hue": 0, "grey": 0, "night": 0, "blur": 0, "noise": 0, "jpeg": 0}
_KITTI_CROPS = {"scale": [0.7, 1.4], "zoom": 0, "stretch": 0, "mask_ignored": False, "colour": _PLAIN_COLOUR}

COMPARISONS = {
    "liu": Comparison(
        data="kitti",
        trained_on="train_4000",
        scored_on=("val_frames", "val_drives"),
        epochs=12,
        shared={
            "schedule": SHORT_SCHEDULE | {"finish": 0.95},
            "augment": _KITTI_CROPS | {"shapes_hw": [[128, 256]], "mosaic": 0.5, "on_object": 0.8},
            # ODConv's pooled attention sees the field of view, so it has to meet whole frames.
            "finish": _KITTI_CROPS | {"shapes_hw": [[192, 640]], "mosaic": 0, "on_object": 0.5},
        },
        runs=_unchanged("yolov5s", "yolov5n", "yolov5s-mobilenetv3", "yolov5s-effv2")
        | {"yolov5s-effv2-od": ("yolov5s-effv2-od-paper", {})},
    ),
    "cao": Comparison(
        data="coco128",
        trained_on="all",
        scored_on=("all",),
        epochs=300,
        shared={
            "long_side": 224,
            "architecture": {"width": 0.5},
            "schedule": SHORT_SCHEDULE | {"snapshots": 10},
            "augment": {"shapes_hw": [[192, 192]], "scale": [0.75, 1.33], "mosaic": 0.5, "colour": _PLAIN_COLOUR},
            # YOLOv5's gains for 80 classes and this size. Objectness is a mean over cells, so it scales with the area.
            "anchor_loss": {"classes": 0.5, "objectness": (192 / 640) ** 2},
        },
        runs={
            "yolov5s": ("yolov5s", {}),
            "C2f alone": ("yolov5s", {"architecture": {"backbone": {"csp": "c2f"}}}),
            "DFL alone": ("yolov5s-c2f", {"architecture": {"backbone": {"csp": "c3"}}}),
            "yolov5s-c2f": ("yolov5s-c2f", {}),
        },
    ),
    "xing": Comparison(
        data="neu-det",
        trained_on="train",
        scored_on=("test",),
        epochs=40,
        shared={"long_side": 160, "architecture": {"width": 0.25}, "schedule": SHORT_SCHEDULE},
        runs=_unchanged("yolov3", "yolov3-giou", "csyolov3")
        | {"without the stitch": ("csyolov3", {"augment": {"stitch": "never"}})},
        bands=(64, 128),
    ),
    "ablation": Comparison(
        data="kitti",
        trained_on="train",
        scored_on=("val_frames", "val_drives"),
        epochs=8,
        shared={"schedule": {"batch": 16}},
        runs={
            "fast": ("fast", {}),
            "another seed": ("fast", {"seed": 1}),
            "gated stitch": ("fast", {"augment": {"stitch": "gated"}}),
            # The weight is near 2 for every KITTI box, so the gain is halved.
            "HIoU with its weight": ("fast", {"box": {"loss": "hiou", "weight": "cosine"}, "loss": {"ciou": 1.5}}),
            "shallow fusion": ("fast", {"architecture": {"backbone": {"shallow": True}}}),
            "C2f in the neck": ("fast", {"architecture": {"neck": {"block": "c2f"}}}),
            "DFL": ("fast", {"architecture": {"head": {"bins": 16}}}),
            "no ODConv": ("fast", {"architecture": {"head": {"odconv_kernels": 0}}}),
        },
        timed_in="int8",
    ),
}
