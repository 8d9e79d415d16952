"""Fitting a run to the machine."""

import ctypes
import os
import platform
from dataclasses import dataclass

import cv2
import torch
from torch import nn

from vehicle_det.core.errors import ConfigError

MAX_WORKERS = 16
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # glibc's malloc.h


@dataclass(frozen=True, slots=True)
class Resources:
    """Choices that change a run's speed, and not what it is taught."""

    device: str | None = None
    threads: int | None = None
    workers: int | None = None
    cache_gb: float = 8.0
    cuda_graphs: bool = True


def choose_device(name: str | None) -> torch.device:
    gpus = torch.cuda.device_count()
    known = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if name is not None and name not in known:
        raise ConfigError(f"there is no device {name!r} here; choose from: {', '.join(known)}")
    return torch.device(name or ("cuda" if gpus else "cpu"))


def default_workers(device: torch.device, processes: int) -> int:
    """On a CPU the network needs every core. A GPU needs the cores to make its batches."""
    return 0 if device.type == "cpu" else max(1, min((os.cpu_count() or 1) // processes - 1, MAX_WORKERS))


def tune_process(threads: int | None) -> None:
    if threads:
        torch.set_num_threads(threads)
    cv2.setNumThreads(0)  # crops are too small to share out, and OpenCV's pool does not survive a fork
    torch.backends.cudnn.benchmark = True
    if platform.libc_ver()[0] == "glibc":
        # By default every large tensor is mapped afresh and unmapped, and a CPU step goes on page faults.
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def release_memory() -> None:
    """Hand back what is free, which a tuned process otherwise keeps."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def unstride_depthwise(network: nn.Module) -> None:
    """For training on a CPU, where a strided depthwise gradient takes four times as long as computing every cell."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride == (2, 2):
            layer.stride = (1, 1)
            layer.register_forward_hook(lambda _, __, y: nn.functional.avg_pool2d(y, 1, 2))


def mixed_precision(device: torch.device) -> torch.dtype | None:
    """The fast type of this hardware. Emulated BF16 is slower than FP32, so a CPU without it gets none."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
