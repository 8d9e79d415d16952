"""Pictures for the MCAP recording and the live page."""

import cv2

from vehicle_det.core.letterbox import Pixels

QUALITY = 80


def encode_jpeg(bgr: Pixels) -> bytes:
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()
