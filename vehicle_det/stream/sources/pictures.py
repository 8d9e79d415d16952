"""Picture files, alone or in a folder."""

import logging
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from vehicle_det.core.ahead import ahead
from vehicle_det.core.errors import SourceError
from vehicle_det.core.images import read_image
from vehicle_det.core.letterbox import Pixels
from vehicle_det.stream.secrets import printable
from vehicle_det.stream.sources.frames import MAX_PIXELS, Frame, Frames, Recording, check_size, too_large

log = logging.getLogger(__name__)

# A file so named is expected to be a picture, so it is reported, not passed over, if it is none.
PICTURE_SUFFIXES = {".avif", ".bmp", ".heic", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
MOVING_SUFFIXES = {".gif", ".mjpeg", ".mjpg"}  # they begin as a picture does, and go on
JPEG_START = b"\xff\xd8\xff"
READERS = 2


def is_picture(path: Path) -> bool:
    """By content. Raises `OSError` for a file that cannot be opened."""
    with path.open("rb") as file:
        # By descriptor, because OpenCV crashes on a name that is not UTF-8.
        name = str(path) if printable(path) == str(path) else f"/dev/fd/{file.fileno()}"
        return path.suffix.lower() not in MOVING_SUFFIXES and cv2.haveImageReader(name)


def open_folder(folder: Path, fps: float | None) -> Recording:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    paths = [path for path in entries if belongs_in_folder(path)]
    if not paths:
        hint = "; name the videos or folders in it one by one" if entries else ""
        raise SourceError(f"the folder {printable(folder)} holds no pictures{hint}")
    if len(paths) < len(entries):
        log.info("%s: leaving out %d entries that are not pictures", printable(folder), len(entries) - len(paths))
    if fps:  # frame 2 comes before frame 10
        paths.sort(key=lambda path: re.sub("[0-9]+", lambda digits: digits[0].zfill(24), path.name))
    return open_pictures(paths, fps)


def open_pictures(paths: Sequence[Path], fps: float | None) -> Recording:
    return Recording(partial(_frames, paths, fps), fps, len(paths))


def belongs_in_folder(path: Path) -> bool:
    if path.suffix.lower() in PICTURE_SUFFIXES and not path.exists():
        return True  # a broken link
    try:
        return path.is_file() and (path.suffix.lower() in PICTURE_SUFFIXES or is_picture(path))
    except OSError:
        return True


def _frames(paths: Sequence[Path], fps: float | None) -> Frames:
    errors = []
    for index, (path, reading) in enumerate(ahead(_read, paths, READERS)):
        try:
            bgr = reading.result()
        except SourceError as error:
            bgr = None
            errors.append(printable(str(error)))
            if len(paths) > 1:
                log.warning("%s", errors[-1])
        yield Frame(bgr, index / fps if fps else 0.0, printable(path))
    if errors:
        raise SourceError(f"{len(errors)} of {len(paths)} pictures were unreadable; " * (len(paths) > 1) + errors[0])


def _read(path: Path) -> Pixels:
    _check_jpeg(path)
    try:
        bgr = read_image(path)
    except SourceError:
        if _states_too_many_pixels(path):
            raise too_large(str(path)) from None
        raise
    check_size(bgr.shape[0], bgr.shape[1], str(path))
    return bgr


def _check_jpeg(path: Path) -> None:
    """JPEG has no checksum, and OpenCV fills in what is missing. FFmpeg, decoding at an eighth of the size, objects."""
    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode", "lowres": "3", "max_pixels": str(MAX_PIXELS // 64)}
    decoder.thread_count = 1
    try:
        with path.open("rb") as file:
            if file.read(len(JPEG_START)) == JPEG_START:
                decoder.decode(av.Packet(JPEG_START + file.read()))
    except av.InvalidDataError as error:
        raise SourceError(f"{path} is damaged or cut short") from error
    except (av.FFmpegError, OSError):
        pass  # a kind of JPEG that FFmpeg lacks, or a fault that reading the picture will name


def _states_too_many_pixels(path: Path) -> bool:
    """Whether OpenCV refused the picture by its header alone."""
    try:
        cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except (cv2.error, OSError) as error:
        return "CV_IO_MAX_IMAGE" in str(error)
    return False
