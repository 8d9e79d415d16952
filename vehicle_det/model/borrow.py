"""Lets a shipped checkpoint keep its large weights in the ONNX file beside it, so that they are stored once.

Export folds batch norm into each convolution, which only scales its filters. The checkpoint keeps those scales.
"""

from pathlib import Path

import msgspec
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

MIN_BORROWED = 1024  # values in a tensor
TOLERANCE = 2e-3  # FP16's rounding


class Loans(msgspec.Struct, frozen=True):
    graph: str  # a file's name in the checkpoint's folder
    constants: dict[str, str]  # the graph's name for each weight that it lends


def borrow(tensors: dict[str, Tensor], graph: Path) -> tuple[dict[str, Tensor], Loans]:
    """Replace each weight that the graph also holds by the scales that recover it."""
    constants, kept, names = _constants(graph), dict(tensors), {}
    for name, weight in tensors.items():
        if weight.ndim != 4 or weight.numel() < MIN_BORROWED:
            continue
        for key, constant in constants.items():
            if constant.numel() == weight.numel() and len(constant) == len(weight):
                filters = _shaped(constant, weight.shape)
                scales = (filters * weight).sum((1, 2, 3), keepdim=True) / filters.square().sum((1, 2, 3), keepdim=True)
                if (filters * scales.nan_to_num_() - weight).norm() <= TOLERANCE * weight.norm():
                    kept[name], names[name] = scales, key
    return kept, Loans(graph.name, names)


def restore(kept: dict[str, Tensor], loans: Loans, folder: Path, like: dict[str, Tensor]) -> dict[str, Tensor]:
    constants = _constants(folder / loans.graph)
    return kept | {
        name: kept[name] * _shaped(constants[key], like[name].shape) for name, key in loans.constants.items()
    }


def _constants(graph: Path) -> dict[str, Tensor]:
    four_axes = (each for each in onnx.load(graph).graph.initializer if len(each.dims) == 4)
    return {each.name: torch.tensor(numpy_helper.to_array(each)).float() for each in four_axes}


def _shaped(constant: Tensor, shape: torch.Size) -> Tensor:
    """ODConv's static form lays the taps of a kernel out along the channels."""
    return constant if constant.shape == shape else constant.view(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2)
