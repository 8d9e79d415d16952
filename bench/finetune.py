"""A new user's path on another camera's frames: python bench/finetune.py BDD100K_FOLDER

Splits a copy 3:1, fine-tunes `fast` with the defaults, exports it, scores both models, and runs the daemon.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

RENAME = "--rename truck=car --rename bicycle="


def main(source: Path, folder: Path) -> None:
    def run(command: str) -> None:
        subprocess.run([sys.executable, "-m", "vehicle_det", *command.split()], cwd=folder, check=True)

    shutil.copytree(source, folder / "data")
    run("data split data --ratio 3:1")
    start = time.monotonic()
    run(f"train --data data --out run {RENAME}")
    minutes = (time.monotonic() - start) / 60
    run("export run --precision int8 --out tuned.onnx")
    run(f"eval --data data --split val --model tuned.onnx --compare fast --json scores.json {RENAME}")
    pictures = next((folder / "data").rglob("*.jpg")).parent.relative_to(folder)
    run(f"run {pictures} --model tuned.onnx --jsonl found.jsonl")
    scores = json.loads((folder / "scores.json").read_text())
    before, after = (each["ap50_by_class"]["car"] for each in (scores["compared"], scores))
    print(f"trained in {minutes:.1f} min (target: 10); car AP50 went from {before} to {after} (target: 5 more, or 55)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bdd100k", type=Path)
    with TemporaryDirectory() as scratch:
        main(parser.parse_args().bdd100k, Path(scratch))
