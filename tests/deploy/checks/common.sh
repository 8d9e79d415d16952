# Sourced by each check. Leaves the shell in the checkout's root, with a scratch folder in $work.
# Set WORK to keep that folder, and what was installed in it, for the next run.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."

if [[ -n ${WORK:-} ]]; then
    work=$(realpath -m "$WORK")
    mkdir -p "$work"
else
    work=$(mktemp -d)
    trap 'rm -rf --one-file-system "$work"' EXIT
fi

# test_venv PYTHON JETPACK_PYTHON [VENV_OPTION]: $work/venv, with pytest and the releases that a bundle would hold.
test_venv() {
    "$1" -m venv ${3:+"$3"} "$work/venv"
    deploy/jetson/requirements.sh "$2" "$(uname -m)" >"$work/requirements.txt"
    "$work/venv/bin/pip" install --quiet --no-compile --no-deps --requirement "$work/requirements.txt"
    "$work/venv/bin/pip" install --quiet --no-compile pytest hypothesis
    "$work/venv/bin/pip" install --quiet --no-compile --no-deps pycocotools # its dependencies would bring a numpy
}

# What runs on a board, so with neither torch nor a checkpoint.
runtime_tests() {
    local python=$work/venv/bin/python
    "$python" -c 'import sys, numpy, cv2; print(sys.version, "numpy", numpy.__version__, "OpenCV", cv2.__version__)'
    if (($# == 0)); then
        set -- tests/infer/{tensorrt,test_suppress.py} tests/stream --ignore tests/stream/outputs \
            tests/cli/test_{run,engine,doctor}.py tests/eval/test_metrics.py tests/bench
    fi
    # The package is not installed, and some tests start it from another folder.
    PYTHONPATH=$PWD "$python" -m pytest -q -rfE -p no:cacheprovider "$@"
}
