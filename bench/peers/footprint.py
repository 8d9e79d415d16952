"""Start-up time, memory and install size."""

import re
import subprocess
import sys
import time
from configparser import ConfigParser
from importlib.metadata import distribution
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
from packaging.requirements import Requirement

from bench.pages import ROOT
from bench.parts import Table
from bench.peers.exports import DEFAULT_HW, PEERS, Bench, exported
from vehicle_det.infer.catalog import shipped_names

# Each prints its own status, since a child's `ru_maxrss` starts from its parent's.
PROGRAM = """
import sys, cv2
{opening}
bgr = cv2.imread(sys.argv[1])
detect(bgr)
print(flush=True)
for _ in range(5):
    detect(bgr)
print(open("/proc/self/status").read())
"""
OURS = "from vehicle_det import Detector; detect = Detector({!r})"
THEIRS = "from ultralytics import YOLO; detect = YOLO({!r}, task='detect')"
GPU_LIBRARIES = re.compile("nvidia-(?!ml-py)|cuda-|triton")


def measure(bench: Bench) -> Table:
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    package = sum(path.stat().st_size for path in (ROOT / "vehicle_det").rglob("*.*") if path.suffix != ".pyc")
    ours_mb = _installed_mb(setup["options"]["install_requires"].strip().splitlines()) + package / 1e6
    programs = {f"`{name}`": (OURS.format(name), ours_mb) for name in shipped_names()}
    theirs = THEIRS.format(str(exported(PEERS[0], DEFAULT_HW)))
    programs[f"{PEERS[0]}, default export"] = theirs, _installed_mb(["ultralytics", "onnxruntime"])
    rows = []
    with TemporaryDirectory() as folder:
        cv2.imwrite(picture := f"{folder}/frame.jpg", bench.frames[0])
        for name, (opening, install_mb) in programs.items():
            runs = [_start(PROGRAM.format(opening=opening), picture) for _ in range(max(1, bench.rounds // 4))]
            seconds, memory_mb = map(median, zip(*runs, strict=True))
            rows.append((name, f"{seconds:.2f}", f"{memory_mb:.0f}", f"{install_mb:.0f}"))
    return Table(
        ("Model", "Start to first boxes, s", "Peak memory, MB", "Install, MB"),
        rows,
        "A new Python process with each side's defaults. An install is the package and all that it requires, less the"
        " CUDA libraries that PyTorch brings.",
    )


def _start(program: str, picture: str) -> tuple[float, float]:
    start_s = time.monotonic()
    with subprocess.Popen([sys.executable, "-c", program, picture], stdout=subprocess.PIPE, text=True) as child:
        next(line for line in child.stdout if line == "\n")
        seconds = time.monotonic() - start_s
        return seconds, int(re.search(r"VmHWM:\s*(\d+)", child.stdout.read())[1]) * 1024 / 1e6


def _installed_mb(requirements: list[str]) -> float:
    waiting, files, seen = list(requirements), set(), set()
    while waiting:
        wanted = Requirement(waiting.pop())
        applies = not wanted.marker or wanted.marker.evaluate({"extra": ""})
        if applies and wanted.name not in seen and not GPU_LIBRARIES.match(wanted.name):
            seen.add(wanted.name)
            found = distribution(wanted.name)
            files |= {Path(each.locate()) for each in found.files or () if each.suffix != ".pyc"}
            waiting += found.requires or ()
    return sum(path.stat().st_size for path in files if path.is_file()) / 1e6
