"""The box-regression experiment of Xing et al.: Adam moves a 192x192 box onto a 64x64 target.

The paper gives neither its start nor its rate, so the box starts from every point of a grid round the target.
"""

from typing import Any

import torch

from vehicle_det.train.box_loss import box_loss
from vehicle_det.train.overlap import iou
from vehicle_det.train.recipe import Box

START_PX, TARGET_PX, PICTURE_PX, STRIDE = 192, 64, 512, 32
OFFSETS_PX = range(-150, 151, 20)  # between the centres, along each axis; beyond 128 the boxes are apart
STEPS, EVERY, RATE_PX = 1000, 20, 0.5
REACHED_IOU = 0.9
LOSSES = {"HIoU": Box("hiou"), "GIoU": Box("giou"), "squared error": Box("squared")}


def regress_boxes() -> dict[str, Any]:
    offsets = torch.cartesian_prod(*[torch.tensor(OFFSETS_PX, dtype=torch.float64)] * 2)
    apart = offsets.abs().amax(1) >= (START_PX + TARGET_PX) / 2
    groups: dict[str, Any] = {"overlapping": {}, "apart": {}}
    for name, box in LOSSES.items():
        overlaps = _descend(offsets, box)
        for group, chosen in ("overlapping", ~apart), ("apart", apart):
            groups[group][name] = _summarise(overlaps[:, chosen])
    return {"steps": STEPS, "every": EVERY, "rate_px": RATE_PX, "reached_iou": REACHED_IOU, "starts": groups}


def _descend(offsets: torch.Tensor, box: Box) -> torch.Tensor:
    """(steps + 1, starts) IoUs. Adam treats each number apart, so one optimiser moves all the boxes."""
    target = offsets.new_tensor([-1, -1, 1, 1]) * TARGET_PX / 2
    centres, sides = offsets.clone().requires_grad_(), torch.full_like(offsets, START_PX).requires_grad_()
    optimiser, overlaps = torch.optim.Adam([centres, sides], lr=RATE_PX), []
    for _ in range(STEPS + 1):
        found = torch.cat([centres - sides / 2, centres + sides / 2], 1)
        overlaps.append(iou(found.detach(), target))
        optimiser.zero_grad()
        box_loss(found, target, STRIDE, PICTURE_PX**2, box).sum().backward()
        optimiser.step()
    return torch.stack(overlaps)


def _summarise(overlaps: torch.Tensor) -> dict[str, Any]:
    there = overlaps >= REACHED_IOU
    steps = there.int().argmax(0)[there.any(0)]
    return {
        "count": overlaps.shape[1],
        "reached": len(steps),
        "median_steps": int(steps.median()) if len(steps) else None,
        "mean_iou": overlaps[::EVERY].mean(1).round(decimals=3).tolist(),
    }
