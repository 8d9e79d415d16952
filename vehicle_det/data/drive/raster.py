"""Lights a mesh and paints it into a frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vehicle_det.data.drive.mesh import Mesh
from vehicle_det.data.drive.scene import Camera, Floats, Pixels, SceneLook

SHIFT = 4  # fractional bits in OpenCV's polygon corners, so that slow motion is smooth


@dataclass(frozen=True, slots=True, eq=False)
class Footprint:
    """Where a mesh landed in the frame."""

    window: tuple[slice, slice]
    mask: Pixels  # non-zero for the window's pixels that are at least half covered
    xyxy: tuple[float, float, float, float]
    in_frame: float  # the share of its box that the frame's edges leave


def fill(picture: Pixels, polygons_px: Floats, colours: Floats, line_type: int = cv2.LINE_8) -> None:
    """Paints convex (N, K, 2) polygons in order."""
    corners = np.rint((polygons_px - 0.5) * (1 << SHIFT)).astype(np.int32)  # OpenCV counts from pixel centres
    for polygon, colour in zip(corners, colours.tolist(), strict=True):
        cv2.fillConvexPoly(picture, polygon, colour, line_type, SHIFT)


def light(normals: Floats, surfaces: Floats, rays: Floats, look: SceneLook) -> Floats:
    """(N, 3) colours of faces seen along rays: sun, sky light, and the surroundings mirrored in glossy ones."""
    direct = np.maximum(normals @ look.sun, 0) * (0.55 * look.sunshine)
    ambient = (0.9 - 0.33 * look.sunshine) * (1 + 0.3 * normals[:, 1])
    rays = rays / np.sqrt((rays**2).sum(axis=1, keepdims=True))
    facing = -(rays * normals).sum(axis=1)
    mirrored_up = rays[:, 1] + 2 * facing * normals[:, 1]
    sky_share = np.minimum(np.maximum(0.3 + 1.1 * mirrored_up, 0.12), 1)[:, None]
    mirror = (surfaces[:, 3] * (0.2 + 0.6 * (1 - facing) ** 3))[:, None]
    sky = 0.3 * np.array(look.sky) + 0.7 * np.array(look.haze)
    matt = surfaces[:, :3] * (direct + ambient)[:, None]
    return np.asarray(np.minimum(matt * (1 - mirror) + sky * sky_share * mirror, 255))


def paint(bgr: Pixels, mesh: Mesh, camera: Camera, look: SceneLook, by_depth: bool) -> Footprint | None:
    """Paints the faces turned to the camera, in the mesh's order unless `by_depth`. None if it misses the frame."""
    rays = (mesh.quads[:, 0] + mesh.quads[:, 2]) / 2 - (0, camera.height_m, 0)
    seen = np.flatnonzero((rays * mesh.normals).sum(axis=1) < 0)
    if by_depth:
        seen = seen[np.argsort(-(rays[seen] ** 2).sum(axis=1), kind="stable")]
    quads_px = camera.project(mesh.quads[seen])
    xs, ys = quads_px[..., 0], quads_px[..., 1]
    left, top, right, bottom = map(float, (xs.min(), ys.min(), xs.max(), ys.max()))
    x0, y0 = max(math.floor(left), 0), max(math.floor(top), 0)
    x1, y1 = min(math.ceil(right), camera.width), min(math.ceil(bottom), camera.height)
    if x1 <= x0 or y1 <= y0:
        return None

    haze = look.haze_share(rays[0, 2])
    colours = np.full((len(seen), 4), 255.0)
    colours[:, :3] = light(mesh.normals[seen], mesh.surfaces[seen], rays[seen], look) * (1 - haze)
    colours[:, :3] += np.array(look.haze) * haze
    # Oversampling smooths edges without the seams that OpenCV's own anti-aliasing leaves between faces.
    area = (x1 - x0) * (y1 - y0)
    zoom = 4 if area < 4_000 else 2 if area < 60_000 else 1
    tile = np.zeros(((y1 - y0) * zoom, (x1 - x0) * zoom, 4), np.uint8)
    quads_px = (quads_px - (x0, y0)) * zoom
    hit = _spans_a_pixel(quads_px, tile)
    fill(tile, quads_px[hit], colours[hit])
    window = np.s_[y0:y1, x0:x1]
    mask = _blend(bgr[window], tile)
    x, y, width, height = cv2.boundingRect(mask)
    if not width:
        return None
    in_frame = (min(right, x1) - max(left, x0)) * (min(bottom, y1) - max(top, y0)) / ((right - left) * (bottom - top))
    return Footprint(window, mask, (x0 + x, y0 + y, x0 + x + width, y0 + y + height), float(in_frame))


def _spans_a_pixel(quads_px: Floats, tile: Pixels) -> NDArray[np.bool_]:
    """Many faces of a far or cut actor reach no pixel's centre, and each would cost a call."""
    cells = np.rint(quads_px).clip(0, (tile.shape[1], tile.shape[0]))
    spans = (cells[:, 0] != cells[:, 1]) | (cells[:, 0] != cells[:, 2]) | (cells[:, 0] != cells[:, 3])
    return np.asarray(spans[:, 0] & spans[:, 1])


def _blend(bgr: Pixels, premultiplied_bgra: Pixels) -> Pixels:
    tile = premultiplied_bgra
    while len(tile) > len(bgr):  # halving is the one case of INTER_AREA that OpenCV vectorises
        tile = np.asarray(cv2.resize(tile, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    alpha = cv2.extractChannel(tile, 3)
    behind = cv2.multiply(bgr, cv2.cvtColor(~np.asarray(alpha, np.uint8), cv2.COLOR_GRAY2BGR), scale=1 / 255)
    cv2.add(behind, cv2.cvtColor(tile, cv2.COLOR_BGRA2BGR), dst=bgr)
    return (alpha > 127).view(np.uint8)
