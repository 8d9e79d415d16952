"""A benchmark made of parts that run singly. Each part gives a table, and has its place in the manual."""

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bench import pages
from vehicle_det.bench.machine import describe_machine
from vehicle_det.bench.sysfs import UNKNOWN

PAGE = pages.ROOT / "docs" / "benchmarks.md"


@dataclass(frozen=True, slots=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


def parse(parser: argparse.ArgumentParser, names: Iterable[str]) -> argparse.Namespace:
    parser.add_argument("--part", choices=list(names), nargs="+", default=list(names), help="run just these")
    parser.add_argument("--save", action="store_true", help="replace its results in bench/results/ and in the manual")
    return parser.parse_args()


def as_text(table: Table) -> str:
    machine = describe_machine()
    where = [machine.board] * (machine.jetpack != UNKNOWN) + [machine.gpu] * (machine.gpu != UNKNOWN)
    hardware = ", ".join([*where, f"{machine.cores} cores of {machine.cpu}"])
    return pages.table(table.header, table.rows) + "\n\n" + f"{table.note} Measured on {hardware}.".strip()


def run(
    prefix: str, parts: dict[str, Callable[..., Table | str]], arguments: argparse.Namespace, *inputs: object
) -> list[str]:
    """Returns the parts that failed. One that cannot run on this machine gives the reason instead of a table."""
    failed = []
    for name in arguments.part:
        start_s = time.monotonic()
        try:
            outcome = parts[name](*inputs)
        except Exception:  # the other parts are still worth their minutes
            failed.append(name)
            outcome = f"failed\n{traceback.format_exc()}"
        if isinstance(outcome, Table):
            print(f"## {name}\n\n{as_text(outcome)}\n", flush=True)
            if arguments.save:
                pages.save(f"{prefix}-{name}", machine=describe_machine(), table=outcome)
                pages.rewrite(PAGE, f"{prefix}-{name}", as_text(outcome))
            outcome = f"{time.monotonic() - start_s:.0f} s"
        print(f"{name}: {outcome}", file=sys.stderr)
    return failed


def finish(failed: Sequence[str]) -> None:
    if failed:
        sys.exit(f"These failed, as shown above: --part {' '.join(failed)}")
