"""Every stage under pytest-benchmark: `make bench`. Each kind of machine, and each Python, has its baselines."""

import os
import re

import cv2
import msgspec
import pytest
from pytest_benchmark.utils import get_machine_id

from bench import pages, parts
from vehicle_det.bench.machine import describe_machine
from vehicle_det.infer import board


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    machine = describe_machine()
    # A virtual machine gives one name to several generations of CPU.
    family = "".join(re.findall(r"^cpu (family\s*: \d+)", board.read("proc/cpuinfo"), re.MULTILINE)[:1])
    on_jetson = machine.jetpack != "unknown"
    kind = f"{machine.board} {machine.power_mode}" if on_jetson else f"{machine.cpu} {family} {machine.gpu}"
    folder = pages.RESULTS / "stages" / re.sub(r"\W+", "-", kind.replace("unknown", "").lower()).strip("-")
    config.option.benchmark_storage = f"file://{folder}"
    config.option.benchmark_max_time, config.option.benchmark_columns = "0.3", ["median", "iqr", "max", "rounds"]
    config.option.benchmark_group_by = "func"
    if not any(folder.glob(f"{get_machine_id()}/*.json")):
        config.option.benchmark_compare, config.option.benchmark_compare_fail = [], None
    cv2.setNumThreads(1)


def pytest_benchmark_generate_machine_info():
    return msgspec.to_builtins(describe_machine())


def pytest_benchmark_update_json(config, benchmarks, output_json):
    """Saving a baseline of the whole suite also rewrites its table."""
    is_whole = not config.option.keyword and all(map(os.path.isdir, config.args))
    if config.option.benchmark_save and is_whole:
        times_ms = {}
        for each in benchmarks:
            stage, _, case = each.name.removeprefix("test_").rstrip("]").partition("[")
            times_ms.setdefault(stage.replace("_", " "), []).append(
                f"{case}: " * bool(case) + f"{1e3 * each['median']:.3g}"
            )
        rows = [(stage, "; ".join(cases)) for stage, cases in times_ms.items()]
        pages.rewrite(parts.PAGE, "stages", parts.as_text(parts.Table(("Stage", "Median, ms"), rows)))
