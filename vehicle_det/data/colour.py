"""Augmentation that moves no box: other cameras, other light."""

import math
from typing import Annotated, cast

import cv2
import msgspec
import numpy as np

from vehicle_det.core.letterbox import Pixels

_LUMA = np.tile([0.114, 0.587, 0.299], (3, 1))
_LEVELS = np.linspace(0, 1, 256)
_NOISE_SIDE = 512
_NOISE = np.random.default_rng(0).normal(128, 32, (_NOISE_SIDE, _NOISE_SIDE, 3)).clip(0, 255).astype(np.uint8)

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Colour(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`jitter` scales the spread of saturation, tint, gain and gamma. The rest are chances per picture."""

    jitter: Share = 1.0
    hue: Share = 0.25
    grey: Share = 0.12
    night: Share = 0.1
    blur: Share = 0.12
    noise: Share = 0.15
    jpeg: Share = 0.08
    shade: Share = 0.0


def recolour(bgr: Pixels, colour: Colour, rng: np.random.Generator) -> Pixels:
    night = rng.random() < colour.night
    image = cv2.LUT(cv2.transform(bgr, _channel_mix(colour, rng)), _tone_curve(colour.jitter, night, rng))
    if night:
        _add_glare(cast(Pixels, image), rng)
    if colour.shade and rng.random() < colour.shade:
        image = cv2.multiply(image, _shade(image.shape[0], image.shape[1], rng), scale=1 / 128)
    if rng.random() < colour.blur:
        image = cv2.GaussianBlur(image, (5, 5), sigmaX=rng.uniform(0.4, 1.3), sigmaY=rng.uniform(0.4, 1.0))
    if rng.random() < colour.noise:
        strength = rng.uniform(2, 9) / 32
        image = cv2.addWeighted(image, 1, _noise(image.shape[0], image.shape[1], rng), strength, -128 * strength)
    if rng.random() < colour.jpeg:
        packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        return cast(Pixels, cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return cast(Pixels, image)


def _channel_mix(colour: Colour, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < colour.grey:
        return _LUMA
    mix = _LUMA + np.exp(rng.uniform(-0.7, 0.45) * colour.jitter) * (np.eye(3) - _LUMA)
    if rng.random() < colour.hue:
        mix = mix[rng.permutation(3)]
    return np.asarray(mix * np.exp(rng.normal(0, 0.06 * colour.jitter, (3, 1))))


def _tone_curve(jitter: float, night: bool, rng: np.random.Generator) -> Pixels:
    gamma, gain = math.exp(rng.uniform(-0.5, 0.4) * jitter), math.exp(rng.uniform(-0.4, 0.25) * jitter)
    haze = 0.25 * jitter * rng.random() ** 3
    if night:
        gamma, gain, haze = rng.uniform(1.0, 1.8), rng.uniform(0.2, 0.55), rng.uniform(0, 0.05)
    return np.asarray(255 * (haze + (1 - haze) * gain * _LEVELS**gamma) + 0.5).clip(0, 255).astype(np.uint8)


def _add_glare(image: Pixels, rng: np.random.Generator) -> None:
    """Lamps with halos, drawn small and enlarged."""
    height, width = image.shape[:2]
    lamps = np.zeros((height // 4 + 1, width // 4 + 1, 3), np.uint8)
    for _ in range(rng.integers(0, 7)):
        centre = int(rng.integers(lamps.shape[1])), int(rng.integers(lamps.shape[0]))
        cv2.circle(lamps, centre, int(rng.integers(0, 3)), (*sorted(rng.uniform(40, 255, 2).tolist()), 255), -1)
    glow = cv2.addWeighted(lamps, 0.7, cv2.GaussianBlur(lamps, (0, 0), 2.5), 1.5, 0)
    cv2.add(image, cv2.resize(glow, (width, height)), dst=image)


def _shade(height: int, width: int, rng: np.random.Generator) -> Pixels:
    """Patches of sun and shadow, as gains in 128ths."""
    cells = rng.integers(0, 256, rng.integers(2, 7, 2).tolist(), np.uint8)
    field = cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC)
    edge = (_LEVELS - rng.uniform(0.3, 0.7)) * rng.uniform(2, 20) + 0.5
    gains = np.interp(edge, [0, 1], [rng.uniform(35, 100), rng.uniform(120, 190)]).astype(np.uint8)
    return cast(Pixels, cv2.cvtColor(cv2.LUT(field, gains), cv2.COLOR_GRAY2BGR))


def _noise(height: int, width: int, rng: np.random.Generator) -> Pixels:
    """A window on one stored field, which is many times cheaper than fresh draws."""
    top, left = rng.integers(_NOISE_SIDE // 2, size=2)
    window = _NOISE[top : top + height, left : left + width]
    grow_h, grow_w = height - window.shape[0], width - window.shape[1]
    return cast(Pixels, cv2.copyMakeBorder(window, 0, grow_h, 0, grow_w, cv2.BORDER_WRAP))
