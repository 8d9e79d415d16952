"""Our models beside Ultralytics': `make bench-peers`, or in its environment python -m bench.peers"""

import argparse
from pathlib import Path

import cv2

from bench import parts
from bench.peers import cpu, engines, footprint, graphs, pytorch, training
from bench.peers.exports import Bench, keep_offline

PARTS = {
    "cpu": cpu.measure,
    "graphs": graphs.measure,
    "footprint": footprint.measure,
    "training": training.measure,
    "engines": engines.measure,
    "pytorch": pytorch.measure,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="?", help="a folder of frames; by default drawn ones, 1242x375")
    parser.add_argument("--rounds", type=int, default=12, help="turns that each set-up gets; more take longer")
    arguments = parts.parse(parser, PARTS)
    keep_offline()
    cv2.setNumThreads(1)
    parts.finish(parts.run("peers", PARTS, arguments, Bench(arguments.pictures, arguments.rounds)))
