"""By what factor an object's range differs from what its box's height says: two small networks, of which one also sees
the box's pixels. `bench/fit_range.py` fits them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from vehicle_det.core.letterbox import Pixels

PLAIN, LOOKING = (Path(__file__).with_name(f"size_{name}.onnx") for name in ("plain", "looking"))
CROP_HW = (40, 24)
SURROUND = 1.25  # a crop's size over the box's


def size_factors(features: NDArray[np.float32], crops: Sequence[Pixels] = ()) -> NDArray[np.float32]:
    """A factor for each row of `features`."""
    inputs = {"features": features, "crops": np.array(crops)} if crops else {"features": features}
    factors: NDArray[np.float32] = _session(LOOKING if crops else PLAIN).run(None, inputs)[0]
    return factors


def crop(bgr: Pixels, xyxy: Sequence[float]) -> Pixels:
    """The box and its surround in grey, as (1, *CROP_HW). Sampled twice as finely and halved, against aliasing."""
    (left, top, right, bottom), rows, columns = xyxy, 2 * CROP_HW[0], 2 * CROP_HW[1]
    step_x, step_y = (right - left) * SURROUND / columns, (bottom - top) * SURROUND / rows
    x, y = (left + right - 1 - step_x * (columns - 1)) / 2, (top + bottom - 1 - step_y * (rows - 1)) / 2
    warp, flags = np.array([[step_x, 0, x], [0, step_y, y]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(bgr, warp, (columns, rows), None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(cv2.cvtColor(fine, cv2.COLOR_BGR2GRAY), CROP_HW[::-1]), np.uint8)[None]


@cache
def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
