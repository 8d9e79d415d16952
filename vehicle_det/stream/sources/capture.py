"""A camera that OpenCV reads: a GStreamer pipeline, or a local device."""

import cv2

from vehicle_det.core.errors import SourceError
from vehicle_det.core.images import as_bgr
from vehicle_det.stream.gstreamer import pipeline
from vehicle_det.stream.sources.frames import Frame, Frames, check_size


def capture(source: str, name: str, size_hw: tuple[int, int] | None, fps: float | None) -> Frames:
    """One connection's frames. `name` is the source without secrets."""
    # Made anew each time: the pipeline depends on what the camera that is now plugged in can do.
    described = pipeline(source, size_hw, fps)
    camera = cv2.VideoCapture(described, cv2.CAP_GSTREAMER) if described else _device(source, size_hw, fps)
    try:
        if not camera.isOpened():
            raise SourceError(f"cannot open {name}")
        while (read := camera.read())[0]:
            check_size(read[1].shape[0], read[1].shape[1], name)
            yield Frame(as_bgr(read[1]), None, name)
    finally:
        camera.release()


def _device(source: str, size_hw: tuple[int, int] | None, fps: float | None) -> cv2.VideoCapture:
    number = source.rpartition(":")[2]
    camera = cv2.VideoCapture(int(number)) if number.isdecimal() else cv2.VideoCapture(source, cv2.CAP_V4L2)
    if size_hw:
        # Over USB 2, only Motion JPEG carries more than 640x480 at the full rate.
        camera.set(cv2.CAP_PROP_FOURCC, int.from_bytes(b"MJPG", "little"))
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, size_hw[1])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size_hw[0])
    if fps:
        camera.set(cv2.CAP_PROP_FPS, fps)
    return camera
