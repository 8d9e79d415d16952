"""An ImageNet network from timm."""

from typing import Any

import timm
import torch
from torch import Tensor

from vehicle_det.core.errors import TrainingError


class Pretrained:
    def __init__(self, name: str, device: torch.device, **options: Any) -> None:
        try:
            network: Any = timm.create_model(name, pretrained=True, **options)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise TrainingError(f"cannot load the pretrained network {name}: {error}") from error
        self._mean, self._std = (
            255 * torch.tensor(network.pretrained_cfg[key], device=device) for key in ("mean", "std")
        )
        self.network = network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)

    def normalise(self, bgr: Tensor) -> Tensor:
        return ((bgr.flip(3) - self._mean) / self._std).permute(0, 3, 1, 2)
