"""A report for the terminal."""

from collections.abc import Iterator

from vehicle_det.bench.daemon_run import DaemonRun
from vehicle_det.bench.measure import Measured, Sustained
from vehicle_det.bench.paper import PAPER
from vehicle_det.bench.report import Report
from vehicle_det.bench.sysfs import UNKNOWN
from vehicle_det.bench.telemetry import Telemetry
from vehicle_det.bench.timing import Latency
from vehicle_det.data.table import Table

LATENCY_HEAD = ["p50 ms", "p90", "p99", "worst"]
TELEMETRY_HEAD = ["deg C", "CPU MHz", "GPU MHz", "W", "J/frame", "throttling"]


def as_text(report: Report) -> str:
    width, height = report.frame_size
    scored = f"\nScored on: {report.scored_on}" if report.scored_on else ""
    parts = [f"{report.machine}\nFrames: {report.source}, {width}x{height}{scored}"]
    for result in report.working:
        parts += _details(result)
    published = ", ".join(f"{row.title} {row.fps:g}" for row in PAPER.models.values())
    parts += [str(_comparison(report)), f"The paper's FPS on an {PAPER.gpu}: {published}", "\n".join(_verdict(report))]
    return "\n\n".join(parts)


def _details(result: Measured) -> Iterator[str]:
    threads = f", {result.threads} thread{'s' * (result.threads > 1)}" * (result.backend == "onnxruntime")
    daemon, telemetry = result.daemon, result.telemetry
    rows = [
        ["frame in to boxes out", f"{result.fps:.1f}", *_latency(result.latency_ms)],
        *([f"  {stage}", "", *_latency(latency)] for stage, latency in result.stages_ms.items()),
        ["bare network, alone", f"{1e3 / result.bare_network_ms.mean:.1f}", *_latency(result.bare_network_ms)],
        ["daemon, capture to output", f"{daemon.fps:.1f}", *_latency(daemon.latency_ms)],
    ]
    names = ("temperature (C)", "CPU (MHz)", "GPU (MHz)", "watts", "joules per frame", "throttling")
    readings = "; ".join(f"{name} {cell}" for name, cell in zip(names, _telemetry(telemetry), strict=True))
    readings += f"; power from {telemetry.power_source}" * (telemetry.power_source != UNKNOWN)
    yield (
        f"{result.setup}, batch 1, on {result.backend}{threads}: {result.frames} frames timed\n"
        f"{Table(['', 'FPS', *LATENCY_HEAD], rows)}\n{_drops(daemon)}\nUnder load: {readings}"
    )
    if result.sustained:
        yield _sustained(result.sustained)


def _drops(daemon: DaemonRun) -> str:
    blind = ", ".join(f"{count} {reason}" for reason, count in daemon.blind.items())
    return (
        f"Daemon: the camera gave {daemon.camera_fps:g} frames/s; {daemon.frames} answered, {daemon.dropped} dropped"
        + f"; blind records: {blind}" * bool(blind)
    )


def _sustained(run: Sustained) -> str:
    rows = [
        [f"{window.end_s:g} s", f"{window.fps:.1f}", f"{window.latency_ms.p99:.2f}", *_telemetry(window.telemetry)]
        for window in run.windows
    ]
    return (
        f"{Table(['sustained', 'FPS', 'p99 ms', *TELEMETRY_HEAD], rows)}\n"
        f"Slow-down from the first stretch to the slowest: {run.slowdown_percent:g}%"
    )


def _comparison(report: Report) -> Table:
    rows = []
    for result in report.results:
        speed = [
            f"{result.fps:.1f}",
            *_latency(result.latency_ms),
            f"{result.fps / PAPER.row_for(result.name).fps:.2f}",
        ]
        rows.append(
            [
                result.model,
                result.precision.upper(),
                "{}x{}".format(*result.input_size),
                result.processor,
                *(["broken", *"-" * (len(speed) - 1)] if result in report.broken else speed),
                "-" if result.map50 is None else f"{result.map50:.1f}",
                "like for like" if result.like_for_like else "other work",
            ]
        )
    return Table(["model", "precision", "input", "on", "FPS", *LATENCY_HEAD, "x paper", "mAP50", "kind"], rows)


def _verdict(report: Report) -> Iterator[str]:
    yield from (f"warning: {result.warning}" for result in report.results if result.warning)
    for check in report.checks:
        yield (
            f"{'pass' if check.passed else 'fail'}  {check.subject}: {check.found:g} {check.figure},"
            f" against {check.floor:g} ({check.against})"
        )
    yield f"Verdict: {'PASS' if report.passed else 'FAIL'}"


def _latency(latency: Latency | None) -> list[str]:
    return [f"{ms:.2f}" for ms in (latency.p50, latency.p90, latency.p99, latency.max)] if latency else ["-"] * 4


def _telemetry(of: Telemetry) -> list[str]:
    figures = (of.temperature_c, of.cpu_mhz, of.gpu_mhz, of.watts, of.joules_per_frame)
    causes = of.throttling if isinstance(of.throttling, str) else ", ".join(of.throttling) or "none"
    return [*(figure if isinstance(figure, str) else f"{figure:.4g}" for figure in figures), causes]
