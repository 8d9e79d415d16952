"""Seeded textures, made once and shared by all scenes. Callers must not write to them."""

from functools import lru_cache

import cv2
import numpy as np

from vehicle_det.data.drive.scene import Floats, Pixels

TREE_KINDS = 6
TREE_PX = 384
GRAIN_PX = 512
GRAIN_LEVELS = 6


def _periodic_noise(seed: int, size: int, roughness: float, blur_px: float = 0.0) -> Floats:
    """Tileable noise of unit variance whose amplitude falls as 1 / frequency ** roughness."""
    spectrum = np.fft.rfft2(np.random.default_rng(seed).standard_normal((size, size)))
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    frequency[0, 0] = 1.0
    spectrum *= frequency**-roughness
    scale = np.fft.irfft2(spectrum).std()
    return np.asarray(np.fft.irfft2(spectrum * np.exp(-20 * (frequency * blur_px) ** 2)) / scale, np.float32)


@lru_cache(maxsize=1)
def clouds() -> Floats:
    return _periodic_noise(1, 256, 1.7)


@lru_cache(maxsize=1)
def grain() -> Pixels:
    """Ground brightness around 128, in ever softer copies stacked downwards, each with one wrapped row and column."""
    levels = [_periodic_noise(2, GRAIN_PX, 0.85, blur_px=(2**level - 1) / 2) for level in range(GRAIN_LEVELS)]
    return np.vstack([np.pad(128 + 8 * level, (0, 1), mode="wrap") for level in levels]).astype(np.uint8)


@lru_cache(maxsize=4)
def sensor_noise(width: int, height: int) -> Pixels:
    """Values from 0 to 4, in a sheet 64 pixels larger than the frame so that each frame can take another part."""
    return np.random.default_rng(3).integers(0, 5, (height + 64, width + 64, 3), dtype=np.uint8)


@lru_cache(maxsize=TREE_KINDS)
def tree(kind: int) -> tuple[Pixels, ...]:
    """A square picture of a tree, then ever smaller copies. Channels: leaf brightness, bark brightness, coverage."""
    rng = np.random.default_rng(kind)
    sheet = np.zeros((TREE_PX, TREE_PX, 3), np.uint8)
    sheet[..., 0] = 70  # edges blend towards leaf colour rather than black
    foot, fork = (TREE_PX // 2, TREE_PX), (TREE_PX // 2 + int(rng.integers(-6, 7)), int(TREE_PX * 0.62))
    cv2.line(sheet, foot, fork, (0, 110, 255), 13)
    cv2.line(sheet, (foot[0] - 4, foot[1]), (fork[0] - 4, fork[1]), (0, 190, 255), 4)
    spread = np.array((rng.uniform(0.26, 0.38), 0.3))
    boughs = rng.standard_normal((70, 3))
    boughs *= rng.uniform(0.6, 1, (70, 1)) / np.linalg.norm(boughs, axis=1, keepdims=True)
    for bough in boughs[np.argsort(boughs[:, 2])]:
        centre = (np.array((0.5, 0.42)) + bough[:2] * spread) * TREE_PX
        if bough[2] < 0:
            cv2.line(sheet, fork, (int(centre[0]), int(centre[1])), (0, 80, 255), 2)
        leaves = rng.normal(0, 0.45, (170, 2)).clip(-1.1, 1.1)
        lit = 112 + bough @ (-22, -34, 24) + leaves @ (-22, -58) + rng.normal(0, 17, len(leaves))
        places = (centre + leaves * (34, 27)).astype(int).tolist()
        for place, brightness in zip(places, lit.clip(18, 255).tolist(), strict=True):
            cv2.circle(sheet, place, 2, (brightness, 0, 255), -1)
    sizes = [TREE_PX >> level for level in range(5)]
    return tuple(np.asarray(cv2.resize(sheet, (size, size), interpolation=cv2.INTER_AREA), np.uint8) for size in sizes)
