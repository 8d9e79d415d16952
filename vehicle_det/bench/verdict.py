"""Pass or fail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from vehicle_det.bench.cases import Setup
from vehicle_det.bench.measure import Measured
from vehicle_det.bench.paper import PAPER
from vehicle_det.core.errors import ConfigError
from vehicle_det.core.files import read_text

SCHEMA = 1
MAX_BASELINE_BYTES = 16 << 20

Speeds = dict[str, float]  # by `Check.figure`


class Check(msgspec.Struct, frozen=True):
    subject: str
    figure: str  # FPS, sustained FPS, mAP50, or what shows that a run is void
    found: float
    floor: float
    against: str  # where the floor comes from
    passed: bool


@dataclass(frozen=True, slots=True)
class Standard:
    """The user's floor, an earlier result, or both, take the place of the paper's figure."""

    min_fps: float | None
    earlier: dict[Setup, Speeds]
    tolerance_percent: float
    min_map50: float

    def judge(self, results: Sequence[Measured]) -> list[Check]:
        """The floor is for the first result. Any result fails by being broken, void, or slower than it was."""
        checks = []
        for result in results:
            figures = [
                (figure, found, *floor)
                for figure, found in ({} if self.is_broken(result) else _speeds(result)).items()
                for floor in self._floors(result, figure, is_first=result is results[0])
            ]
            if result.map50 is not None:
                figures.append(("mAP50", result.map50, self.min_map50, "the least that counts as working"))
            figures += _shortfalls(result)
            checks += [Check(str(result.setup), *each, passed=each[1] >= each[2]) for each in figures]
        return checks

    def is_broken(self, result: Measured) -> bool:
        return result.map50 is not None and result.map50 < self.min_map50

    def _floors(self, result: Measured, figure: str, is_first: bool) -> Iterator[tuple[float, str]]:
        if speeds := self.earlier.get(result.setup):
            fps = speeds.get(figure, speeds["FPS"])
            floor = round(fps * (1 - self.tolerance_percent / 100), 2)
            yield floor, f"the earlier {fps:g}, less {self.tolerance_percent:g}%"
        if is_first and self.min_fps is not None:
            yield self.min_fps, "your floor"
        elif is_first and not self.earlier:
            row, likeness = PAPER.row_for(result.name), "like for like" if result.like_for_like else "not like for like"
            yield row.fps, f"the paper's {row.title} on an {PAPER.gpu}; {likeness}"


def _shortfalls(result: Measured) -> Iterator[tuple[str, float, float, str]]:
    """Runs that prove nothing, however fast they were."""
    if result.daemon.blind and not result.daemon.frames:
        yield "frames with sight", 0, 1, f"the daemon was blind throughout: {', '.join(result.daemon.blind)}"
    if result.sustained and result.sustained.interrupted:
        yield "whole sustained runs", 0, 1, "it was interrupted"


class _Sustained(msgspec.Struct):
    slowest_fps: Annotated[float, msgspec.Meta(gt=0)]
    interrupted: bool = False


class _Earlier(msgspec.Struct):
    name: str
    precision: str
    input_size: tuple[int, int]
    fps: Annotated[float, msgspec.Meta(gt=0)] | None  # None if it was broken
    sustained: _Sustained | None = None


class _Baseline(msgspec.Struct):
    schema: Literal[1]
    results: list[_Earlier]


def read_baseline(path: Path, wanted: Setup) -> dict[Setup, Speeds]:
    """The speeds of each set-up in a file that `--json` wrote. `wanted` must be among them."""
    try:
        results = msgspec.json.decode(read_text(path, MAX_BASELINE_BYTES, ConfigError), type=_Baseline).results
    except (msgspec.DecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not a result of this release's `bench --json`: {error}") from error
    # Reversed, so that of two files of one model the first counts, as it did for that run's verdict.
    earlier = {Setup(each.name, each.precision, each.input_size): _speeds(each) for each in results[::-1] if each.fps}
    if any(each.sustained and each.sustained.interrupted for each in results):
        raise ConfigError(f"{path} is of an interrupted run, whose board may not have been warm yet")
    if wanted not in earlier:
        raise ConfigError(f"{path} has no speed for {wanted}; it has: {', '.join(map(str, earlier)) or 'none'}")
    return earlier


def _speeds(result: Measured | _Earlier) -> Speeds:
    return {"FPS": result.fps or 0.0} | ({"sustained FPS": result.sustained.slowest_fps} if result.sustained else {})
