"""What a result was measured on."""

import os
import platform
import re
from contextlib import suppress

import cv2
import msgspec
import numpy as np
import onnxruntime

from vehicle_det import __version__
from vehicle_det.bench import sysfs
from vehicle_det.bench.sysfs import UNKNOWN, Unknown
from vehicle_det.core.errors import VehicleDetError
from vehicle_det.infer import board
from vehicle_det.infer.tensorrt.cuda import load_provider
from vehicle_det.infer.tensorrt.library import load_library


class Machine(msgspec.Struct, frozen=True, kw_only=True):
    """Whatever the machine does not tell is "unknown"."""

    board: str
    jetpack: str
    l4t: str
    power_mode: str
    cpu: str
    cores: int | Unknown
    gpu: str
    clock_limits_mhz: dict[str, float | Unknown]  # `jetson_clocks` raises each minimum to its maximum
    versions: dict[str, str]

    def __str__(self) -> str:
        limits = self.clock_limits_mhz
        cpu, gpu = (_span(limits[f"{part}_min"], limits[f"{part}_max"]) for part in ("cpu", "gpu"))
        return (
            f"Board: {self.board}; JetPack {self.jetpack}; L4T {self.l4t}; power mode {self.power_mode}\n"
            f"CPU: {self.cpu}; {self.cores} cores; clock {cpu}\n"
            f"GPU: {self.gpu}; clock {gpu}\n"
            f"Versions: {', '.join(f'{name} {version}' for name, version in self.versions.items())}"
        )


def describe_machine() -> Machine:
    l4t = board.l4t_version() or ()
    cpu = re.search(r"^model name\s*:\s*(.+)", board.read("proc/cpuinfo"), re.MULTILINE)
    gpu, gpu_versions = _gpu()
    return Machine(
        board=board.board_name() or board.read("sys/class/dmi/id/product_name").strip() or UNKNOWN,
        jetpack=board.JETPACK_OF_L4T.get(l4t[:2], UNKNOWN),
        l4t=".".join(map(str, l4t)) or UNKNOWN,
        power_mode=board.power_modes()[0] or UNKNOWN,
        cpu=cpu[1] if cpu else platform.machine() or UNKNOWN,
        cores=os.cpu_count() or UNKNOWN,
        gpu=gpu,
        clock_limits_mhz={
            f"{part}_{end}": sysfs.highest(files(end), unit) or UNKNOWN
            for part, files, unit in (
                ("cpu", sysfs.cpu_clocks, sysfs.KHZ_PER_MHZ),
                ("gpu", sysfs.gpu_clocks, sysfs.HZ_PER_MHZ),
            )
            for end in ("min", "max")
        },
        versions={
            "vehicle-det": __version__,
            "system": f"{platform.system()} {platform.release()}",
            "python": platform.python_version(),
            "numpy": np.__version__,
            "opencv": cv2.__version__,
            "onnxruntime": onnxruntime.__version__,
            **gpu_versions,
        },
    )


def _gpu() -> tuple[str, dict[str, str]]:
    name: str = UNKNOWN
    versions: dict[str, str] = {"tensorrt": UNKNOWN, "cuda": UNKNOWN}
    if board.is_jetson() or board.has_desktop_gpu():
        with suppress(VehicleDetError):
            versions["tensorrt"] = load_library().version
        with suppress(VehicleDetError):
            gpu = load_provider("bindings").find_gpu()
            name, versions["cuda"] = gpu.name, gpu.cuda_version
    return name, versions


def _span(low: float | Unknown, high: float | Unknown) -> str:
    if low == UNKNOWN or high == UNKNOWN:
        return UNKNOWN
    return f"fixed at {high:.0f} MHz" if low == high else f"{low:.0f} to {high:.0f} MHz"
