"""Temperature, clocks, power and throttling while something runs."""

import re
import subprocess
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from math import prod
from statistics import fmean

import msgspec

from vehicle_det.bench import sysfs
from vehicle_det.bench.sysfs import UNKNOWN, Unknown
from vehicle_det.infer import board

PERIOD_S = 0.5  # more often would show in the timings
SMI_FIELDS = "temperature.gpu,clocks.current.sm,power.draw,clocks_throttle_reasons.active"
SMI_REASONS = {"gpu power cap": 0x04, "gpu slowdown": 0x08 | 0x80, "gpu heat": 0x20 | 0x40}  # NVML's bits
SMI_TIMEOUT_S = 5


class Telemetry(msgspec.Struct, frozen=True, kw_only=True):
    temperature_c: float | Unknown  # the peak of the hottest sensor
    cpu_mhz: float | Unknown  # the mean of the fastest core
    gpu_mhz: float | Unknown
    watts: float | Unknown
    joules_per_frame: float | Unknown  # all that was drawn, idling included
    power_source: str
    throttling: list[str] | Unknown  # its causes; [] means that the board said there was none


@dataclass(frozen=True, slots=True)
class _Sample:
    temperature_c: float | None = None
    cpu_mhz: float | None = None
    gpu_mhz: float | None = None
    watts: float | None = None
    throttling: frozenset[str] | None = None


class Monitor:
    """Samples in the background during a `with` block. A desktop's GPU is asked only if the work is `on_gpu`."""

    def __init__(self, on_gpu: bool) -> None:
        self._asks_smi = on_gpu and not board.is_jetson()
        self._temperatures, self._rails, self._caps = sysfs.temperatures(), sysfs.total_rails(), sysfs.clock_caps()
        self._cpu_clocks, self._gpu_clocks = sysfs.cpu_clocks("cur"), sysfs.gpu_clocks("cur")
        self._counters = sysfs.throttle_counters()
        self._counts = {path: sysfs.number(path) for path in self._counters}
        self._samples: list[_Sample] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._work, name="monitor", daemon=True)

    def __enter__(self) -> "Monitor":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()
        if not self._samples:
            self._sample()

    def summary(self, fps: float) -> Telemetry:
        samples = self._samples
        watts = _mean(each.watts for each in samples)
        causes = [each.throttling for each in samples if each.throttling is not None]
        source = "the GPU alone" if self._asks_smi else " + ".join(self._rails)
        return Telemetry(
            temperature_c=max((round(each.temperature_c, 1) for each in samples if each.temperature_c), default=0)
            or UNKNOWN,
            cpu_mhz=_mean(each.cpu_mhz for each in samples),
            gpu_mhz=_mean(each.gpu_mhz for each in samples),
            watts=watts,
            joules_per_frame=UNKNOWN if watts == UNKNOWN else round(watts / fps, 5),
            power_source=UNKNOWN if watts == UNKNOWN else source,
            throttling=sorted(frozenset[str]().union(*causes)) if causes else UNKNOWN,
        )

    def _work(self) -> None:
        while not self._done.wait(PERIOD_S):
            self._sample()

    def _sample(self) -> None:
        self._samples.append(
            _Sample(
                watts=self._watts(),
                gpu_mhz=sysfs.highest(self._gpu_clocks, sysfs.HZ_PER_MHZ),
                cpu_mhz=sysfs.highest(self._cpu_clocks, sysfs.KHZ_PER_MHZ),
                temperature_c=sysfs.highest(self._temperatures, 1e3),
                throttling=self._throttling(),
            )
        )
        if self._asks_smi:
            self._samples.append(_ask_smi())

    def _watts(self) -> float | None:
        """Part of a sum would pass for the whole, so every rail must answer."""
        microwatts = [prod(sysfs.number(path) or 0 for path in rail) for rail in self._rails.values()]
        return sum(microwatts) / 1e6 if microwatts and min(microwatts) > 0 else None

    def _throttling(self) -> frozenset[str] | None:
        signs = [(name, state) for name, path in self._caps.items() if (state := sysfs.number(path)) is not None]
        for path, before in self._counts.items():
            if before is not None and (count := sysfs.number(path)) is not None:
                signs.append((self._counters[path], count - before))
        return frozenset(cause for cause, amount in signs if amount > 0) if signs else None


def _ask_smi() -> _Sample:
    """Nothing, where there are several GPUs: it and CUDA may number them differently."""
    command = ["nvidia-smi", f"--query-gpu={SMI_FIELDS}", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=SMI_TIMEOUT_S, check=True).stdout
        *figures, reasons = re.split(r",\s*", answer.strip())
        celsius, mhz, watts = (float(text) if re.fullmatch(r"\d+(\.\d+)?", text) else None for text in figures)
    except (OSError, subprocess.SubprocessError, ValueError):
        return _Sample()
    causes = None
    if re.fullmatch("0x[0-9a-fA-F]+", reasons):
        causes = frozenset(cause for cause, bits in SMI_REASONS.items() if bits & int(reasons, 16))
    return _Sample(temperature_c=celsius, gpu_mhz=mhz, watts=watts, throttling=causes)


def _mean(values: Iterable[float | None]) -> float | Unknown:
    known = [value for value in values if value is not None]
    return round(fmean(known), 2) if known else UNKNOWN
