"""Backbone, neck and head as one network on raw pixels."""

from torch import Tensor, nn

from vehicle_det.model.architecture import Architecture
from vehicle_det.model.backbone import EfficientNetV2
from vehicle_det.model.head import HEADS, Predictions
from vehicle_det.model.neck import FpnPan

PIXEL_ZERO = 128
PIXEL_SCALE = 1 / 64


class Network(nn.Module):
    """Takes (B, H, W, 3) uint8 BGR, with H and W multiples of 32."""

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.architecture, act = architecture, architecture.activation
        self.backbone = EfficientNetV2(architecture.backbone, act)
        self.neck = FpnPan(self.backbone.channels, architecture.neck, act)
        self.head = HEADS[architecture.head.kind](architecture.neck.channels, classes, architecture.head, act)

    def forward(self, bgr: Tensor) -> Predictions:
        return self.detect(self.features(bgr))

    def features(self, bgr: Tensor) -> list[Tensor]:
        # The cast comes first because TensorRT cannot transpose uint8.
        x = (bgr.to(next(self.parameters()).dtype) - PIXEL_ZERO) * PIXEL_SCALE
        return self.backbone(x.permute(0, 3, 1, 2))

    def detect(self, features: list[Tensor]) -> Predictions:
        return self.head(self.neck(features))
