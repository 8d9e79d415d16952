"""The sky and the road: what lies behind and under everything else."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from vehicle_det.data.drive import textures
from vehicle_det.data.drive.raster import fill
from vehicle_det.data.drive.scene import LANE_M, Camera, Floats, Pixels, SceneLook

LINE_PAINT = np.array((222.0, 224.0, 224.0))
LINE_M, DASH_M, DASH_PERIOD_M = 0.13, 3.0, 9.0
TEXEL_M = (0.025, 0.05)  # across and along the road
SHADE_SHRINK = 2


@dataclass(frozen=True, slots=True, eq=False)
class Backdrop:
    """All that forward motion leaves unchanged."""

    bgr: Pixels
    horizon_row: int
    row_z_m: Floats  # (rows below the horizon,)
    grain_x: Floats  # (rows, width), texels
    grain_level: Floats  # (rows,)


def draw_ground(camera: Camera, look: SceneLook, ego_z_m: float, shadows: Iterable[tuple[Floats, float]]) -> Pixels:
    """A new frame with sky and road. A shadow is (N, 3) points, whose hull is darkened, and a darkness from 0 to 1."""
    backdrop = _backdrop(camera, look)
    bgr = backdrop.bgr.copy()
    _draw_dashes(bgr, camera, look, ego_z_m)
    along = ((backdrop.row_z_m + ego_z_m) / TEXEL_M[1]) % textures.GRAIN_PX
    grain_y = (along + backdrop.grain_level * (textures.GRAIN_PX + 1)).astype(np.float32)
    grain = cv2.remap(textures.grain(), backdrop.grain_x, grain_y[:, None].repeat(camera.width, 1), cv2.INTER_LINEAR)
    gain = cv2.multiply(grain, _shade(camera, backdrop.horizon_row, shadows), scale=1 / 255)
    ground = bgr[backdrop.horizon_row :]
    cv2.multiply(ground, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR), dst=ground, scale=1 / 128)
    return bgr


def _shade(camera: Camera, horizon_row: int, shadows: Iterable[tuple[Floats, float]]) -> Pixels:
    rows = camera.height - horizon_row
    small = np.full((-(-rows // SHADE_SHRINK), -(-camera.width // SHADE_SHRINK)), 255, np.uint8)
    scale = np.array(small.shape[::-1]) / (camera.width, rows)
    for points_m, darkness in sorted(shadows, key=lambda shadow: shadow[1]):
        hull = cv2.convexHull(((camera.project(points_m) - (0, horizon_row)) * scale).astype(np.float32))
        fill(small, hull.reshape(1, -1, 2).astype(float), np.array([255 * (1 - darkness)]))
    return np.asarray(cv2.resize(cv2.blur(small, (5, 3)), (camera.width, rows)), np.uint8)


def _draw_dashes(bgr: Pixels, camera: Camera, look: SceneLook, ego_z_m: float) -> None:
    starts_m = np.arange(10) * DASH_PERIOD_M - (ego_z_m + look.seed) % DASH_PERIOD_M
    dash = np.array([(-LINE_M / 2, 0, 0), (LINE_M / 2, 0, 0), (LINE_M / 2, 0, DASH_M), (-LINE_M / 2, 0, DASH_M)])
    # OpenCV draws nothing thinner than a pixel, so far dashes are faded instead.
    strength = np.clip(camera.focal_px * LINE_M / 5 / np.maximum(starts_m, 1), 0, 1)[:, None]
    colours = LINE_PAINT * strength + (np.array(look.asphalt) + 15) * (1 - strength)
    for x_m in look.dashed_lines_m:
        quads = dash + starts_m[:, None, None] * (0, 0, 1) + (x_m, 0, 0)
        quads[..., 2] = np.maximum(quads[..., 2], 1.0)
        fill(bgr, camera.project(quads), colours, cv2.LINE_AA)


@lru_cache(maxsize=2)
def _backdrop(camera: Camera, look: SceneLook) -> Backdrop:
    horizon_row = (camera.height + 1) // 2
    row_z_m = camera.focal_px * camera.height_m / (np.arange(horizon_row, camera.height) + 0.5 - camera.height / 2)
    x_m = np.outer(row_z_m / camera.focal_px, np.arange(camera.width) + 0.5 - camera.width / 2).astype(np.float32)
    # A row that spans many texels takes a softer copy of the grain, or the far road would flicker.
    texels_per_row = row_z_m**2 / (camera.focal_px * camera.height_m) / TEXEL_M[1]
    level = np.clip(np.rint(np.log2(texels_per_row + 1)), 0, textures.GRAIN_LEVELS - 1)
    bgr = np.vstack([_sky(camera, look, horizon_row), _road(look, x_m, row_z_m)])
    grain_x = (x_m / TEXEL_M[0] + look.seed % textures.GRAIN_PX) % textures.GRAIN_PX
    return Backdrop(bgr, horizon_row, row_z_m, grain_x.astype(np.float32), level)


def _road(look: SceneLook, x_m: Floats, row_z_m: Floats) -> Pixels:
    step_m, reach_m = 0.01, 30.0
    across = np.arange(-reach_m, reach_m, step_m)
    beyond_kerb = np.maximum(look.kerbs_m[0] - across, across - look.kerbs_m[1])
    section = np.outer(1 - 0.04 * np.cos(across * (4 * np.pi / LANE_M)), look.asphalt)  # tyres polish two tracks a lane
    for line_m in look.solid_lines_m:
        section[abs(across - line_m) < LINE_M / 2] = LINE_PAINT
    paving = np.array(look.asphalt) * 0.5 + (96, 102, 108)
    bands = ((-0.3, np.array(look.asphalt) * 0.88), (0.0, paving * 0.5), (0.1, paving * 1.2), (0.28, paving))
    for start_m, colour in (*bands, (look.pavement_m, np.array(look.foliage) * 0.95 + (10, 12, 16))):
        section[beyond_kerb > start_m] = colour
    columns = np.clip((x_m + reach_m) / step_m, 0, len(across) - 1).astype(np.float32)
    haze = 1 - np.exp(-row_z_m / look.visibility_m)
    rows = np.outer(haze, np.ones(x_m.shape[1])).astype(np.float32)
    clear_and_hazy = np.stack([section, np.zeros_like(section) + look.haze]).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.remap(clear_and_hazy, columns, rows, cv2.INTER_LINEAR), np.uint8)


def _sky(camera: Camera, look: SceneLook, rows: int) -> Pixels:
    rng = np.random.default_rng(look.seed)
    up = (rows - np.arange(0, rows, 2)[:, None]) / camera.focal_px
    across = np.arange(-camera.width / 2, camera.width / 2, 2)[None] / camera.focal_px
    haze = np.array(look.haze)
    sky = haze + (np.array(look.sky) - haze) * (1 - np.exp(-5 * up))[..., None]

    def noise(x: Floats, y: Floats) -> Floats:
        xs, ys = ((values + rng.uniform(0, 256)).astype(np.float32) for values in np.broadcast_arrays(x, y))
        return np.asarray(
            cv2.remap(textures.clouds(), xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP), np.float32
        )

    cloud = noise(70 * across / (up + 0.18), 60 / (up + 0.18)) + 0.7 - look.sunshine
    sky = sky + (250 - 9 * cloud.clip(0, 3)[..., None] - sky) * (cloud.clip(0, 1) * (up * 9).clip(0, 0.9))[..., None]
    for height, ruggedness, distance_m in ((0.034, 130, 800), (0.014, 1100, 300)):
        ridge = height * (1 + 0.25 * noise(across * ruggedness, np.zeros((1, 1))))
        colour = haze + (np.array(look.foliage) * 0.6 - haze) * (1 - look.haze_share(distance_m))
        sky += (colour - sky) * ((ridge - up) * camera.focal_px / 2 + 0.5).clip(0, 1)[..., None]
    return np.asarray(cv2.resize(sky.clip(0, 255).astype(np.uint8), (camera.width, rows)), np.uint8)
