#!/usr/bin/env bash
# The runtime's tests on the Python, numpy and OpenCV of Ubuntu 22.04, which JetPack 6 is built on.
# Arguments go to pytest. PYTHON310 names the interpreter, if that is not python3.10.
# shellcheck source=tests/deploy/checks/common.sh
source "$(dirname "$0")/common.sh"

test_venv "${PYTHON310:-python3.10}" 3.10
"$work/venv/bin/pip" install --quiet --no-compile --no-deps numpy==1.21.5 'opencv-python-headless==4.5.4.*'
runtime_tests "$@"
