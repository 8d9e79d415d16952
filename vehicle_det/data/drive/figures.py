"""People on foot and on bicycles, facing +z and posed by how far they have travelled."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from vehicle_det.data.drive.mesh import Mesh, Surface, join, tube
from vehicle_det.data.drive.scene import ActorLook

Point = tuple[float, float]  # (y, z): limbs swing in planes along the direction of travel

STRIDE_M = 1.45
PEDAL_TURN_M = 4.5
THIGH_M = SHIN_M = 0.43
TROUSERS = ((84, 56, 40), (36, 33, 32), (120, 88, 62), (70, 68, 70), (104, 132, 150), (52, 38, 30), (170, 170, 168))
SKINS = ((140, 165, 215), (118, 148, 196), (84, 112, 158), (56, 74, 108), (150, 174, 222))
HAIRS = ((24, 24, 28), (34, 48, 72), (80, 128, 160), (28, 34, 46), (160, 160, 162))
FRAMES = ((40, 38, 38), (170, 168, 165), (40, 40, 160), (140, 80, 30))
DARK: Surface = (28, 27, 27, 0.0)


@dataclass(frozen=True, slots=True)
class Outfit:
    top: Surface
    forearm: Surface
    trousers: Surface
    skin: Surface
    hair: Surface
    shoes: Surface
    backpack: bool


def person_mesh(look: ActorLook, travelled_m: float, walking: bool) -> Mesh:
    outfit = _outfit(look)
    phase = 2 * math.pi * travelled_m / STRIDE_M + look.seed
    effort = 1.0 if walking else 0.15
    legs, arms = [], []
    for beat in (phase, phase + math.pi):
        swing = effort * (0.4 * math.sin(beat) + 0.08)
        knee = _reach((0.0, 0.0), swing, THIGH_M)
        legs.append((knee, _reach(knee, swing - effort * (0.12 + 0.85 * max(0, math.cos(beat + 0.5)) ** 2), SHIN_M)))
        arms.append(-0.35 * effort * math.sin(beat))
    hip = (0.07 - min(ankle[0] for _, ankle in legs), 0.0)  # the lower foot stands on the ground
    parts = _trunk(outfit, hip, lean=0.03)
    for side, (knee, ankle), swing in zip((-1, 1), legs, arms, strict=True):
        shoulder = (hip[0] + 0.5, 0.01)
        elbow = _reach(shoulder, swing - 0.05, 0.3)
        parts.append(_leg(outfit, side, hip, (knee[0] + hip[0], knee[1]), (ankle[0] + hip[0], ankle[1])))
        parts.append(_arm(outfit, side, shoulder, elbow, _reach(elbow, swing + 0.35, 0.26)))
    return join(parts)


def rider_mesh(look: ActorLook, travelled_m: float) -> Mesh:
    outfit = _outfit(look)
    hip, lean = (0.98, -0.26), 0.3 + 0.1 * (look.seed % 4)
    shoulder = _reach(hip, math.pi - lean, 0.49)
    hand = (1.06, 0.36)
    elbow = ((shoulder[0] + hand[0]) / 2 - 0.04, (shoulder[1] + hand[1]) / 2 - 0.04)
    parts = [_bicycle(look.seed % len(FRAMES)), *_trunk(outfit, hip, lean)]
    for side in (-1, 1):
        ankle = _reach((0.37, -0.12), side * math.pi / 2 - 2 * math.pi * travelled_m / PEDAL_TURN_M + look.seed, 0.16)
        slope = math.atan2(ankle[1] - hip[1], hip[0] - ankle[0])
        knee = _reach(hip, slope + math.acos(math.dist(hip, ankle) / (THIGH_M + SHIN_M)), THIGH_M)
        parts += [_leg(outfit, side, hip, knee, ankle), _arm(outfit, side, shoulder, elbow, hand)]
    return join(parts)


@lru_cache(maxsize=64)
def _outfit(look: ActorLook) -> Outfit:
    rng = np.random.default_rng(look.seed)
    trousers, skin, hair = (options[rng.integers(len(options))] for options in (TROUSERS, SKINS, HAIRS))
    return Outfit(
        top=(*look.colour, 0.0),
        forearm=(*(skin if rng.random() < 0.35 else look.colour), 0.0),
        trousers=(*trousers, 0.0),
        skin=(*skin, 0.0),
        hair=(*hair, 0.0),
        shoes=DARK if rng.random() < 0.7 else (205, 205, 205, 0.0),
        backpack=rng.random() < 0.3,
    )


def _reach(start: Point, angle_rad: float, length_m: float) -> Point:
    """An angle of 0 hangs straight down; a positive one swings forward."""
    return start[0] - length_m * math.cos(angle_rad), start[1] + length_m * math.sin(angle_rad)


def _trunk(outfit: Outfit, hip: Point, lean: float) -> list[Mesh]:
    spine = ((-0.09, 0.12, 0.08), (0.0, 0.18, 0.12), (0.04, 0.185, 0.128), (0.2, 0.168, 0.118), (0.38, 0.188, 0.13),
             (0.5, 0.2, 0.1), (0.56, 0.11, 0.07), (0.585, 0.05, 0.05))  # fmt: skip
    torso = [(0, *_reach(hip, math.pi - lean, along), wide, deep) for along, wide, deep in spine]
    y, z = _reach(hip, math.pi - lean, 0.56)
    skull = ((0.0, 0.05, 0.05), (0.05, 0.048, 0.055), (0.09, 0.07, 0.088), (0.15, 0.082, 0.1), (0.2, 0.084, 0.102),
             (0.25, 0.06, 0.075), (0.275, 0.0, 0.0))  # fmt: skip
    head = np.zeros((6, 8, 4)) + outfit.skin
    head[4:] = head[2:, 4:] = head[3, [0, 3]] = outfit.hair
    parts = [
        tube(torso, [[outfit.trousers]] * 2 + [[outfit.top]] * 5),
        tube([(0, y + up, z + 0.02, wide, deep) for up, wide, deep in skull], head),
    ]
    if outfit.backpack:
        bag = ((0.1, 0.02, 0.01), (0.13, 0.14, 0.08), (0.42, 0.13, 0.07), (0.48, 0.02, 0.01))
        back = (hip[0] + 0.16 * math.sin(lean), hip[1] - 0.16 * math.cos(lean))
        parts.append(tube([(0, *_reach(back, math.pi - lean, up), *radii) for up, *radii in bag], outfit.trousers))
    return parts


def _leg(outfit: Outfit, side: int, hip: Point, knee: Point, ankle: Point) -> Mesh:
    x, (y, z) = side * 0.11, ankle
    calf = (0.65 * knee[0] + 0.35 * y, 0.65 * knee[1] + 0.35 * z - 0.01)
    joints = [(side * 0.085, *hip, 0.095, 0.11), (x, *knee, 0.066, 0.07), (x, *calf, 0.063, 0.068),
              (x, y + 0.02, z, 0.048, 0.052), (x, y - 0.025, z, 0.05, 0.07), (x, y - 0.04, z + 0.13, 0.048, 0.03),
              (x, y - 0.05, z + 0.2, 0.0, 0.0)]  # fmt: skip
    return tube(joints, [[outfit.trousers]] * 3 + [[outfit.shoes]] * 3, sides=6)


def _arm(outfit: Outfit, side: int, shoulder: Point, elbow: Point, wrist: Point) -> Mesh:
    palm, tip = ((wrist[0] + (wrist[0] - elbow[0]) * k, wrist[1] + (wrist[1] - elbow[1]) * k) for k in (0.2, 0.45))
    x = side * 0.245
    joints = [(side * 0.16, shoulder[0] + 0.035, shoulder[1], 0.02, 0.02), (side * 0.2, *shoulder, 0.058, 0.064),
              (x, *elbow, 0.048, 0.05), (x, *wrist, 0.035, 0.035), (x, *palm, 0.03, 0.042),
              (x, *tip, 0.012, 0.02)]  # fmt: skip
    return tube(joints, [[outfit.top]] * 2 + [[outfit.forearm]] + [[outfit.skin]] * 2, sides=6)


@lru_cache(maxsize=len(FRAMES))
def _bicycle(frame_index: int) -> Mesh:
    rear, front, crank, seat, head = (0.35, -0.54), (0.35, 0.54), (0.3, -0.1), (0.84, -0.26), (0.88, 0.37)
    bars = ((rear, crank), (rear, seat), (crank, seat), (crank, head), (seat, head), (front, (1.04, 0.33)))
    paint = (*FRAMES[frame_index], 0.3)
    parts = [tube([(0, *a, 0.024, 0.024), (0, *b, 0.024, 0.024)], paint, sides=4) for a, b in bars]
    for hub in (rear, front):
        rim = [(0, *_reach(hub, step * math.pi / 8, 0.322), 0.03, 0.028) for step in range(17)]
        parts.append(tube(rim, DARK, sides=4))
    parts.append(tube([(0, 1.02, 0.38, 0.3, 0.02), (0, 1.055, 0.38, 0.3, 0.02)], DARK, sides=4))
    parts.append(tube([(0, 0.73, -0.78, 0.07, 0.02), (0, 0.73, -0.3, 0.07, 0.02)], DARK, sides=4))
    parts.append(tube([(0, 0.66, -0.8, 0.05, 0.02), (0, 0.73, -0.8, 0.05, 0.02)], (30, 30, 220, 0.0), sides=4))
    return join(parts)
