"""Solids made of coloured quadrilaterals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vehicle_det.data.drive.scene import Floats

Surface = tuple[
    float, float, float, float
]  # blue, green, red (above 255 for a lamp that is lit), and gloss from 0 to 1


@dataclass(frozen=True, slots=True, eq=False)
class Mesh:
    quads: Floats  # (N, 4, 3)
    normals: Floats  # (N, 3), outward
    surfaces: Floats  # (N, 4)

    def placed(self, x_m: float, z_m: float, heading_rad: float, scale: float) -> "Mesh":
        cos, sin = math.cos(heading_rad), math.sin(heading_rad)
        turn = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
        corners = self.quads.reshape(-1, 3) @ (turn * scale) + (x_m, 0, z_m)
        return Mesh(corners.reshape(-1, 4, 3), self.normals @ turn, self.surfaces)


def join(parts: Sequence[Mesh]) -> Mesh:
    return Mesh(
        np.concatenate([part.quads for part in parts]),
        np.concatenate([part.normals for part in parts]),
        np.concatenate([part.surfaces for part in parts]),
    )


def loft(rings: Floats, surfaces: ArrayLike) -> Mesh:
    """A skin over (R, S, 3) rings, each anticlockwise as seen from the next; surfaces broadcast to (R-1, S, 4)."""
    count, sides = rings.shape[:2]
    ahead = rings[:, (np.arange(sides) + 1) % sides]
    quads = np.stack([rings[:-1], ahead[:-1], ahead[1:], rings[1:]], axis=2).reshape(-1, 4, 3)
    a, b = quads[:, 3] - quads[:, 1], quads[:, 2] - quads[:, 0]
    normals = a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]
    normals /= np.sqrt((normals**2).sum(axis=1, keepdims=True)) + 1e-12
    return Mesh(quads, normals, (np.zeros((count - 1, sides, 4)) + np.asarray(surfaces, float)).reshape(-1, 4))


def tube(joints: Sequence[Sequence[float]], surfaces: ArrayLike, sides: int = 8) -> Mesh:
    """A limb through joints (x, y, z, radius across, radius in the y-z plane); surfaces as for `loft`."""
    table = np.array(joints, float)
    index = np.arange(len(table))
    step = table[np.minimum(index + 1, index[-1])] - table[np.maximum(index - 1, 0)]
    lean = np.arctan2(step[:, 2], step[:, 1])[:, None]
    angle = np.arange(sides) * (2 * np.pi / sides)
    across, deep = table[:, 3:4] * np.cos(angle), table[:, 4:5] * np.sin(angle)
    return loft(table[:, None, :3] + np.stack([across, -deep * np.sin(lean), deep * np.cos(lean)], axis=2), surfaces)


def patches(quads: ArrayLike, normal: tuple[float, float, float], surfaces: ArrayLike) -> Mesh:
    """Flat (N, 4, 3) quadrilaterals that all face the same way."""
    corners = np.asarray(quads, float).reshape(-1, 4, 3)
    return Mesh(
        corners, np.zeros((len(corners), 3)) + normal, np.zeros((len(corners), 4)) + np.asarray(surfaces, float)
    )
