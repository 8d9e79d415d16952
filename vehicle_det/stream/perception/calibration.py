"""Camera files: KITTI's text, OpenCV's YAML, XML and JSON, and ROS's YAML."""

import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from vehicle_det.core.errors import ConfigError
from vehicle_det.core.files import read_text
from vehicle_det.stream.perception.camera import Camera

MAX_BYTES = 1 << 20
KITTI_HW, KITTI_HEIGHT_M = (375, 1242), 1.65
KITTI_CROPS = 0.02  # each day's rectification leaves from 1224x370 to 1242x376
KITTI_LEFT_COLOUR = re.compile(r"^\s*(?:P2|P_rect_02)\b\s*:?(.*)$", re.MULTILINE | re.IGNORECASE)

# Keys in lower case and without underscores, as the usual tools and tutorials write them.
MATRIX_KEYS = ("cameramatrix", "k", "mtx", "intrinsicmatrix")
DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "distcoefs", "distortion", "dist", "d")
SIZE_KEYS = (("imagewidth", "imageheight"), ("width", "height"), ("imagesize",), ("cameraresolution",), ("resolution",))
PINHOLE_MODELS, FISHEYE_MODELS = ("", "plumb_bob", "rational_polynomial"), ("equidistant", "fisheye")


def read_calibration(path: Path) -> Camera:
    text = read_text(path, MAX_BYTES, ConfigError).replace("\r\n", "\n").replace("\r", "\n")
    try:
        if projections := KITTI_LEFT_COLOUR.findall(text) if "opencv-matrix" not in text else []:
            return _kitti(projections)
        return _opencv_or_ros(_fields(text))
    except (ValueError, RecursionError, yaml.YAMLError, ElementTree.ParseError) as error:
        raise ConfigError(f"cannot use the calibration {path}: {' '.join(str(error).split())}") from error


def _kitti(projections: list[str]) -> Camera:
    if len({tuple(line.split()) for line in projections}) > 1:
        raise ValueError("it has several P2 lines that differ")
    p = _numbers(projections[0], "P2", (12,))
    intrinsics = _intrinsics(p[0:3] + p[4:7] + p[8:11], KITTI_HW)
    return Camera(KITTI_HW, *intrinsics, crop_tolerance=KITTI_CROPS, height_m=KITTI_HEIGHT_M, pitch_deg=0.0)


def _fields(text: str) -> dict[str, Any]:
    """The top level's values: strings, or lists and dicts of them."""
    document: Any
    if text.lstrip().startswith("<"):
        root = ElementTree.fromstring(text.strip())
        document = {node.tag: node.findtext("data") or node.text or "" for node in root}
    else:
        # YAML covers JSON, but not OpenCV's first line or comments. The base loader ignores !!opencv-matrix tags.
        legal = re.sub(r"(?m)^\s*(%YAML|//).*", "", text).expandtabs()
        document = next(yaml.load_all(legal, yaml.BaseLoader), None)
    items = document.items() if isinstance(document, dict) else ()
    return {key.lower().replace("_", ""): value for key, value in items}


def _opencv_or_ros(fields: dict[str, Any]) -> Camera:
    matrix = next((fields[key] for key in MATRIX_KEYS if key in fields), None)
    if matrix is None:
        raise ValueError("it has neither KITTI's P2 line nor the camera_matrix of an OpenCV or ROS file")
    size = next(([fields[key] for key in keys] for keys in SIZE_KEYS if set(keys) <= set(fields)), None)
    if size is None:
        raise ValueError("it does not say what size of picture it is for; add image_width and image_height")
    width, height = _numbers(size, "the picture's size", (2,))
    if min(width, height) < 1:
        raise ValueError(f"the picture's size is {width:g}x{height:g}")
    model = fields.get("distortionmodel", "")
    if model not in PINHOLE_MODELS + FISHEYE_MODELS:
        raise ValueError("its distortion_model is not plumb_bob, rational_polynomial or equidistant")
    fisheye = model in FISHEYE_MODELS or fields.get("fisheyemodel") in ("1", "true")
    coefficients: Any = next((fields[key] for key in DISTORTION_KEYS if key in fields), [])
    distortion = _numbers(coefficients, "distortion_coefficients", (4,) if fisheye else (0, 4, 5, 8, 12, 14))
    hw = round(height), round(width)
    return Camera(hw, *_intrinsics(_numbers(matrix, "camera_matrix", (9,)), hw), tuple(distortion), fisheye)


def _intrinsics(k: list[float], hw: tuple[int, int]) -> tuple[tuple[float, float], tuple[float, float]]:
    fx, _, cx, _, fy, cy, *last_row = k
    if [round(value, 3) for value in last_row] != [0, 0, 1]:
        raise ValueError("the camera matrix's last row is not 0 0 1; is it transposed?")
    if not (0.1 < fx / hw[1] < 50 and 0.4 < fy / fx < 2.5):
        raise ValueError(f"focal lengths of {fx:g} and {fy:g} pixels do not fit a picture {hw[1]} wide")
    if not (0.25 < cx / hw[1] < 0.75 and 0 < cy < hw[0]):
        raise ValueError(f"a principal point at {cx:g}, {cy:g} does not fit a {hw[1]}x{hw[0]} picture")
    return (fx, fy), (cx, cy)


def _numbers(value: Any, name: str, counts: tuple[int, ...]) -> list[float]:
    """From a matrix with a `data` field, a list, a list of rows, or words."""
    words: list[Any] = [value.get("data") if isinstance(value, dict) else value]
    for _ in range(2):
        # The cut keeps YAML aliases from multiplying a small file.
        words = [word for item in words[:99] for word in (item[:99] if isinstance(item, list) else [item])]
    if not all(isinstance(word, str) for word in words):
        raise ValueError(f"{name} is not a list of numbers")
    try:
        numbers = [float(word) for item in words[:99] for word in item.split()]
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers with a decimal point: {str(error)[:80]}") from None
    if len(numbers) not in counts:
        raise ValueError(f"{name} must hold {' or '.join(map(str, counts))} numbers, not {len(numbers)}")
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"{name} holds a number that is not finite")
    return numbers
