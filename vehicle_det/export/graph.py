"""A network as an ONNX graph."""

import io
import warnings
from typing import cast

import onnx
import onnxslim
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from vehicle_det.infer.backend import FREE_AXES, INPUT_NAME, OUTPUT_NAME
from vehicle_det.model.blocks import Normed, regroup
from vehicle_det.model.network import Network

OPSET = 17  # the newest that every JetPack's parser takes
TOP_ROWS = 1024  # about a hundred objects' worth
TRACED_HW = (224, 736)  # any shape with more than TOP_ROWS cells


class Deployed(nn.Module):
    """(1, H, W, 3) uint8 to (1, K, 4 + classes) FP32. With `top_rows`, only the best-scoring cells come out."""

    def __init__(self, network: Network, top_rows: int | None = None) -> None:
        super().__init__()
        self.network, self.top_rows = network, top_rows

    def forward(self, bgr: Tensor) -> Tensor:
        predictions = self.network(bgr)
        scores = predictions.scores()
        candidates = torch.cat([predictions.xyxy, scores], 2)
        if self.top_rows is None:
            return candidates
        return candidates.index_select(1, scores.amax(2).flatten().topk(self.top_rows).indices)


class GatherUpsample(nn.Module):
    """Nearest-neighbour doubling as copies of whole pixels. ONNX Runtime's integer Resize goes byte by byte."""

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1)
        for axis in 2, 1:
            x = x.index_select(axis, torch.arange(2 * x.shape[axis]).div(2, rounding_mode="trunc"))
        return x.permute(0, 3, 1, 2)


class GroupedStem(nn.Module):
    """The `conv` stem, with four pixels of a row as twelve channels and two cells as one.

    ONNX Runtime's fast integer kernels need channels in fours, and on interleaved pixels neither regrouping moves data.
    """

    def __init__(self, stem: Normed) -> None:
        super().__init__()
        folded = fuse_conv_bn_eval(cast(nn.Conv2d, stem.conv), stem.norm)
        assert folded.bias is not None
        # Of the eight pixels in two groups, the first cell sees the fourth to sixth, and the second the last three.
        wide = torch.cat([nn.functional.pad(folded.weight, sides) for sides in ((3, 2), (5, 0))])
        self.weight = nn.Parameter(wide.unflatten(3, (2, 4)).permute(0, 4, 1, 2, 3).flatten(1, 2))
        self.bias, self.act, self.channels = nn.Parameter(folded.bias.repeat(2)), stem.act, folded.out_channels

    def forward(self, x: Tensor) -> Tensor:
        grouped = nn.functional.pad(regroup(x, 12), (1, 0, 1, 0))
        return regroup(self.act(nn.functional.conv2d(grouped, self.weight, self.bias, (2, 1))), self.channels)


class OutputProduct(nn.Module):
    """A 1x1 output layer as a matrix product. It stays in FP32, where a convolution would reorder its map twice."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight.flatten(1)), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.permute(0, 2, 3, 1), self.weight, self.bias).permute(0, 3, 1, 2)


def suit_integers(network: Network) -> None:
    """Swap in layers that compute the same, and run faster once quantised."""
    network.neck.up = GatherUpsample()
    network.head.outputs = nn.ModuleList(OutputProduct(cast(nn.Conv2d, layer)) for layer in network.head.outputs)
    if network.architecture.backbone.stem == "conv":
        network.backbone.stem = GroupedStem(cast(Normed, network.backbone.stem))


def trace(network: Network, fixed_hw: tuple[int, int] | None, top_rows: int | None) -> onnx.ModelProto:
    deployed = Deployed(network, top_rows).eval()
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer is deprecated, but its successor writes opset 18 when asked for 17 and may omit kernel_shape.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            deployed,
            (torch.zeros(1, *(fixed_hw or TRACED_HW), 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_axes=None if fixed_hw else {INPUT_NAME: dict(enumerate(FREE_AXES, 1)), OUTPUT_NAME: {1: "rows"}},
            opset_version=OPSET,
            dynamo=False,
        )
    graph: onnx.ModelProto = onnxslim.slim(onnx.load_from_string(file.getvalue()))
    del graph.graph.value_info[:]  # every runtime infers these shapes, and they can take a megabyte
    return graph
