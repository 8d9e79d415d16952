"""Where Linux keeps a board's clocks, temperatures and power. Devices go by name: their numbers change at a boot."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Final, Literal

from vehicle_det.infer import board

Unknown = Literal["unknown"]
UNKNOWN: Final = "unknown"

KHZ_PER_MHZ, HZ_PER_MHZ = 1e3, 1e6  # cpufreq's unit, and devfreq's
# Orin Nano and NX, and Thor, measure their input. AGX Orin has no such rail, and its three others add up to it.
TOTAL_RAILS = (("VDD_IN",), ("VIN",), ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"))

Rail = tuple[Path, ...]  # files whose product is microwatts


def number(path: Path) -> int | None:
    text = board.read(path).strip()
    return int(text) if re.fullmatch("-?[0-9]{1,19}", text) else None


def highest(paths: Iterable[Path], divisor: float) -> float | None:
    """Of those that can be read and are above zero. A sensor that is switched off reads -256 degrees."""
    return max((value / divisor for value in map(number, paths) if value and value > 0), default=None)


def cpu_clocks(name: str) -> list[Path]:
    return _glob(f"sys/devices/system/cpu/cpufreq/policy*/scaling_{name}_freq")


def gpu_clocks(name: str) -> list[Path]:
    """Orin's, under either of its names, or Thor's graphics clock. Thor's gpu-nvd-0 drives video."""
    return [
        path for node in ("*.gpu", "*.ga10b", "gpu-gpc-0") for path in _glob(f"sys/class/devfreq/{node}/{name}_freq")
    ]


def temperatures() -> list[Path]:
    """In thousandths of a degree. A desktop's processor may have no thermal zone."""
    zones = _glob("sys/class/thermal/thermal_zone*/temp")
    return zones + [path for chip in _chips("coretemp", "k10temp") for path in chip.glob("temp*_input")]


def clock_caps() -> dict[str, Path]:
    """The cooling devices that lower a clock while their state is not zero. The others are fans and alerts."""
    named = {_word(device / "type"): device for device in _glob("sys/class/thermal/cooling_device*")}
    return {name: device / "cur_state" for name, device in named.items() if name.startswith(("cpufreq", "devfreq"))}


def throttle_counters() -> dict[Path, str]:
    """Counts of the times that the hardware slowed itself, each with its cause."""
    over_current = [path for chip in _chips("soctherm_oc") for path in chip.glob("oc*_event_cnt")]
    heat = _glob("sys/devices/system/cpu/cpu0/thermal_throttle/*_throttle_count")
    return dict.fromkeys(over_current, "over-current") | dict.fromkeys(heat, "cpu heat")


def total_rails() -> dict[str, Rail]:
    """The rails whose sum is the board's power, or none."""
    rails: dict[str, Rail] = {
        _word(chip / f"in{channel}_label"): (chip / f"in{channel}_input", chip / f"curr{channel}_input")
        for chip in _chips("ina3221")
        for channel in (1, 2, 3)
    }
    if board.is_jetson():  # the monitor on Thor's carrier has one channel, which may have no label
        rails |= {_word(chip / "label") or "VIN": (chip / "power1_input",) for chip in _chips("ina238")}
    return next(({name: rails[name] for name in names} for names in TOTAL_RAILS if rails.keys() >= set(names)), {})


def _chips(*names: str) -> list[Path]:
    return [chip for chip in _glob("sys/class/hwmon/hwmon*") if _word(chip / "name") in names]


def _word(path: Path) -> str:
    return board.read(path).strip()


def _glob(pattern: str) -> list[Path]:
    return sorted(board.ROOT.glob(pattern))
