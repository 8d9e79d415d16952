"""A drawn drive as a recording."""

import math
from functools import partial

from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scene import Scene
from vehicle_det.stream.sources.frames import Frame, Frames, Recording

NAME = "drawn drive"


def open_scene(scene: Scene) -> Recording:
    return Recording(partial(_frames, scene), scene.fps, scene.frame_count)


def calibration_of(scene: Scene) -> dict[str, float]:
    """The keys of a `perception` table that describe the scene's camera."""
    fov_deg = 2 * math.degrees(math.atan(scene.camera.width / 2 / scene.camera.focal_px))
    return {"fov_deg": fov_deg, "height_m": scene.camera.height_m, "pitch_deg": 0.0}


def _frames(scene: Scene) -> Frames:
    for index in range(scene.frame_count):
        yield Frame(render(scene, index / scene.fps)[0], index / scene.fps, NAME)
