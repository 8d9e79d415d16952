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
        else:
            y = self._convolve_each(x, self._mix(attention))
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

    def _mix(self, attention: Attention) -> Tensor:
        """(batch, out, in, k, k): each picture's own weights."""
        weight = self.weight.reshape(1, self.kernels, -1, *self.weight.shape[1:])
        if attention.kernel is not None:
            weight = weight * attention.kernel.reshape(-1, self.kernels, 1, 1, 1, 1)
        weight = weight.sum(1)
        if attention.spatial is not None:
            weight = weight * attention.spatial.reshape(-1, 1, 1, self.kernel, self.kernel)
        return weight

    def _convolve_each(self, x: Tensor, weight: Tensor) -> Tensor:
        """The batch is folded into groups. Sizes are plain integers because ONNX needs the kernel's shape."""
        batch = int(x.shape[0])
        weight = weight.reshape(batch * self.filter_logits.out_channels, *map(int, self.weight.shape[1:]))
        if batch == 1:
            return functional.conv2d(x, weight, stride=self.stride, padding=self.kernel // 2)
        y = functional.conv2d(x.flatten(0, 1)[None], weight, stride=self.stride, padding=self.kernel // 2, groups=batch)
        return y[0].unflatten(0, (batch, -1))


class StaticODConv(nn.Module):
    """The same function with constant weights, for inference: the attentions scale activations instead.

    Each tap of the kernel becomes a shifted copy of the input, and each kernel its own set of outputs.
    """

    def __init__(self, source: ODConv) -> None:
        super().__init__()
        self.source = source
        self.weight = nn.Parameter(source.weight.detach().permute(0, 2, 3, 1).flatten(1)[..., None, None])

    def forward(self, x: Tensor) -> Tensor:
        source, attention = self.source, self.source.attend(x)
        y = functional.conv2d(self._taps(x * attention.channel, attention.spatial), self.weight)
        if attention.kernel is not None:
            outputs = y.split(source.filter_logits.out_channels, 1)
            y = reduce(torch.add, map(torch.mul, outputs, attention.kernel.split(1, 1)))
        return source.before_filter(y) * attention.filter

    def _taps(self, x: Tensor, spatial: Tensor | None) -> Tensor:
        size, stride = self.source.kernel, self.source.stride
        if spatial is None:
            return x[..., ::stride, ::stride]
        padded = functional.pad(x, [size // 2] * 4)
        spans = [slice(offset, offset + 1 - size or None, stride) for offset in range(size)]
        shifted = (padded[..., rows, columns] for rows in spans for columns in spans)
        return torch.cat(list(map(torch.mul, shifted, spatial.split(1, 1))), 1)


def make_static(network: nn.Module) -> None:
    """Replace each ODConv that computes its weights."""
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, ODConv) and (child.kernel > 1 or child.kernels > 1):
                setattr(parent, name, StaticODConv(child))


def set_temperature(network: nn.Module, annealed: float) -> None:
    """Lower the temperature linearly from 30 to 1 as `annealed` goes from 0 to 1."""
    for module in network.modules():
        if isinstance(module, ODConv):
            module.temperature.fill_(START_TEMPERATURE - (START_TEMPERATURE - 1) * min(annealed, 1.0))
