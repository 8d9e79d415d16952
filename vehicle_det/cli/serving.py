"""What `run` and `demo` share: the process's settings, its signals, and the last words of a run."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from vehicle_det.cli.options import MAX_SIDE_PX
from vehicle_det.core.errors import VehicleDetError

if TYPE_CHECKING:
    from vehicle_det.stream.daemon import Daemon

log = logging.getLogger(__name__)

Jsonl = Annotated[str | None, typer.Option("--jsonl", metavar="PATH|-", help="Write records here.")]
Video = Annotated[str | None, typer.Option("--video", metavar="PATH", help="Write annotated video here.")]


class Stop(threading.Event):
    interrupted = False


def prepare_process() -> None:
    """OpenCV reads these as it loads, so this comes before importing it."""
    os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(MAX_SIDE_PX**2)  # refuses a picture by its header
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # it would log pipelines, with their passwords
    # Its threads, and those behind numpy, gain nothing on a frame this small and would spin against the network's.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """SIGTERM or Ctrl-C asks for an orderly stop. A second Ctrl-C does not wait."""
    stop = Stop()

    def ask(number: int, _: object) -> None:
        stop.interrupted = number == signal.SIGINT
        signal.signal(number, signal.SIG_DFL if stop.interrupted else signal.SIG_IGN)
        stop.set()

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def serve(daemon: "Daemon", stop: Stop) -> None:
    """Raises if the results of a recording are not whole."""
    start_s = time.monotonic()
    problems = daemon.serve(stop)
    if not problems:
        log.info("%s", _totals(daemon, time.monotonic() - start_s))
    for outlet in daemon.outlets:
        if outlet.dropped and not outlet.hung_up:
            log.warning("The %s output dropped %d results", outlet.name, outlet.dropped)
    for problem in problems[1:]:
        log.warning("%s", problem)
    if problems:
        raise VehicleDetError(problems[0])
    if stop.is_set() and not daemon.watches:
        log.warning("Stopped before the end")
        if stop.interrupted:
            raise typer.Exit(128 + signal.SIGINT)


def _totals(daemon: "Daemon", took_s: float) -> str:
    seen = sum(reporter.seen for reporter in daemon.reporters)
    parts = [f"Looked at {seen} frame{'s' * (seen != 1)} in {took_s:.1f} s"]
    for reporter in daemon.reporters:
        if reporter.dropped:
            parts.append(f"{reporter.camera} skipped {reporter.dropped}")
        if reporter.blind:
            reasons = ", ".join(f"{count} {reason}" for reason, count in reporter.blind.most_common())
            parts.append(f"{reporter.camera} was blind ({reasons})")
    return "; ".join(parts)
