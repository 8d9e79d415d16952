"""From the models, precisions and sizes that were asked for to the detectors to time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import NamedTuple

from vehicle_det.bench.paper import PAPER
from vehicle_det.bench.timing import TimedDetector
from vehicle_det.core.errors import ConfigError
from vehicle_det.core.spec import Precision
from vehicle_det.infer.catalog import onnx_path, shipped_names
from vehicle_det.infer.detector import network_hw
from vehicle_det.infer.selection import Backend
from vehicle_det.stream.secrets import printable

log = logging.getLogger(__name__)

Shape = tuple[int, int]


class Setup(NamedTuple):
    """What two results must share to be compared."""

    name: str  # that the model gives itself
    precision: str
    input_size: Shape  # width and height

    def __str__(self) -> str:
        return f"{self.name} in {self.precision.upper()} at {self.input_size[0]}x{self.input_size[1]}"


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    model: str  # as the user named it
    setup: Setup
    detector: TimedDetector


def default_models() -> list[str]:
    return [PAPER.main_model, *(name for name in shipped_names() if name != PAPER.main_model)]


def plan(
    models: Sequence[str],
    precisions: Sequence[Precision],
    sizes_hw: Sequence[Shape | None],
    frame_hw: Shape,
    backend: Backend,
    threads: int | None,
    must_have_each: bool = True,
) -> list[Case]:
    """Each combination that exists, in the order given. No engine is built yet. A size of None follows the frame."""
    cases: dict[tuple[str, Setup], Case] = {}
    lacking = []
    for model in models:
        files = _files(model, precisions, backend)
        found = [case for file, runtime in files for case in _sized(model, file, sizes_hw, frame_hw, runtime, threads)]
        found = [case for case in found if not precisions or case.setup.precision in precisions]
        cases |= {(model, case.setup): case for case in found}
        had = {case.setup.precision for case in found}
        for precision in (each for each in precisions if each not in had):
            lacking.append(f"{model} has no {precision.upper()} file; `vehicle-det export` makes one")
        if not found and must_have_each:
            raise ConfigError(lacking[-1])
    if not cases:
        raise ConfigError(lacking[0])
    for note in lacking:
        log.info("Left out: %s", note)
    return list(cases.values())


def _files(model: str, precisions: Sequence[Precision], backend: Backend) -> Iterator[tuple[str | Path, Backend]]:
    """To ask for INT8 is to ask for the CPU, on a Jetson too."""
    if not precisions or model not in shipped_names():
        yield model, backend
        return
    for precision in precisions:
        if (file := onnx_path(model, precision)).is_file():
            yield file, "onnxruntime" if (precision, backend) == ("int8", "auto") else backend


def _sized(
    model: str,
    file: str | Path,
    sizes_hw: Sequence[Shape | None],
    frame_hw: Shape,
    backend: Backend,
    threads: int | None,
) -> Iterator[Case]:
    for asked_hw in sizes_hw or [None]:
        detector = TimedDetector(file, threads=threads, backend=backend)
        spec = detector.spec
        if not sizes_hw and PAPER.own_row(spec.name) and not spec.fixed_hw:
            asked_hw = PAPER.input_size[::-1]
        height, width = input_hw = asked_hw or network_hw(spec, frame_hw)
        least_h, least_w = network_hw(spec, (1, spec.long_side))
        if spec.fixed_hw not in (None, input_hw):
            raise ConfigError(f"{model} takes only {least_w}x{least_h}; export it with no --size to try other sizes")
        if spec.precision == "fp16" and prod(input_hw) < least_h * least_w:  # it returns a fixed number of candidates
            raise ConfigError(f"{model} in FP16 needs {least_h * least_w:,} pixels, and {width}x{height} has fewer")
        detector.fix_input(input_hw)
        yield Case(printable(model), Setup(spec.name, spec.precision, (width, height)), detector)
