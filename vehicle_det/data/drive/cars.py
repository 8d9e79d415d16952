"""A car: a stack of rounded outlines whose cells are paint, glass or lamps, standing on four wheels."""

from functools import lru_cache

import numpy as np

from vehicle_det.data.drive.mesh import Mesh, Surface, join, loft, patches
from vehicle_det.data.drive.scene import ActorLook, Floats

CAR_LENGTH_M = 4.0
HALF_WIDTH_M = 0.84
WHEEL_RADIUS_M = 0.31
AXLES_M = (-1.24, 1.24)

BLACK: Surface = (13, 12, 12, 0.0)
PLASTIC: Surface = (36, 34, 33, 0.1)
TYRE: Surface = (27, 26, 26, 0.0)
ALLOY: Surface = (185, 182, 178, 0.2)
GLASS: Surface = (30, 27, 21, 1.0)
HEADLAMP: Surface = (255, 250, 240, 0.6)
PLATE: Surface = (250, 250, 248, 0.0)

# Hatchback, saloon, estate and small van: z at the foot and the top of the rear window, then of the windscreen.
CABINS_M = ((-1.87, -1.42, 1.08, 0.3), (-1.42, -0.82, 1.02, 0.3), (-1.9, -1.62, 1.0, 0.32), (-1.91, -1.74, 1.3, 0.55))

# The right half of an outline, from the tail to the nose: share of the half width, share of the length, set-back.
OUTLINE = np.array([
    (0.0, 0, 0.0), (0.3, 0, 0.0), (0.56, 0, 0.02), (0.84, 0, 0.07), (0.96, 0, 0.19), (1.0, 0, 0.42),
    (1.0, 0.25, 0.0), (1.0, 0.46, 0.0), (1.0, 0.5, 0.0), (1.0, 0.72, 0.0),
    (1.0, 1, -0.44), (0.95, 1, -0.24), (0.82, 1, -0.1), (0.52, 1, -0.03), (0.3, 1, -0.01), (0.0, 1, 0.0),
])  # fmt: skip


@lru_cache(maxsize=64)
def car_mesh(look: ActorLook, braking: bool) -> Mesh:
    """Nose towards +z. The faces come in the order in which they must be painted."""
    paint: Surface = (*look.colour, 0.55)
    treads = [_tread(side, z) for side in (-1, 1) for z in AXLES_M]
    mirrors = [_mirror(side, facing) for side in (-1, 1) for facing in (-1, 1)]
    flanks = [part for side in (-1, 1) for part in _flank(side, paint)]
    body = loft(_outlines(look.seed), _cells(paint, look.seed, braking))
    return join([*treads, *_underside(), *mirrors, body, *_trim(paint, look.seed), *flanks])


def _outlines(seed: int) -> Floats:
    rear_foot, rear_top, front_foot, front_top = CABINS_M[seed % len(CABINS_M)]
    rear_mid, front_mid = (rear_foot + rear_top) / 2 - 0.03, (front_foot + front_top) / 2 + 0.03
    # Height, half width, z of the tail, z of the nose, how far the nose droops, roundness of the corners.
    levels = np.array([
        (0.20, 0.77, -1.88, 1.90, 0.00, 1.0),
        (0.32, 0.82, -1.98, 1.98, 0.03, 1.0),
        (0.46, 0.84, -2.00, 2.00, 0.04, 1.0),
        (0.58, 0.84, -1.99, 2.00, 0.06, 1.0),
        (0.62, 0.84, -1.95, 1.98, 0.06, 1.0),
        (0.76, 0.835, -1.95, 1.96, 0.14, 1.0),
        (0.91, 0.815, -1.93, 1.86, 0.15, 1.0),
        (0.98, 0.79, -1.91, 1.62, 0.12, 1.0),
        (1.03, 0.765, rear_foot, front_foot, 0.05, 0.7),
        (1.22, 0.70, rear_mid, front_mid, 0.02, 0.6),
        (1.40, 0.62, rear_top, front_top, 0.00, 0.55),
        (1.46, 0.55, rear_top + 0.12, front_top - 0.18, 0.00, 0.55),
        (1.49, 0.36, rear_top + 0.45, front_top - 0.45, 0.00, 0.2),
        (1.50, 0.00, -0.4, -0.3, 0.00, 0.0),
    ])  # fmt: skip
    y, half_width, tail, nose, droop, roundness = levels.T[..., None]
    across, along, set_back = OUTLINE.T
    z = tail + (nose - tail) * along + set_back * roundness
    right = np.stack([half_width * across, y - droop * along**2, z], axis=2)
    return np.concatenate([right, right[:, -2:0:-1] * (-1, 1, 1)], axis=1)


