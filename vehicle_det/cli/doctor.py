"""`vehicle-det doctor`. A broken package is one of its findings, so each check imports what it needs."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Literal

import typer

from vehicle_det.core.errors import VehicleDetError
from vehicle_det.infer import board

INSTALL_JETPACK = "run `sudo apt install nvidia-jetpack`"
NVIDIA_ELEMENTS = ("nvarguscamerasrc", "nvv4l2decoder", "nvvidconv")
COMMON_ELEMENTS = ("v4l2src", "rtspsrc", "uridecodebin", "jpegparse", "h264parse", "videoconvert", "videoflip")
INSPECT_TIMEOUT_S = 60  # the first call scans every plug-in


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    found: str
    level: Literal["ok", "note", "problem"] = "ok"
    remedy: str | None = None


def command() -> None:
    """Check this machine, and give a remedy for each problem. Ends with status 1 if there is one."""
    jetson, failed = board.is_jetson(), False
    for check in (_board, _opencv, _gpu, _elements, _power, _cameras) if jetson else (_board, _opencv, _gpu, _cameras):
        for finding in check():
            print(f"{finding.level:8}{finding.subject:12}{' '.join(finding.found.split())}")
            if finding.remedy:
                print(f"{'':20}{finding.remedy}")
            failed |= finding.level == "problem"
    raise typer.Exit(failed)


def _board() -> Iterator[Finding]:
    if not board.is_jetson():
        yield Finding("Board", "not a Jetson")
        return
    yield Finding("Board", board.board_name() or "a Jetson of unknown model")
    if (version := board.l4t_version()) is None:
        yield Finding("JetPack", "unknown", "note", "if this is a container, mount /etc/nv_tegra_release into it")
        return
    found = f"{board.JETPACK_OF_L4T.get(version[:2], 'unknown')} (L4T {'.'.join(map(str, version))})"
    if version < board.OLDEST_L4T:
        yield Finding("JetPack", found, "problem", "flash JetPack 6.1 or later")
    else:
        yield Finding("JetPack", found)


def _opencv() -> Iterator[Finding]:
    remedy = "run `pip uninstall numpy opencv-python opencv-python-headless`, so that JetPack's own are found"
    try:
        cv2, numpy = import_module("cv2"), import_module("numpy")
    except ImportError as error:
        absent = isinstance(error, ModuleNotFoundError)
        fix = (INSTALL_JETPACK if absent else remedy) if board.is_jetson() else "install vehicle-det again"
        yield Finding("OpenCV", f"does not load: {error}", "problem", fix)
        return
    from vehicle_det.stream.gstreamer import has_gstreamer

    yield Finding("OpenCV", f"{cv2.__version__}, with numpy {numpy.__version__}")
    if has_gstreamer():
        yield Finding("GStreamer", "built into OpenCV")
    elif board.is_jetson():
        yield Finding("GStreamer", f"not built into {cv2.__file__}", "problem", remedy)
    else:
        yield Finding("GStreamer", "not built into OpenCV; only gst: sources need it")


def _gpu() -> Iterator[Finding]:
    if not (board.is_jetson() or board.has_desktop_gpu()):
        yield Finding("CUDA", "no NVIDIA GPU, so models run on the CPU")
        return
    level: Literal["problem", "note"] = "problem" if board.is_jetson() else "note"
    for subject, probe in (("TensorRT", _tensorrt), ("CUDA", _cuda)):
        try:
            yield Finding(subject, probe())
        except VehicleDetError as error:
            found, _, remedy = str(error).rpartition("; ")
            yield Finding(subject, found, level, remedy)
        except ImportError:
            yield Finding(subject, "not checked", "note", "mend OpenCV and numpy first")


def _tensorrt() -> str:
    from vehicle_det.infer.tensorrt.library import load_library

    return load_library().version


def _cuda() -> str:
    from vehicle_det.infer.tensorrt.cuda import load_provider

    gpu = load_provider("bindings").find_gpu()
    return f"{gpu.cuda_version} on {gpu.name}, compute capability {'.'.join(map(str, gpu.capability))}"


def _elements() -> Iterator[Finding]:
    if not shutil.which("gst-inspect-1.0"):
        yield Finding("Elements", "not checked", "note", "run `sudo apt install gstreamer1.0-tools`")
        return
    for names, packages in (
        (NVIDIA_ELEMENTS, "nvidia-l4t-gstreamer"),
        (COMMON_ELEMENTS, "gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-bad"),
    ):
        if missing := [name for name in names if not _has_element(name)]:
            remedy = f"run `sudo apt install {packages}`, then delete ~/.cache/gstreamer-1.0"
            yield Finding("Elements", f"missing {', '.join(missing)}", "problem", remedy)
        else:
            yield Finding("Elements", ", ".join(names))


def _has_element(name: str) -> bool:
    try:
        subprocess.run(
            ["gst-inspect-1.0", "--exists", name], capture_output=True, timeout=INSPECT_TIMEOUT_S, check=True
        )
    except subprocess.SubprocessError:
        return False
    return True


def _power() -> Iterator[Finding]:
    mode, numbers = board.power_modes()
    fastest = next((name for name in ("MAXN_SUPER", "MAXN") if name in numbers), None)
    if mode is None:
        yield Finding("Power mode", "unknown", "note", "`sudo nvpmodel -q` shows it")
    elif fastest in (None, mode):
        yield Finding("Power mode", mode)
    else:
        remedy = f"if the supply and the cooling allow it, `sudo nvpmodel -m {numbers[fastest]}` chooses {fastest}"
        yield Finding("Power mode", mode, "note", remedy)


def _cameras() -> Iterator[Finding]:
    cameras, ports = board.cameras(), 0
    for device, name in cameras.items():
        source = f"usb:{device.name.removeprefix('video')}"
        if name.startswith("vi-output"):  # a Jetson's name for a sensor on its CSI ports
            source, ports = f"csi:{ports}", ports + 1
        if os.access(device, os.R_OK | os.W_OK):
            yield Finding("Camera", f"{source} is {name}")
        else:
            remedy = "run `sudo usermod -aG video $USER`, and log in again"
            yield Finding("Camera", f"{source} is {name}, and this user may not open it", "problem", remedy)
    if ports and not Path(board.ROOT, "tmp/argus_socket").exists():
        yield Finding("Camera", "the CSI service is down", "problem", "run `sudo systemctl restart nvargus-daemon`")
    if not cameras:
        overlay = (
            "; a CSI camera also needs `sudo /opt/nvidia/jetson-io/jetson-io.py` once" if board.is_jetson() else ""
        )
        yield Finding("Camera", "none found", "note", f"plug one in, unless you use files or RTSP{overlay}")
