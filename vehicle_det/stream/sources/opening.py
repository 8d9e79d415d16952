"""From what the user typed to a source."""

import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from vehicle_det.core.errors import SourceError
from vehicle_det.stream.config import CameraConfig, Config
from vehicle_det.stream.gstreamer import pipeline
from vehicle_det.stream.inputs import protect_inputs
from vehicle_det.stream.secrets import printable, without_secrets
from vehicle_det.stream.sources.capture import capture
from vehicle_det.stream.sources.frames import USUAL_FPS, Live, Recording
from vehicle_det.stream.sources.network import receive
from vehicle_det.stream.sources.pictures import is_picture, open_folder, open_pictures
from vehicle_det.stream.sources.video_file import open_video

DEVICE = re.compile(r"(?i)(usb:|csi:)?[0-9]{1,3}|/dev/(video|v4l/).+|gst:.*", re.DOTALL)
URL = re.compile(r"(?i)(rtsps?|https?|rtmps?|rtp|srt|tcp|udp)://.+", re.DOTALL)
MIN_SILENCE_S = 1.0


def open_sources(config: Config) -> tuple[Config, list[Recording | Live]]:
    """A source for each camera of the config that is returned. There, a row of single pictures is one camera."""
    cameras: list[CameraConfig] = []
    opened: list[Recording | Live | list[Path]] = []
    for camera in config.cameras:
        source = _open(camera)
        alike = bool(cameras) and replace(camera, source="") == replace(cameras[-1], source="")
        if alike and isinstance(source, list) and isinstance(opened[-1], list):
            opened[-1] += source
        else:
            cameras.append(camera)
            opened.append(source)
    sources = [
        open_pictures(source, camera.fps) if isinstance(source, list) else source
        for camera, source in zip(cameras, opened, strict=True)
    ]
    merged = replace(config, cameras=tuple(cameras))
    protect_inputs(config, merged.camera_names())
    return merged, sources


def _open(camera: CameraConfig) -> Recording | Live | list[Path]:
    """A file is checked now. A live source is not touched: it may be absent at the start."""
    source = camera.source
    if URL.fullmatch(source) or (DEVICE.fullmatch(source) and (source.startswith("/dev/") or not _exists(source))):
        return _live(camera)
    if not _exists(source):
        if "://" in source:
            raise SourceError(f"{without_secrets(source)} is not a kind of address that can be read, such as rtsp://")
        raise SourceError(f"{without_secrets(source)} does not exist" if source else "a source's name is empty")
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            return open_folder(path, camera.fps)
        if not path.is_file():
            raise SourceError(f"{printable(path)} is not a file, a folder or a camera")
        if not path.stat().st_size:
            raise SourceError(f"{printable(path)} is empty")
        return [path] if is_picture(path) else open_video(path, camera.fps, camera.size_hw)
    except OSError as error:
        raise SourceError(f"cannot read {printable(path)}: {error.strerror}") from error


def _live(camera: CameraConfig) -> Live:
    source, name, size_hw = camera.source, without_secrets(camera.source), camera.size_hw
    if pipeline(source, size_hw, camera.fps) is None and URL.fullmatch(source):
        connect = partial(receive, source, name, max(MIN_SILENCE_S, 2 * camera.max_age_s))
    else:
        connect = partial(capture, source, name, size_hw, camera.fps)
    return Live(name, connect, camera.fps or USUAL_FPS)


def _exists(source: str) -> bool:
    try:
        return bool(source) and Path(source).expanduser().exists()
    except (OSError, RuntimeError):  # too long for a name, or a ~ that names nobody
        return False
