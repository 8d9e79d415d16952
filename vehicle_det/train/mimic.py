"""Another network's knowledge for a network of any shape: regress the teacher's feature maps."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from vehicle_det.infer.catalog import checkpoint_path, is_checkpoint, shipped_names
from vehicle_det.model.blocks import fold_norms
from vehicle_det.model.checkpoint import Checkpoint, load_checkpoint
from vehicle_det.train.pretrained import Pretrained

IMAGENET_LEVELS = (2, 3, 4)  # timm's indices for strides 8, 16 and 32


class ImageNetTeacher:
    """Teaches the backbone's three maps."""

    trained_on = ""

    def __init__(self, name: str, device: torch.device) -> None:
        self._teacher = Pretrained(name, device, features_only=True, out_indices=IMAGENET_LEVELS)
        self.channels: list[int] = self._teacher.network.feature_info.channels()

    def __call__(self, bgr: Tensor) -> list[Tensor]:
        return self._teacher.network(self._teacher.normalise(bgr))


class DetectorTeacher:
    """Teaches the neck's maps too (Cao et al., "PKD", NeurIPS 2022)."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        fold_norms(checkpoint.network)
        self._network = checkpoint.network.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.channels, self.trained_on = checkpoint.network.channels, checkpoint.spec.trained_on

    def __call__(self, bgr: Tensor) -> list[Tensor]:
        return self._network.maps(bgr)


def open_teacher(name: str, device: torch.device) -> ImageNetTeacher | DetectorTeacher:
    if name in shipped_names() or is_checkpoint(name):
        return DetectorTeacher(load_checkpoint(checkpoint_path(name)), device)
    return ImageNetTeacher(name, device)


class Adapters(nn.ModuleList):
    """One for each of the teacher's maps, which pair with the student's first ones."""

    def __init__(self, student_chs: Sequence[int], teacher_chs: Sequence[int]) -> None:
        super().__init__(nn.Conv2d(*widths, 1) for widths in zip(student_chs, teacher_chs, strict=False))
        for weight in self.parameters():  # random ones would shake a student that has already learnt
            nn.init.zeros_(weight)

    def forward(self, student: Sequence[Tensor], teacher: Sequence[Tensor]) -> Tensor:
        """Every channel of the teacher is standardised, so that all count alike."""
        targets = (functional.batch_norm(y.float(), None, None, training=True) for y in teacher)
        errors = [functional.mse_loss(adapt(x).float(), y) for adapt, x, y in zip(self, student, targets, strict=False)]
        return torch.stack(errors).mean()
