"""Random streets and road users."""

import math

import numpy as np
from numpy.typing import ArrayLike

from vehicle_det.data.drive.scene import LABELS, LANE_M, Actor, ActorLook, Bgr, Camera, Label, SceneLook

RANGE_M = (4.0, 50.0)
HALF_SIZE_M = {"car": (0.92, 2.0), "person": (0.35, 0.6), "rider": (0.35, 0.9)}  # across and along
SPEED_MPS = {"car": (4.0, 14.0), "person": (0.9, 1.7), "rider": (3.0, 7.0)}


def random_look(rng: np.random.Generator) -> SceneLook:
    lanes_left, lanes_right = int(rng.choice([0, 1, 1, 1, 2])), int(rng.choice([0, 0, 1]))
    lines = [LANE_M * (lane + 0.5) for lane in range(-lanes_left - 1, lanes_right + 1)]
    sunshine, azimuth, elevation = rng.uniform(0, 1), rng.uniform(0, 2 * math.pi), rng.uniform(0.45, 1.2)
    haze = rng.uniform(200, 250) + rng.uniform(-0.7, 1) * np.array((12, 0, -12))
    blue = min(1.0, sunshine * rng.uniform(0.5, 1.6))
    return SceneLook(
        seed=int(rng.integers(2**31)),
        kerbs_m=(lines[0] - rng.uniform(0.3, 3), lines[-1] + rng.uniform(0.3, 3.4)),
        pavement_m=rng.uniform(1.5, 4),
        dashed_lines_m=tuple(lines[1:-1]) if rng.random() < 0.85 else (),
        solid_lines_m=(lines[0], lines[-1]) if rng.random() < 0.6 else (),
        built_up=float(np.clip(rng.uniform(-0.2, 1.2), 0, 1)),
        asphalt=_bgr(rng.uniform(70, 160) + rng.uniform(-4, 4, 3)),
        foliage=_bgr(rng.uniform((35, 85, 55), (70, 125, 115))),
        sky=_bgr(haze * 0.92 * (1 - blue) + np.array((228, 160, 98)) * blue),
        haze=_bgr(haze),
        visibility_m=math.exp(rng.uniform(math.log(180), math.log(1500))),
        sun=(math.cos(elevation) * math.sin(azimuth), math.sin(elevation), math.cos(elevation) * math.cos(azimuth)),
        sunshine=sunshine,
        exposure=rng.uniform(0.75, 1.3),
    )


def random_actors(rng: np.random.Generator, camera: Camera, look: SceneLook) -> tuple[Actor, ...]:
    """One of each class and up to seven more, none touching another at time 0."""
    labels = [*LABELS, *(LABELS[i] for i in rng.choice(3, int(rng.integers(8)), p=(0.62, 0.24, 0.14)))]
    actors: list[Actor] = []
    for label in labels:
        candidates = (_random_actor(rng, label, camera, look) for _ in range(20))
        if actor := next((a for a in candidates if not any(_touch(a, other) for other in actors)), None):
            actors.append(actor)
    return tuple(actors)


def _random_actor(rng: np.random.Generator, label: Label, camera: Camera, look: SceneLook) -> Actor:
    crossing = rng.random() < (0.5 if label == "person" else 0.15)
    heading = rng.uniform(0, 2 * math.pi) if crossing else math.pi * (rng.random() < 0.4) + rng.normal(0, 0.04)
    scale = rng.uniform(0.92, 1.12) if label == "car" else rng.uniform(0.88, 1.07)
    half_x, half_z = _half_extent(label, heading, scale)
    # Halfway between even in distance and even in size on the picture.
    z_m = rng.uniform(math.sqrt(RANGE_M[0]), math.sqrt(RANGE_M[1] - 0.6)) ** 2 + half_z
    margin_m = look.pavement_m - 0.5 if label == "person" else 0.8 - half_x
    view_m = z_m * camera.width / 2 / camera.focal_px
    left_m, right_m = max(look.kerbs_m[0] - margin_m, -view_m), min(look.kerbs_m[1] + margin_m, view_m)
    speed = rng.uniform(*SPEED_MPS[label]) if rng.random() < 0.8 else 0.0
    return Actor(
        label,
        position_m=(left_m + (right_m - left_m) * rng.random(), z_m),
        velocity_mps=(speed * math.sin(heading), speed * math.cos(heading)),
        heading_rad=heading,
        braking_mps2=3.0 if label == "car" and rng.random() < 0.25 else 0.0,
        look=ActorLook(_random_colour(rng), int(rng.integers(2**16)), scale),
    )


def _random_colour(rng: np.random.Generator) -> Bgr:
    if rng.random() < 0.45:
        return _bgr(rng.uniform(20, 245) + rng.uniform(-6, 6, 3))
    return _bgr(25 + rng.random(3) ** 2 * rng.uniform(90, 230))


def _half_extent(label: Label, heading_rad: float, scale: float) -> tuple[float, float]:
    (across, along), cos, sin = HALF_SIZE_M[label], abs(math.cos(heading_rad)), abs(math.sin(heading_rad))
    return scale * (across * cos + along * sin), scale * (across * sin + along * cos)


def _touch(a: Actor, b: Actor) -> bool:
    reach_a, reach_b = (_half_extent(actor.label, actor.heading_rad, actor.look.scale) for actor in (a, b))
    return all(abs(a.position_m[axis] - b.position_m[axis]) < reach_a[axis] + reach_b[axis] + 0.1 for axis in (0, 1))


def _bgr(values: ArrayLike) -> Bgr:
    blue, green, red = np.clip(np.asarray(values), 0, 255)
    return int(blue), int(green), int(red)
