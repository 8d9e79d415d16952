#!/usr/bin/env bash
# The runtime's tests on JetPack 6's releases of Python, numpy and OpenCV. Arguments go to pytest.
# shellcheck source=tests/deploy/checks/common.sh
source "$(dirname "$0")/common.sh"

test_venv "${PYTHON310:-python3.10}" 3.10
"$work/venv/bin/pip" install --quiet --no-compile --no-deps numpy==1.21.5 'opencv-python-headless==4.8.*'
runtime_tests "$@"
