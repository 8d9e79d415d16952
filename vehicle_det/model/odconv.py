"""Omni-dimensional dynamic convolution (Li, Zhou and Yao, arXiv 2209.07947)."""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

START_TEMPERATURE = 30.0


class Attention(NamedTuple):
    """(batch, choices, 1, 1) each."""

    channel: Tensor
    filter: Tensor
    spatial: Tensor | None
    kernel: Tensor | None


class ODConv(nn.Module):
    """y = (sum_i kernel_i * filter * channel * spatial * W_i) conv x, with the four attentions computed from x.

    An attention over a single choice is left out: spatial for 1x1 kernels, and kernel for one kernel.
    `before_filter` runs between the convolution and the filter attention. Batch norm and ReLU placed there fuse
    into the convolution's kernel at export, which they cannot do from behind a computed gate.
    """

    temperature: Tensor
    static = False

    def __init__(
        self,
        in_chs: int,
        out_chs: int,
        kernel: int = 1,
        stride: int = 1,
        kernels: int = 1,
        before_filter: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.before_filter = before_filter or nn.Identity()
        self.stride, self.kernel, self.kernels = stride, kernel, kernels
        self.weight = nn.Parameter(torch.empty(kernels * out_chs, in_chs, kernel, kernel))
        nn.init.kaiming_uniform_(self.weight, a=5**0.5)
        hidden = max(in_chs // 16, 16)
        self.trunk = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(in_chs, hidden, 1, bias=False), nn.BatchNorm2d(hidden), nn.ReLU()
        )
        self.channel_logits = nn.Conv2d(hidden, in_chs, 1)
        self.filter_logits = nn.Conv2d(hidden, out_chs, 1)
        self.spatial_logits = nn.Conv2d(hidden, kernel * kernel, 1) if kernel > 1 else None
        self.kernel_logits = nn.Conv2d(hidden, kernels, 1) if kernels > 1 else None
        # A buffer, so that checkpoints and the EMA copy carry it.
        self.register_buffer("temperature", torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        attention = self.attend(x)
        x = x * attention.channel
        if attention.spatial is None and attention.kernel is None:
            y = functional.conv2d(x, self.weight, stride=self.stride)
        elif self.static or int(x.shape[0]) > 1:
            y = self._scale_activations(x, attention)
        else:
            y = self._scale_weights(x, attention)
        return self.before_filter(y) * attention.filter

    def attend(self, x: Tensor) -> Attention:
        context = self.trunk(x)

        def logits(head: nn.Conv2d) -> Tensor:
            # Scaling the weights, not the result, lets an exporter fold the temperature away.
            assert head.bias is not None
            return functional.conv2d(context, head.weight / self.temperature, head.bias / self.temperature)

        return Attention(
            channel=logits(self.channel_logits).sigmoid(),
            filter=logits(self.filter_logits).sigmoid(),
            spatial=logits(self.spatial_logits).sigmoid() if self.spatial_logits else None,
            kernel=logits(self.kernel_logits).softmax(1) if self.kernel_logits else None,
        )

    def _scale_weights(self, x: Tensor, attention: Attention) -> Tensor:
        """The paper's form, for one picture. Sizes are plain integers because ONNX needs the kernel's shape."""
        weight = self.weight.reshape(self.kernels, -1, *map(int, self.weight.shape[1:]))
        if attention.kernel is not None:
            weight = weight * attention.kernel.reshape(-1, 1, 1, 1, 1)
        weight = weight.sum(0)
        if attention.spatial is not None:
            weight = weight * attention.spatial.reshape(self.kernel, self.kernel)
        weight = weight.reshape(self.filter_logits.out_channels, *map(int, self.weight.shape[1:]))
        return functional.conv2d(x, weight, stride=self.stride, padding=self.kernel // 2)

    def _scale_activations(self, x: Tensor, attention: Attention) -> Tensor:
        """The same function with constant weights, which a whole batch can share.

        Each tap of the kernel becomes a shifted copy of the input, and each kernel its own set of outputs.
        """
        weight = self.weight.permute(0, 2, 3, 1).reshape(int(self.weight.shape[0]), -1, 1, 1)
        y = functional.conv2d(self._taps(x, attention.spatial), weight)
        if attention.kernel is None:
            return y
        outputs = y.split(self.filter_logits.out_channels, 1)
        return reduce(torch.add, map(torch.mul, outputs, attention.kernel.split(1, 1)))

    def _taps(self, x: Tensor, spatial: Tensor | None) -> Tensor:
        size, stride = self.kernel, self.stride
        if spatial is None:
            return x[..., ::stride, ::stride]
        padded = functional.pad(x, [size // 2] * 4)
        spans = [slice(offset, offset + 1 - size or None, stride) for offset in range(size)]
        shifted = (padded[..., rows, columns] for rows in spans for columns in spans)
        return torch.cat(list(map(torch.mul, shifted, spatial.split(1, 1))), 1)


def make_static(network: nn.Module) -> None:
    """Stop every ODConv from computing its weights."""
    for module in network.modules():
        if isinstance(module, ODConv):
            module.static = True


def set_temperature(network: nn.Module, annealed: float) -> None:
    """Lower the temperature linearly from 30 to 1 as `annealed` goes from 0 to 1."""
    for module in network.modules():
        if isinstance(module, ODConv):
            module.temperature.fill_(START_TEMPERATURE - (START_TEMPERATURE - 1) * min(annealed, 1.0))
