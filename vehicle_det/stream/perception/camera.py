"""A camera's geometry: from pixels to directions."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SHAPE_TOLERANCE = 0.01  # allows for a resize to even sides
EDGES = [0, 3, 4, 7]  # a box's left, top, right and bottom among the x, y of its edges' four middles


@dataclass(frozen=True, slots=True)
class Camera:
    hw: tuple[int, int]
    focal_px: tuple[float, float]  # x, y
    centre_px: tuple[float, float]
    distortion: tuple[float, ...] = ()  # in OpenCV's order
    fisheye: bool = False
    crop_tolerance: float = 0.0  # pictures this near to `hw` were cropped, not resized
    height_m: float | None = None
    pitch_deg: float | None = None

    @classmethod
    def from_fov(cls, fov_deg: float, hw: tuple[int, int]) -> "Camera":
        focal_px = hw[1] / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(hw, (focal_px, focal_px), (hw[1] / 2, hw[0] / 2))

    def resized(self, hw: tuple[int, int]) -> "Camera | None":
        """This camera for pictures of another size. None for another shape: what was cropped or padded is unknown."""
        scale_y, scale_x = hw[0] / self.hw[0], hw[1] / self.hw[1]
        if max(abs(scale_x - 1), abs(scale_y - 1)) <= self.crop_tolerance:
            return replace(self, hw=hw)
        if abs(scale_x / scale_y - 1) > SHAPE_TOLERANCE:
            return None
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return replace(self, hw=hw, focal_px=(fx * scale_x, fy * scale_y), centre_px=(cx * scale_x, cy * scale_y))

    def slopes(self, xyxy: Floats) -> Floats:
        """(N, 4) boxes as the tangents of their edges' angles from the axis, free of lens distortion."""
        slopes = (xyxy - self.centre_px * 2) / (self.focal_px * 2)
        if not any(self.distortion) and not self.fisheye:
            return slopes
        # An object touches its box near the middle of each edge, and seldom at a corner.
        points = np.tile((slopes[:, :2] + slopes[:, 2:]) / 2, 4)
        points[:, EDGES] = slopes
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        straight = undistort(points.reshape(-1, 1, 2), np.eye(3), np.array(self.distortion))
        return np.asarray(straight, np.float64).reshape(-1, 8)[:, EDGES]
