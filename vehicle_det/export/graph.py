"""A network as an ONNX graph."""

import io
import warnings

import onnx
import onnxslim
import torch
from torch import Tensor, nn

from vehicle_det.infer.backend import FREE_AXES, INPUT_NAME, OUTPUT_NAME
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
    return graph
