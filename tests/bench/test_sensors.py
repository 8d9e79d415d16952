import os
from pathlib import Path

import msgspec
import pytest

from tests.bench.boards import AGX_ORIN, DESKTOP, ORIN_NANO, THOR
from tests.infer.tensorrt.machines import put_files
from vehicle_det.bench.machine import describe_machine
from vehicle_det.bench.telemetry import Monitor


def readings(on_gpu=True, meanwhile=lambda: None):
    monitor = Monitor(on_gpu)
    meanwhile()
    with monitor:
        pass
    return monitor.summary(fps=100)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (ORIN_NANO, (54.0, 1728, 918, 12, 0.12, "VDD_IN", [])),
        (AGX_ORIN, (54.0, 1728, 918, 26, 0.26, "VDD_GPU_SOC + VDD_CPU_CV + VIN_SYS_5V0", [])),
        (THOR, (109.5, 2601, 1224, 70, 0.7, "VIN", ["devfreq-gpu-gpc-0"])),
    ],
)
def test_each_board_is_read(root, files, expected):
    put_files(root, files)
    assert msgspec.structs.astuple(readings()) == expected


def test_a_machine_that_tells_nothing_is_unknown(root):
    assert set(msgspec.structs.astuple(readings(on_gpu=False))) == {"unknown"}
    machine = describe_machine()
    assert {machine.board, machine.jetpack, machine.power_mode, *machine.clock_limits_mhz.values()} == {"unknown"}


def test_only_over_current_during_the_run_is_throttling(root):
    put_files(root, ORIN_NANO)
    one_more = {"sys/class/hwmon/hwmon3/oc3_event_cnt": "42\n"}
    assert readings(meanwhile=lambda: put_files(root, one_more)).throttling == ["over-current"]


@pytest.mark.parametrize(("files", "lost"), [(AGX_ORIN, "hwmon1/curr2_input"), (THOR, "hwmon5/name")])
def test_part_of_the_power_is_never_given_as_the_whole(root, files, lost):
    put_files(root, files)
    (root / "sys/class/hwmon" / lost).unlink()
    found = readings()
    assert (found.watts, found.joules_per_frame, found.power_source) == ("unknown",) * 3


def test_a_sensor_that_says_try_again_is_passed_over(root, monkeypatch):
    put_files(root, ORIN_NANO)
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: None if path.parent.name == "thermal_zone4" else read(path))
    assert readings().temperature_c == 53.5


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo '71, 1560, 80.50, 0x0000000000000024'", (71, 1560, 80.5, ["gpu heat", "gpu power cap"])),
        ("echo '45, 300, [N/A], 0x0000000000000001'", (66, 300, "unknown", [])),
        ("echo '71, 1560, 80.50, 0x0'; echo '30, 300, 9.00, 0x1'", (66, "unknown", "unknown", "unknown")),
        ("exit 9", (66, "unknown", "unknown", "unknown")),
    ],
)
def test_a_desktop_gpu_is_read_through_its_tool(root, monkeypatch, script, expected):
    put_files(root, DESKTOP | {"bin/nvidia-smi": f"#!/bin/sh\n{script}\n"})
    (root / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    found = readings()
    assert (found.temperature_c, found.gpu_mhz, found.watts, found.throttling) == expected
    assert readings(on_gpu=False).watts == "unknown"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (ORIN_NANO, ["Orin Nano", "JetPack 6.1 or 6.2; L4T 36.4.4", "mode MAXN_SUPER", "730 to 1728", "306 to 1020"]),
        (THOR, ["AGX Thor", "JetPack 7.0; L4T 38.2.0", "mode 120W", "fixed at 2601 MHz", "315 to 1386"]),
        (DESKTOP, ["i7-10875H", "JetPack unknown", "800 to 5100"]),
    ],
)
def test_the_machine_is_described(gpu, root, files, words):
    put_files(root, files)
    machine = describe_machine()
    assert [each for each in words if each not in str(machine)] == []
    assert "unknown" not in (machine.gpu, *machine.versions.values())
