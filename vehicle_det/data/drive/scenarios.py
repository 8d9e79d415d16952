"""Ready-made scenes. In those that lead to an impact, actor 0 is the one hit, and it is at range 0 at `duration_s`."""

import math

import numpy as np

from vehicle_det.data.drive.cars import CAR_LENGTH_M
from vehicle_det.data.drive.scene import LANE_M, Actor, ActorLook, Bgr, Camera, Scene, SceneLook
from vehicle_det.data.drive.variety import random_actors, random_look

DASH_CAMERA = Camera(width=1280, height=720, focal_px=1108.5, height_m=1.4)  # 60 degrees wide
APPROACH_S = 5.0
WALK_MPS = 1.4
PARKED_RIGHT_M, PARKED_LEFT_M = 3.85, -6.2

RED, BLUE, SILVER, WHITE = (38, 34, 178), (150, 78, 34), (182, 178, 174), (238, 238, 236)
BLACK, GREEN, YELLOW = (34, 31, 30), (72, 92, 48), (50, 186, 232)


def demo_scene() -> Scene:
    """A street with all three classes that ends 1.5 s short of a stopped car."""
    speed_mps, duration_s = 8.0, 8.0
    actors = (
        Actor("car", (0.1, _behind(speed_mps * (duration_s + 1.5))), braking_mps2=1.0, look=ActorLook(SILVER, 4)),
        Actor("rider", (2.1, 13.0), (0.0, 6.0), look=ActorLook(YELLOW, 5)),
        Actor("person", (5.7, 27.0), (0.0, -WALK_MPS), math.pi, look=ActorLook(RED, 11)),
        Actor("person", (5.5, 69.0), (0.0, WALK_MPS), look=ActorLook(BLUE, 2)),
        _parked(PARKED_RIGHT_M, 14.0, BLUE, 8),
        _parked(PARKED_RIGHT_M, 42.0, WHITE, 6),
        _parked(PARKED_RIGHT_M, 49.0, RED, 13),
        _parked(PARKED_LEFT_M, 26.0, GREEN, 2),
        _oncoming(38.0, 9.0, RED, 0),
        _oncoming(92.0, 9.0, BLACK, 5),
        _oncoming(152.0, 9.0, WHITE, 7),
    )
    return Scene(DASH_CAMERA, actors, speed_mps, duration_s, look=SceneLook(seed=4))


def random_scene(rng: np.random.Generator, camera: Camera | None = None) -> Scene:
    """A street of any look that has, at time 0, road users 4 to 50 m ahead. The camera defaults to the demo's."""
    camera = camera or DASH_CAMERA
    look = random_look(rng)
    return Scene(camera, random_actors(rng, camera, look), rng.uniform(0, 14), duration_s=1.0, look=look)


def stopped_car(speed_kmh: float) -> Scene:
    speed_mps = _mps(speed_kmh)
    car = Actor("car", (0.0, _behind(speed_mps * APPROACH_S)), look=ActorLook(RED, 4))
    return Scene(DASH_CAMERA, (car,), speed_mps, APPROACH_S, look=SceneLook(seed=1))


def slower_car(speed_kmh: float) -> Scene:
    """`speed_kmh` is the closing speed: the car ahead does 20 km/h."""
    closing_mps, lead_mps = _mps(speed_kmh), _mps(20)
    car = Actor("car", (0.0, _behind(closing_mps * APPROACH_S)), (0.0, lead_mps), look=ActorLook(BLUE, 1))
    return Scene(DASH_CAMERA, (car,), lead_mps + closing_mps, APPROACH_S, look=SceneLook(seed=2))


def braking_car(speed_kmh: float) -> Scene:
    """Both drive at `speed_kmh`, 2 s apart; after 1.5 s the car ahead brakes at 4 m/s² until it stands."""
    speed_mps, braking_mps2, brakes_at_s = _mps(speed_kmh), 4.0, 1.5
    gap_m, stopping_m = 2 * speed_mps, speed_mps**2 / (2 * braking_mps2)
    hit_moving = gap_m < stopping_m
    closing_s = math.sqrt(2 * gap_m / braking_mps2) if hit_moving else (gap_m + stopping_m) / speed_mps
    car = Actor("car", (0.0, _behind(gap_m)), (0.0, speed_mps), 0.0, braking_mps2, brakes_at_s, ActorLook(SILVER, 6))
    return Scene(DASH_CAMERA, (car,), speed_mps, brakes_at_s + closing_s, look=SceneLook(seed=3))


def crossing_pedestrian(speed_kmh: float) -> Scene:
    """A person walks from the right pavement and reaches the middle of our lane when we do."""
    speed_mps, duration_s, half_width_m = _mps(speed_kmh), 4.0, 0.29
    start_m = (WALK_MPS * duration_s, speed_mps * duration_s + half_width_m)
    person = Actor("person", start_m, (-WALK_MPS, 0.0), -math.pi / 2, look=ActorLook(RED, 11))
    return Scene(DASH_CAMERA, (person,), speed_mps, duration_s, look=SceneLook(seed=5))


def passing_traffic(speed_kmh: float) -> Scene:
    """Parked and oncoming cars only; nothing is ever in our lane."""
    speed_mps, paints = _mps(speed_kmh), (WHITE, BLUE, RED, SILVER, BLACK, GREEN)
    gap_m = max(speed_mps, 7.0)
    parked = [_parked(2.9, 12 + i * gap_m, paint, i) for i, paint in enumerate(paints)]
    oncoming = [_oncoming(30 + i * 4 * gap_m, speed_mps, paint, 7 + i) for i, paint in enumerate(paints[1:4])]
    return Scene(DASH_CAMERA, (*parked, *oncoming), speed_mps, APPROACH_S, look=SceneLook(6, kerbs_m=(-7.2, 4.0)))


def _mps(speed_kmh: float) -> float:
    if not 0 < speed_kmh < math.inf:
        raise ValueError(f"speed_kmh must be a positive number, found {speed_kmh}")
    return speed_kmh / 3.6


def _behind(gap_m: float) -> float:
    """The z of the centre of a car whose tail is `gap_m` ahead."""
    return gap_m + CAR_LENGTH_M / 2


def _parked(x_m: float, z_m: float, paint: Bgr, seed: int) -> Actor:
    return Actor("car", (x_m, z_m), heading_rad=0.0 if x_m > 0 else math.pi, look=ActorLook(paint, seed))


def _oncoming(z_m: float, speed_mps: float, paint: Bgr, seed: int) -> Actor:
    return Actor("car", (-LANE_M, z_m), (0.0, -speed_mps), math.pi, look=ActorLook(paint, seed))
