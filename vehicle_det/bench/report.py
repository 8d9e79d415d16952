"""A whole run, and its JSON."""

from dataclasses import dataclass
from typing import Any

import msgspec

from vehicle_det.bench.machine import Machine
from vehicle_det.bench.measure import Measured
from vehicle_det.bench.paper import PAPER
from vehicle_det.bench.verdict import SCHEMA, Check

SPEEDS = ("fps", "latency_ms", "stages_ms", "bare_network_ms", "telemetry", "daemon", "sustained")


@dataclass(frozen=True, slots=True, eq=False)
class Report:
    date: str
    machine: Machine
    source: str
    frame_size: tuple[int, int]  # width and height
    scored_on: str | None
    results: list[Measured]  # the verdict is about the first
    broken: list[Measured]  # those of them whose speed must not be quoted
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def working(self) -> list[Measured]:
        return [result for result in self.results if result not in self.broken]

    def json(self) -> bytes:
        results = [self._record(result) for result in self.results]
        record = {
            "schema": SCHEMA,
            "passed": self.passed,
            **results[0],
            "checks": self.checks,
            "date": self.date,
            "machine": self.machine,
            "source": self.source,
            "frame_size": self.frame_size,
            "scored_on": self.scored_on,
            "paper": PAPER,
            "results": results,
        }
        return msgspec.json.format(msgspec.json.encode(record)) + b"\n"

    def _record(self, result: Measured) -> dict[str, Any]:
        broken = result in self.broken
        return msgspec.structs.asdict(result) | {"broken": broken} | dict.fromkeys(SPEEDS if broken else ())
