"""Line charts, laid out for the page to draw as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 400, 240  # of the plotted area
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#8c8c3a")
MEAN_COLOUR = "currentColor"
MAX_POINTS = 400
MAX_DOTS = 12  # a line of so few points shows them


class Line(NamedTuple):
    name: str
    colour: str
    dashed: bool
    x: ArrayLike
    y: ArrayLike


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    x_name: str
    y_name: str
    x_ticks: list[tuple[float, str]]  # place and text
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[Line, list[tuple[float, float]]]]
    note: str


def chart(title: str, axes: tuple[str, str], lines: Sequence[Line], top: float | None = None, note: str = "") -> Chart:
    """Both axes start at zero. `top` fixes the end of the y axis."""
    points = [_points(line) for line in lines]
    x_end, y_end = np.concatenate([*points, np.zeros((1, 2))]).max(axis=0)
    x_ticks, y_ticks = _ticks(x_end), _ticks(top or y_end)
    scale = np.array([WIDTH / x_ticks[-1], -HEIGHT / y_ticks[-1]])
    placed = [[(x, y) for x, y in (each * scale + (0, HEIGHT)).round(1).tolist()] for each in points]
    return Chart(
        title,
        *axes,
        [(round(tick * scale[0], 1), f"{tick:g}") for tick in x_ticks],
        [(round(tick * scale[1] + HEIGHT, 1), f"{tick:g}") for tick in y_ticks],
        list(zip(lines, placed, strict=True)),
        note,
    )


def _points(line: Line) -> np.ndarray:
    points = np.array([line.x, line.y], float).T
    points = points[np.isfinite(points).all(axis=1)]
    return points[:: len(points) // MAX_POINTS + 1]


def _ticks(end: float) -> list[float]:
    """Round values from zero that reach `end` in at most seven steps."""
    end = end if end > 0 else 1
    unit = 10.0 ** math.floor(math.log10(end / 7))
    step = next(unit * factor for factor in (1, 2, 5, 10) if end <= 7 * unit * factor)
    return [step * index for index in range(math.ceil(end / step - 1e-9) + 1)]
