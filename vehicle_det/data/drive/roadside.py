"""Trees, houses and street lamps. They stand beyond the pavement, so they never hide a road user."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from vehicle_det.data.drive import textures
from vehicle_det.data.drive.mesh import Mesh, Surface, join, patches
from vehicle_det.data.drive.raster import fill, light
from vehicle_det.data.drive.scene import Camera, Floats, Pixels, SceneLook

PLOT_M = 15.0
SIGHT_M = 165.0
WALLS = ((205, 222, 232), (228, 230, 232), (150, 190, 220), (104, 124, 178), (190, 196, 200), (176, 206, 216))
ROOFS = ((62, 80, 150), (78, 74, 76), (56, 70, 112))
BARK = (0.3, 0.38, 0.45)


@dataclass(frozen=True, slots=True)
class Tree:
    x_m: float
    z_m: float
    size_m: float
    sunk: float  # the share of the picture that is under ground: a bush is a tree without its trunk
    kind: int
    brightness: float


@dataclass(frozen=True, slots=True, eq=False)
class Structure:
    quads: Floats  # (N, 4, 3), only the faces that can be seen from the road, in painting order
    colours: Floats  # (N, 3), lit


@dataclass(frozen=True, slots=True, eq=False)
class Plot:
    things: tuple[Tree | Structure, ...]  # in painting order
    shadows: tuple[Floats, ...]


def plots_in_sight(look: SceneLook, ego_z_m: float) -> list[Plot]:
    """From far to near."""
    first = math.floor(ego_z_m / PLOT_M)
    return [
        _plot(look, index, side) for index in range(first + int(SIGHT_M / PLOT_M), first - 1, -1) for side in (-1, 1)
    ]


def draw_roadside(bgr: Pixels, plots: list[Plot], camera: Camera, look: SceneLook, ego_z_m: float) -> None:
    for plot in plots:
        for thing in plot.things:
            if isinstance(thing, Tree):
                _draw_tree(bgr, thing, camera, look, thing.z_m - ego_z_m)
            else:
                _draw_structure(bgr, thing, camera, look, ego_z_m)


def cast_on_ground(points_m: Floats, look: SceneLook) -> Floats:
    return np.asarray(points_m - points_m[:, 1:2] * (np.array(look.sun) / look.sun[1]))


def _draw_structure(bgr: Pixels, structure: Structure, camera: Camera, look: SceneLook, ego_z_m: float) -> None:
    quads = structure.quads - (0, 0, ego_z_m)
    distance_m = quads[0, 0, 2]
    quads[..., 2] = np.maximum(quads[..., 2], 2.0)  # out of view by then, and OpenCV walks rows above the frame too
    quads_px = camera.project(quads)
    seen = (quads_px[..., 0].max(axis=1) > 0) & (quads_px[..., 0].min(axis=1) < camera.width)
    colours = structure.colours + (look.haze - structure.colours) * look.haze_share(distance_m)
    fill(bgr, quads_px[seen], colours[seen])


def _draw_tree(bgr: Pixels, tree: Tree, camera: Camera, look: SceneLook, distance_m: float) -> None:
    if distance_m < 2:
        return
    px_per_m = camera.focal_px / distance_m
    size_px, foot = tree.size_m * px_per_m, camera.height / 2 + camera.height_m * px_per_m
    left, top = camera.width / 2 + tree.x_m * px_per_m - size_px / 2, foot - size_px * (1 - tree.sunk)
    x0, y0 = max(int(left), 0), max(int(top), 0)
    x1, y1 = min(int(left + size_px), camera.width), min(int(foot), camera.height)
    if x1 <= x0 or y1 <= y0:
        return
    copies = textures.tree(tree.kind)
    sheet = copies[min(max(round(math.log2(textures.TREE_PX / size_px)), 0), len(copies) - 1)]
    zoom = size_px / len(sheet)
    place = np.array([[zoom, 0, left - x0 + (zoom - 1) / 2], [0, zoom, top - y0 + (zoom - 1) / 2]])
    warped = cv2.warpAffine(sheet, place, (x1 - x0, y1 - y0))
    haze = look.haze_share(distance_m)
    tint = [
        (leaf * tree.brightness / 128 * (1 - haze), bark * (1 - haze), 0, air * haze)
        for leaf, bark, air in zip(look.foliage, BARK, look.haze, strict=True)
    ]
    covered = (cv2.extractChannel(warped, 2) > 140).view(np.uint8)
    cv2.copyTo(cv2.transform(warped, np.array(tint)), covered, bgr[y0:y1, x0:x1])


@lru_cache(maxsize=64)
def _plot(look: SceneLook, index: int, side: int) -> Plot:
    rng = np.random.default_rng((look.seed, index % 2**32, side + 1))
    edge_m, start_m = abs(look.kerbs_m[side > 0]) + look.pavement_m, index * PLOT_M

    def plant(setback_m: float, along_m: float, size_m: float, sunk: float = 0.0) -> Tree:
        kind, brightness = int(rng.integers(textures.TREE_KINDS)), rng.uniform(0.75, 1.2)
        return Tree(side * (edge_m + setback_m), start_m + along_m, size_m, sunk, kind, brightness)

    things: list[Tree | Structure] = []
    if rng.random() < look.built_up:
        things.append(_lit(_house(rng, edge_m + rng.uniform(2.5, 4.5), start_m + 3), side, look))
        things.append(plant(1.4, 2, rng.uniform(2.2, 3.4), sunk=0.4))
    else:
        things.append(plant(rng.uniform(7, 14), 12, rng.uniform(9, 13), sunk=0.3))
        things.append(plant(rng.uniform(1.2, 3), rng.uniform(3, 9), rng.uniform(7, 10.5)))
    if (index + (side > 0)) % 2:
        things.append(_lit(_lamp(edge_m, start_m), side, look))
    crowns = [thing for thing in things if isinstance(thing, Tree) and not thing.sunk]
    return Plot(tuple(things), tuple(blob for crown in crowns for blob in _crown_shadow(rng, crown, look)))


def _crown_shadow(rng: np.random.Generator, tree: Tree, look: SceneLook) -> list[Floats]:
    angle = np.arange(10) * (np.pi / 5)
    ring = np.stack([np.cos(angle), np.zeros(10), np.sin(angle)], axis=1) * tree.size_m * 0.2
    centres = (tree.x_m, tree.size_m * 0.58, tree.z_m) + rng.uniform(-0.17, 0.17, (3, 3)) * tree.size_m
    return [cast_on_ground(centre + ring * rng.uniform(0.7, 1.1, (10, 1)), look) for centre in centres]


def _lit(mesh: Mesh, side: int, look: SceneLook) -> Structure:
    """Takes a mesh built for the right side of the road."""
    normals = mesh.normals * (side, 1, 1)
    rays = np.zeros_like(normals) + (side * 0.5, 0.1, 1)
    return Structure(mesh.quads * (side, 1, 1), light(normals, mesh.surfaces, rays, look))


def _house(rng: np.random.Generator, x: float, z: float) -> Mesh:
    floors, length, depth = int(rng.integers(2, 4)), rng.uniform(9, 11.5), rng.uniform(8, 10)
    eaves = floors * 2.8 + 0.5
    ridge, middle, far = eaves + rng.uniform(2.6, 4), x + depth / 2, z + length
    wall: Surface = (*WALLS[rng.integers(len(WALLS))], 0.0)
    roof: Surface = (*ROOFS[rng.integers(len(ROOFS))], 0.0)
    low, high, back = (x - 0.4, eaves, z - 0.3), (middle, ridge + 0.3, z - 0.3), (x + depth + 0.4, eaves, z - 0.3)
    slope = [low, (*low[:2], far), (*high[:2], far), high]
    rims = [
        np.array([a, b, b, a]) - np.outer((0, 0, 0.35, 0.35), (0, 1, 0))
        for a, b in (slope[:2], (low, high), (high, back))
    ]
    gable = [(x, eaves, z), (middle, ridge, z), (middle, ridge, z), (x + depth, eaves, z)]
    front, front_surfaces = _facade(length, eaves, floors, wall)
    end, end_surfaces = _facade(depth, eaves, floors, wall)
    return join([
        patches(slope, (-0.6, 0.8, 0), roof),
        patches(front @ ((0, 0, 1), (0, 1, 0)) + (x, 0, z), (-1, 0, 0), front_surfaces),
        patches(gable, (0, 0, -1), wall),
        patches(end @ ((1, 0, 0), (0, 1, 0)) + (x, 0, z), (0, 0, -1), end_surfaces),
        patches(rims, (0, -0.6, -0.8), roof),
    ])  # fmt: skip


def _facade(length_m: float, height_m: float, floors: int, wall: Surface) -> tuple[Floats, Floats]:
    """(N, 4, 2) rectangles in a wall's own plane, and their surfaces."""
    boxes = [(0.0, 0.0, length_m, height_m), (0.0, 0.0, length_m, 0.55)]
    surfaces = [wall, (128, 130, 134, 0.0)]
    for floor in range(floors):
        for column in range(3):
            x, y = length_m * (0.2 + 0.3 * column), 1.3 + 2.8 * floor
            boxes += [(x - 0.66, y - 0.1, x + 0.66, y + 1.5), (x - 0.55, y, x + 0.55, y + 1.4)]
            surfaces += [(245, 245, 245, 0.0), (58, 50, 44, 0.5 + 0.25 * ((floor + column) % 3))]
    return np.array(boxes)[:, [(0, 1), (2, 1), (2, 3), (0, 3)]], np.array(surfaces)


def _lamp(x: float, z: float) -> Mesh:
    pole = [(x - 0.06, 0, z), (x + 0.06, 0, z), (x + 0.035, 6.5, z), (x - 0.035, 6.5, z)]
    arm = [(x, 6.43, z), (x, 6.5, z), (x - 1.2, 6.85, z), (x - 1.2, 6.78, z)]
    head = [(x - 1.1, 6.72, z), (x - 1.1, 6.86, z), (x - 1.75, 6.92, z), (x - 1.75, 6.82, z)]
    return patches([pole, arm, head], (0, 0, -1), (128, 126, 122, 0.0))