def _cells(paint: Surface, seed: int, braking: bool) -> Floats:
    """Rows are the bands between outlines, from the sill up; columns run from the tail to the nose and back."""
    cells = np.zeros((13, len(OUTLINE) - 1, 4)) + paint
    cells[0] = PLASTIC
    cells[1, 12:] = BLACK
    cells[5, 13:] = BLACK
    cells[5, 11:13] = HEADLAMP
    tail_lamp = (60, 55, 400, 0.1) if braking else (26, 22, 165, 0.3)
    if seed // 4 % 2:
        cells[5, 2:4] = tail_lamp
    else:
        cells[4:7, 3] = tail_lamp
        cells[5, 2] = tail_lamp
    if seed // 8 % 3 == 0:
        cells[1, :5] = PLASTIC
    cells[8:10, [0, 1, 2, 5, 6, 8, 9, 10, 12, 13, 14]] = GLASS
    cells[8:10, 7] = BLACK
    cells[8, :, :3] *= np.where(cells[8, :, 3:] == GLASS[3], 0.6, 1.0)  # seats darken the windows' lower half
    if braking:
        cells[10, 0] = tail_lamp
    return np.concatenate([cells, cells[:, ::-1]], axis=1)


def _panel(x0: float, x1: float, y0: float, y1: float, z: float, surface: Surface, facing: float = 0.0) -> Mesh:
    """A rectangle across the car; unless told, it faces the nearer end."""
    return patches([(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)], (0, 0, facing or np.sign(z)), surface)


def _underside() -> list[Mesh]:
    return [_panel(-0.62, 0.62, 0.12, 0.3, z, BLACK) for z in (-1.5, 1.5)]


def _trim(paint: Surface, seed: int) -> list[Mesh]:
    parts = [_panel(-0.04, 0.04, 0.84, 0.9, -1.94, ALLOY), _panel(-0.44, 0.44, 0.68, 0.7, 1.92, ALLOY)]
    for y, z in ((0.66, -1.96) if seed // 2 % 2 else (0.44, -2.0), (0.38, 2.0)):
        parts += [_panel(-0.28, 0.28, y - 0.015, y + 0.135, z, PLASTIC), _panel(-0.26, 0.26, y, y + 0.11, z, PLATE)]
        parts.append(_panel(-0.19, 0.22, y + 0.035, y + 0.075, z, (120, 116, 114, 0.0)))
    return parts


def _disc(x: float, y: float, z: float, radius_m: float, surface: Surface, floor_m: float = 0.0) -> Mesh:
    angle = np.linspace(0, np.pi, 8) + np.pi / 2
    ys = np.maximum(y + radius_m * np.sin(angle), floor_m)
    left, right = (np.stack([np.full(8, x), ys, z + way * radius_m * np.cos(angle)], axis=1) for way in (1, -1))
    return patches(np.stack([left[:-1], left[1:], right[1:], right[:-1]], axis=1), (np.sign(x), 0, 0), surface)


def _tread(side: int, z: float) -> Mesh:
    angle = np.arange(12) * (np.pi / 6)
    ring = np.stack([np.zeros(12), WHEEL_RADIUS_M * (1 - np.cos(angle)), z + WHEEL_RADIUS_M * np.sin(angle)], axis=1)
    return loft(np.stack([ring + (side * 0.72 + dx, 0, 0) for dx in (-0.11, 0.11)]), TYRE)


def _flank(side: int, paint: Surface) -> list[Mesh]:
    x, y = side * HALF_WIDTH_M, WHEEL_RADIUS_M
    parts = []
    for z in AXLES_M:
        parts += [_disc(x, y, z, 0.37, BLACK, floor_m=0.2), _disc(x, y, z, y, TYRE), _disc(x, y, z, 0.2, ALLOY)]
        spoke = np.arange(5)[:, None] * (0.4 * np.pi) + (0.3, 0.0, 0.6, 0.31)
        reach = np.array((0.06, 0.175, 0.175, 0.06))
        gaps = np.stack([np.full((5, 4), x), y + reach * np.sin(spoke), z + reach * np.cos(spoke)], axis=2)
        parts.append(patches(gaps, (side, 0, 0), PLASTIC))
    marks = ((0.3, 0.95, -0.2, -0.19), (0.3, 0.9, 0.8, 0.81), (0.82, 0.85, -0.1, 0.08), (0.83, 0.86, -1.0, -0.82))
    seams = [[(x, y0, z0), (x, y0, z1), (x, y1, z1), (x, y1, z0)] for y0, y1, z0, z1 in marks]
    parts.append(patches(seams, (side, 0, 0), (paint[0] * 0.4, paint[1] * 0.4, paint[2] * 0.4, 0.2)))
    # Facing sideways, this copy of the mirror covers the cabin only when its flank is the near one.
    return [*parts, patches(_mirror(side, 1).quads, (side, 0, 0), PLASTIC)]


def _mirror(side: int, facing: int) -> Mesh:
    return _panel(side * 0.76, side * 0.9, 1.0, 1.1, 0.72, PLASTIC, facing)
