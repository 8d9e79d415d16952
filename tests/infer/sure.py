"""Ways to save or frame one picture, and how many of its sure detections survive them."""

import io

import cv2
import numpy as np
from PIL import Image

from vehicle_det.core.boxes import box_iou
from vehicle_det.core.images import read_image

SURE = 0.6


def padded(bgr, aspect, level):
    top = max(round(bgr.shape[1] / aspect) - bgr.shape[0], 0) // 2
    return cv2.copyMakeBorder(bgr, top, top, 0, 0, cv2.BORDER_CONSTANT, value=(level,) * 3), 1, top


def exif_rotated(bgr):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(bgr[..., ::-1])).save(file, "JPEG", quality=95, exif=exif)
    return file.getvalue()


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


# Each gives an array or a file's bytes, then the scale and the shift downward of its boxes.
CHANGES = {
    "padded to 16:9, black": lambda bgr: padded(bgr, 16 / 9, 0),
    "padded to a square, black": lambda bgr: padded(bgr, 1, 0),
    "padded to a square, grey": lambda bgr: padded(bgr, 1, 114),
    "doubled": lambda bgr: (cv2.resize(bgr, None, fx=2, fy=2), 2, 0),
    "grey": lambda bgr: (cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), 1, 0),
    "EXIF rotation": lambda bgr: (exif_rotated(bgr), 1, 0),
    "alpha": lambda bgr: (png(cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)), 1, 0),
    "16 bits": lambda bgr: (png(bgr.astype(np.uint16) * 257), 1, 0),
}


def share_kept(detector, pictures, change, folder):
    """Of the detections that score SURE or more, the share that is still reported, in its place and class."""
    kept = []
    for bgr in pictures:
        before = detector(bgr)
        before = before[before.scores >= SURE]
        changed, scale, top = CHANGES[change](bgr)
        if isinstance(changed, bytes):
            (folder / "picture").write_bytes(changed)
            changed = read_image(folder / "picture")
        after = detector(changed)
        same = box_iou(before.xyxy * scale + np.float32([0, top, 0, top]), after.xyxy) > 0.5
        kept.extend((same & (before.class_ids[:, None] == after.class_ids)).any(axis=1))
    assert kept, "no sure detection to compare"
    return np.mean(kept)
