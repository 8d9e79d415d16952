import subprocess
import sys

from bench.pages import ROOT


def test_the_stages_run_with_or_without_a_baseline_for_this_machine():
    compare = "--benchmark-compare", "--benchmark-compare-fail=median:1000"  # seconds, so that speed decides nothing
    command = sys.executable, "-m", "pytest", "bench/suite", "-k", "letterbox", *compare
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, "3 passed" in done.stdout) == (0, True), done.stdout + done.stderr
