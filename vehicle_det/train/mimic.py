"""ImageNet's knowledge for a backbone that no pretrained weights fit: regress a teacher's feature maps."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_det.core.errors import TrainingError

TEACHER_LEVELS = (2, 3, 4)  # timm's indices for strides 8, 16 and 32


class Teacher:
    def __init__(self, name: str, device: torch.device) -> None:
        try:
            network: Any = timm.create_model(name, pretrained=True, features_only=True, out_indices=TEACHER_LEVELS)
        except (OSError, RuntimeError) as error:
            raise TrainingError(f"cannot load the teacher {name}: {error}") from error
        self.channels: list[int] = network.feature_info.channels()
        self._mean, self._std = (
            255 * torch.tensor(network.pretrained_cfg[key], device=device) for key in ("mean", "std")
        )
        self._network = network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)

    def __call__(self, bgr: Tensor) -> list[Tensor]:
        """Feature maps with every channel standardised, so that all count alike."""
        maps = self._network(((bgr.flip(3) - self._mean) / self._std).permute(0, 3, 1, 2))
        return [functional.batch_norm(x.float(), None, None, training=True) for x in maps]


class Adapters(nn.ModuleList):
    def __init__(self, student_chs: Sequence[int], teacher_chs: Sequence[int]) -> None:
        super().__init__(nn.Conv2d(*widths, 1) for widths in zip(student_chs, teacher_chs, strict=True))

    def forward(self, student: Sequence[Tensor], teacher: Sequence[Tensor]) -> Tensor:
        errors = [functional.mse_loss(adapt(x).float(), y) for adapt, x, y in zip(self, student, teacher, strict=True)]
        return torch.stack(errors).mean()
