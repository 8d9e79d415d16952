"""ImageNet's knowledge for a backbone that no pretrained weights fit: regress a teacher's feature maps."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_det.train.pretrained import Pretrained

TEACHER_LEVELS = (2, 3, 4)  # timm's indices for strides 8, 16 and 32


class Teacher:
    def __init__(self, name: str, device: torch.device) -> None:
        self._teacher = Pretrained(name, device, features_only=True, out_indices=TEACHER_LEVELS)
        self.channels: list[int] = self._teacher.network.feature_info.channels()

    def __call__(self, bgr: Tensor) -> list[Tensor]:
        """Feature maps with every channel standardised, so that all count alike."""
        maps = self._teacher.network(self._teacher.normalise(bgr))
        return [functional.batch_norm(x.float(), None, None, training=True) for x in maps]


class Adapters(nn.ModuleList):
    def __init__(self, student_chs: Sequence[int], teacher_chs: Sequence[int]) -> None:
        super().__init__(nn.Conv2d(*widths, 1) for widths in zip(student_chs, teacher_chs, strict=True))

    def forward(self, student: Sequence[Tensor], teacher: Sequence[Tensor]) -> Tensor:
        errors = [functional.mse_loss(adapt(x).float(), y) for adapt, x, y in zip(self, student, teacher, strict=True)]
        return torch.stack(errors).mean()
