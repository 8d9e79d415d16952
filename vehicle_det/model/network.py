"""Backbone, neck and head as one network on raw pixels."""

from torch import Tensor, nn

from vehicle_det.model.architecture import Architecture, at_width
from vehicle_det.model.backbone import STRIDES, StagedBackbone
from vehicle_det.model.head import HEADS, Predictions
from vehicle_det.model.neck import Fpn, FpnPan

PIXEL_ZERO = 128
PIXEL_SCALE = 1 / 64


def normalise(bgr: Tensor) -> Tensor:
    return ((bgr - PIXEL_ZERO) * PIXEL_SCALE).permute(0, 3, 1, 2)


class Network(nn.Module):
    """Takes (B, H, W, 3) uint8 BGR, with H and W multiples of 32."""

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.architecture, act = architecture, architecture.activation
        built = at_width(architecture)
        self.backbone = StagedBackbone(built.backbone, act)
        self.neck = (FpnPan if built.neck.bottom_up else Fpn)(self.backbone.channels, built.neck, act)
        self.head = HEADS[built.head.kind](built.neck.channels, classes, built.head, act)
        self.channels = [*self.backbone.channels, *built.neck.channels]  # of `maps`

    def forward(self, bgr: Tensor) -> Predictions:
        return self.detect(self.maps(bgr))

    def maps(self, bgr: Tensor) -> list[Tensor]:
        """The backbone's at each stride, and then the neck's."""
        # The cast comes first because TensorRT cannot transpose uint8.
        features = self.backbone(normalise(bgr.to(next(self.parameters()).dtype)))
        return [*features, *self.neck(features)]

    def detect(self, maps: list[Tensor]) -> Predictions:
        return self.head(maps[-len(STRIDES) :])
