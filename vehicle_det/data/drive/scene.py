"""What a drawn drive consists of. Metres throughout: x to the right, y up from the road, z forward."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Label = Literal["car", "person", "rider"]
Bgr = tuple[int, int, int]
Floats = NDArray[np.floating]
Pixels = NDArray[np.uint8]

LABELS: tuple[Label, ...] = ("car", "person", "rider")  # the index is the class id
LANE_M = 3.4
NEAR_M = 0.25


@dataclass(frozen=True, slots=True)
class Camera:
    """A level pinhole camera above the middle of its lane, with the principal point at the picture's centre."""

    width: int
    height: int
    focal_px: float
    height_m: float

    def project(self, xyz_m: Floats) -> Floats:
        """(..., 3) points, z counted from the camera, to (..., 2) pixels; (0, 0) is the frame's outer corner."""
        # What reaches behind the lens lies along the road, so sliding it forward clips it without bending its edges.
        px_per_m = self.focal_px / np.maximum(xyz_m[..., 2], NEAR_M)
        xy = np.empty((*xyz_m.shape[:-1], 2))
        xy[..., 0] = self.width / 2 + xyz_m[..., 0] * px_per_m
        xy[..., 1] = self.height / 2 + (self.height_m - xyz_m[..., 1]) * px_per_m
        return xy


@dataclass(frozen=True, slots=True)
class ActorLook:
    colour: Bgr = (150, 70, 40)  # a car's paint or a person's top
    seed: int = 0  # picks the rest: body style, trousers, skin, hair
    scale: float = 1.0  # of a car 1.5 m high, 1.68 wide and 4 long, or of a person 1.75 m tall


@dataclass(frozen=True, slots=True)
class Actor:
    label: Label
    position_m: tuple[float, float]  # (x, z) of the footprint's centre at time 0
    velocity_mps: tuple[float, float] = (0.0, 0.0)  # (x, z), over the ground
    heading_rad: float = 0.0  # 0 faces away from the camera, pi/2 to the right, pi towards it
    braking_mps2: float = 0.0
    brakes_at_s: float = 0.0
    look: ActorLook = ActorLook()

    def travelled_m(self, time_s: float) -> float:
        speed_mps = math.hypot(*self.velocity_mps)
        if not self.is_braking(time_s):
            return speed_mps * time_s
        braked_s = min(time_s - self.brakes_at_s, speed_mps / self.braking_mps2)
        return speed_mps * (self.brakes_at_s + braked_s) - self.braking_mps2 * braked_s**2 / 2

    def position_at(self, time_s: float) -> tuple[float, float]:
        (x, z), (vx, vz) = self.position_m, self.velocity_mps
        unbraked_s = self.travelled_m(time_s) / math.hypot(vx, vz) if vx or vz else 0.0
        return x + vx * unbraked_s, z + vz * unbraked_s

    def is_braking(self, time_s: float) -> bool:
        return self.braking_mps2 > 0 and time_s >= self.brakes_at_s


@dataclass(frozen=True, slots=True)
class SceneLook:
    seed: int = 0  # places trees, houses and clouds, and seeds the sensor noise
    kerbs_m: tuple[float, float] = (-7.2, 4.9)  # x of the road's left and right edge
    pavement_m: float = 2.4
    dashed_lines_m: tuple[float, ...] = (-LANE_M / 2,)
    solid_lines_m: tuple[float, ...] = (LANE_M / 2, -LANE_M * 1.5)
    built_up: float = 0.5  # the share of roadside plots that hold a house
    asphalt: Bgr = (116, 113, 112)
    foliage: Bgr = (52, 112, 84)
    sky: Bgr = (226, 164, 104)
    haze: Bgr = (240, 228, 216)
    visibility_m: float = 600.0
    sun: tuple[float, float, float] = (-0.72, 0.54, -0.436)  # unit vector towards it
    sunshine: float = 0.8  # 0 is overcast
    exposure: float = 1.0

    def haze_share(self, distance_m: float) -> float:
        return 1 - math.exp(-max(distance_m, 0.0) / self.visibility_m)


@dataclass(frozen=True, slots=True)
class Scene:
    camera: Camera
    actors: tuple[Actor, ...]
    ego_speed_mps: float
    duration_s: float
    fps: float = 30.0
    look: SceneLook = SceneLook()

    @property
    def frame_count(self) -> int:
        """Frame i shows time i / fps."""
        return max(1, round(self.duration_s * self.fps))
