"""The sweep's inputs, its clocks, and its judgement of growth."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice, pairwise
from pathlib import Path
from tempfile import mkdtemp

import cv2
import msgspec

from bench.parts import Table
from bench.workloads import resized
from tests.stream.clips import write_clip
from vehicle_det.core.letterbox import Pixels
from vehicle_det.stream.sources.video_file import open_video

HELD_FRAMES, KITTI_HW = 30, (375, 1242)
MAX_GROWTH = 1.25  # what is over 1 allows for noise


@dataclass(frozen=True, slots=True)
class Row:
    feature: str
    costs_s: Sequence[float]
    works: Sequence[float] | None = None  # where they are not the table's


@dataclass
class Rig:
    clip: Path
    scratch: Path
    most: int
    gaps: list[str] = field(default_factory=list)

    @property
    def counts(self) -> tuple[int, int, int]:
        return 1, self.most // 10, self.most

    @cached_property
    def frames(self) -> list[Pixels]:
        return [frame.bgr for frame in islice(open_video(self.clip, None).frames(), HELD_FRAMES)]

    @cached_property
    def _jpegs(self) -> list[bytes]:
        return [cv2.imencode(".jpg", bgr)[1].tobytes() for bgr in resized(self.frames, KITTI_HW)]

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def pictures(self, count: int, folder: Path) -> Path:
        """Fills a folder with JPEG files of KITTI's size."""
        folder.mkdir(parents=True, exist_ok=True)
        for index, jpeg in enumerate(islice(cycle(self._jpegs), count)):
            (folder / f"road_{index}.jpg").write_bytes(jpeg)
        return folder

    def video(self, frames: Sequence[Pixels]) -> Path:
        return write_clip(self.folder() / "clip.mp4", frames, options={"preset": "ultrafast"})

    def config(self, **tables: object) -> Path:
        """A file for `--config`."""
        lines = (f"{name} = {_toml(value)}\n" for name, value in tables.items())
        (path := self.folder() / "config.toml").write_text("".join(lines))
        return path

    def command_s(self, *arguments: object) -> float:
        return self.python_s("-m", "vehicle_det", *arguments)

    def python_s(self, *arguments: object) -> float:
        """Processor seconds of a new process, in all its threads."""
        before_s = children_s()
        ended = subprocess.run(
            [sys.executable, *map(str, arguments)], cwd=self.folder(), capture_output=True, text=True
        )
        if ended.returncode:
            raise RuntimeError(f"{ended.args} failed: {ended.stderr}")
        return children_s() - before_s

    def table(
        self, title: str, columns: Sequence[str], works: Sequence[float], rows: Iterable[Row], note: str
    ) -> Table:
        cells = []
        for row in rows:
            steps = pairwise(zip(row.costs_s, row.works or works, strict=True))
            growth = max(cost / earlier * less / more for (earlier, less), (cost, more) in steps)
            if growth > MAX_GROWTH:
                self.gaps.append(f"{row.feature}: the cost grows {growth:.1f} times as fast as the work ({title})")
            cells.append((row.feature, *map(duration, row.costs_s), f"{growth:.2f}{' **!**' * (growth > MAX_GROWTH)}"))
        return Table((title, *columns, "Growth"), cells, note)


def call_s(call: Callable[[], object], seconds: float = 0.1) -> float:
    """Processor seconds of a call, in all threads. A short call is repeated, and its first run left out."""
    marks_s = [time.process_time()]
    while marks_s[-1] - marks_s[0] < seconds:
        call()
        marks_s.append(time.process_time())
    marks_s = marks_s[len(marks_s) > 2 :]
    return (marks_s[-1] - marks_s[0]) / (len(marks_s) - 1)


def children_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else msgspec.json.encode(value).decode()
