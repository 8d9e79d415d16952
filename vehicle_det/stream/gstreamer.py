"""From a short source name to a pipeline for `cv2.CAP_GSTREAMER`, with a Jetson's decoder and scaler in it."""

import re
import struct
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import count
from pathlib import Path

import cv2

from vehicle_det.core.errors import SourceError
from vehicle_det.infer.board import is_jetson

CAMERA_HW = (720, 1280)  # when no size is asked for; larger frames cost time and are scaled down anyway
CSI_FPS = 30.0
NEWEST_SINK = "appsink drop=true max-buffers=1 sync=false"
EVERY_SINK = "appsink max-buffers=4 sync=false"
VIDIOC_ENUM_FMT = 0xC0405602
FORMAT_QUERY = struct.Struct("II36x4s16x")  # v4l2_fmtdesc: index, buffer type, ..., pixel format, ...
VIDEO_CAPTURE = 1


@dataclass(frozen=True, slots=True)
class Elements:
    """The parts of a pipeline that differ by platform. `decodebin` picks a hardware decoder by itself."""

    csi: str  # takes {index}
    csi_caps: str
    usb: str  # takes {device}
    jpeg: str
    scale: str  # from any decoded video to BGRx of any size, in the CPU's memory


JETSON = Elements(
    csi="nvarguscamerasrc sensor-id={index}",
    csi_caps="video/x-raw(memory:NVMM),format=NV12",
    usb="v4l2src io-mode=2 device={device}",
    jpeg="jpegparse ! nvv4l2decoder mjpeg=1",
    # nvvidconv wants NVMM on one side. The first passes NVMM through untouched, and uploads anything else.
    scale="nvvidconv ! video/x-raw(memory:NVMM) ! nvvidconv interpolation-method=1",
)


def pipeline(
    source: str, size_hw: tuple[int, int] | None = None, fps: float | None = None, elements: Elements | None = None
) -> str | None:
    """None when OpenCV's own backends should open the source, as they do for all but `gst:` off a Jetson.

    Frames arrive as BGR. `size_hw` and `fps` pick a camera's mode, and a stream or a file is scaled to `size_hw`.
    Live sources keep only their newest frame.
    The result holds the source's password, if it has one: never log it.
    """
    kind = source.partition(":")[0].lower() if ":" in source else ""
    if kind in ("gst", "csi") and not has_gstreamer():
        raise SourceError(
            f"a {kind}: source needs GStreamer, and OpenCV {cv2.__version__} here was built without it;"
            " uninstall pip's opencv packages and use the system's"
        )
    if kind == "gst":
        return _completed(source[4:].strip())
    if elements is None and not (is_jetson() and has_gstreamer()):
        if kind == "csi":
            raise SourceError(f"{source} is a Jetson's camera port, and this machine is not a Jetson")
        return None
    elements = elements or JETSON
    if camera := _camera(source, kind, size_hw, fps, elements):
        return f"{camera} ! {_to_bgr(elements, None)} ! {NEWEST_SINK}"
    to_bgr = _to_bgr(elements, size_hw)
    if kind in ("rtsp", "rtsps"):
        # TCP loses no packets, so it needs no buffer in which to wait for them.
        receive = f"rtspsrc location={_quoted(kind + source[len(kind) :])} protocols=tcp latency=0"
        return f"{receive} ! application/x-rtp,media=video ! decodebin ! {to_bgr} ! {NEWEST_SINK}"
    if "://" in source or not Path(source).is_file():
        return None
    upright = "videoflip video-direction=auto"
    return f"uridecodebin uri={_quoted(Path(source).resolve().as_uri())} ! {to_bgr} ! {upright} ! {EVERY_SINK}"


@cache
def has_gstreamer() -> bool:
    return re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()) is not None


def _to_bgr(elements: Elements, size_hw: tuple[int, int] | None) -> str:
    """nvvidconv has no three-byte format, and JetPack's OpenCV cannot be relied on to take four."""
    return f"{elements.scale} ! video/x-raw,format=BGRx{_size(size_hw)} ! videoconvert ! video/x-raw,format=BGR"


def _camera(
    source: str, kind: str, size_hw: tuple[int, int] | None, fps: float | None, elements: Elements
) -> str | None:
    if kind == "csi":
        mode = _size(size_hw or CAMERA_HW) + _rate(fps or CSI_FPS)
        return f"{elements.csi.format(index=_index(source))} ! {elements.csi_caps}{mode}"
    if kind == "usb" or re.fullmatch("[0-9]+", source):
        return _usb_camera(f"/dev/video{_index(source)}", size_hw, fps, elements)
    if source.startswith(("/dev/video", "/dev/v4l/")):
        return _usb_camera(source, size_hw, fps, elements)
    return None


def _usb_camera(device: str, size_hw: tuple[int, int] | None, fps: float | None, elements: Elements) -> str:
    """Motion JPEG unless the camera lacks it: over USB 2, raw 720p manages only 10 frames a second."""
    formats = _pixel_formats(device)
    media, decode = ("video/x-raw", "") if formats and b"MJPG" not in formats else ("image/jpeg", f" ! {elements.jpeg}")
    # The second choice is any size. It is not scaled, since that could stretch the picture.
    modes = f"{media}{_size(size_hw or CAMERA_HW)}{_rate(fps)};{media}{_rate(fps)}"
    return f"{elements.usb.format(device=_quoted(device))} ! {modes}{decode}"


def _pixel_formats(device: str) -> list[bytes]:
    """Empty for a camera that is not plugged in."""
    from fcntl import ioctl  # not on Windows

    formats = []
    try:
        with Path(device).open("rb", buffering=0) as camera:
            for index in count():
                answer = ioctl(camera, VIDIOC_ENUM_FMT, FORMAT_QUERY.pack(index, VIDEO_CAPTURE, b""))
                formats.append(FORMAT_QUERY.unpack(answer)[2])
    except OSError:  # also how the driver ends the list
        pass
    return formats


def _completed(raw: str) -> str:
    if not raw:
        raise SourceError("gst: must be followed by a pipeline, such as gst:videotestsrc")
    if re.search(r"!\s*appsink\b", raw):
        return raw
    return f"{raw} ! videoconvert ! video/x-raw,format=BGR ! {NEWEST_SINK}"


def _index(source: str) -> int:
    number = source.rpartition(":")[2].strip()
    if not re.fullmatch("[0-9]{1,3}", number):
        raise SourceError(f"a camera is named by its number, such as csi:0 or usb:0; not {source!r}")
    return int(number)


def _size(size_hw: tuple[int, int] | None) -> str:
    return f",width={size_hw[1]},height={size_hw[0]}" if size_hw else ""


def _rate(fps: float | None) -> str:
    rate = Fraction(fps or 0).limit_denominator(1001)
    return f",framerate={rate.numerator}/{rate.denominator}" if rate else ""


def _quoted(text: str) -> str:
    """One property value, whatever it holds."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
