"""Pictures, however they were saved, as upright 8-bit BGR."""

from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.errors import SourceError
from vehicle_det.core.letterbox import Pixels


def read_image(path: Path) -> Pixels:
    """Decode by content, not by suffix. OpenCV applies EXIF rotation, drops alpha and narrows 16 bits."""
    try:
        bgr = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error
    except cv2.error:
        bgr = None
    if bgr is None:
        raise SourceError(f"{path} is not a picture that OpenCV can decode")
    return cast(Pixels, bgr)


def as_bgr(image: NDArray[Any]) -> Pixels:
    """Accept whatever `cv2.imread` can return for an 8- or 16-bit picture. Plain BGR is not copied."""
    if not isinstance(image, np.ndarray):
        raise SourceError(f"a frame must be a numpy array, not {type(image).__name__}; did reading it fail?")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.ndim not in (2, 3) or channels not in (1, 3, 4) or image.size == 0:
        raise SourceError(f"a frame must be height x width x 1, 3 or 4 channels, not {image.shape}")
    if image.dtype == np.uint16:
        image = (image >> 8).astype(np.uint8)
    elif image.dtype != np.uint8:
        raise SourceError(f"a frame must hold uint8 or uint16 pixels, not {image.dtype}")
    if channels == 3:
        return image
    return cast(Pixels, cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR))
