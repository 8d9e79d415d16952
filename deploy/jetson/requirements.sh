#!/usr/bin/env bash
# Prints the exact releases that vehicle-det needs on a board, apart from those that JetPack supplies.
# Usage: requirements.sh PYTHON_VERSION [MACHINE]
set -euo pipefail

python=${1:?usage: requirements.sh PYTHON_VERSION [MACHINE]}
machine=${2:-aarch64}
project=$(realpath "$(dirname "$0")/../..")

# The system's numpy, and the CUDA of the JetPack that has this Python. ONNX Runtime 1.21 and 1.22 are reported to abort
# on ARM boards with cores switched off, as a Jetson's power modes do, and Python 3.10 gets none after 1.23:
# https://github.com/microsoft/onnxruntime/issues/24221, and 24092 and 25103.
case $python in
3.10) numpy=1.21 cuda=12 onnxruntime='<1.21' ;; # JetPack 6
3.11) numpy=1.24 cuda=12 onnxruntime='<1.21' ;; # Debian 12, which stands in for JetPack 6 in tests
3.12) numpy=1.26 cuda=13 onnxruntime='' ;; # JetPack 7
*) echo "error: no JetPack has Python $python; choose 3.10 for JetPack 6 or 3.12 for JetPack 7" >&2 && exit 1 ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pip would judge each dependency's conditions by this machine's Python, and uv judges them by the board's.
if ! command -v uv >/dev/null; then
    python3 -m venv "$work/uv"
    "$work/uv/bin/pip" install --quiet uv >&2
    PATH=$work/uv/bin:$PATH
fi

printf '%s\n' "numpy==$numpy.*" "cuda-bindings==$cuda.*" "onnxruntime$onnxruntime" >"$work/constraints.txt"
echo 'opencv-python-headless; sys_platform == "never"' >"$work/overrides.txt"
python3 - "$project/setup.cfg" >"$work/wanted.txt" <<'PYTHON'
import configparser, sys
setup = configparser.ConfigParser()
setup.read(sys.argv[1])
print(setup["options"]["install_requires"])
for extra in ("tensorrt", "can", "mqtt", "mcap", "http", "eval"):
    print(setup["options.extras_require"][extra])
PYTHON
resolve() {
    uv pip compile - --quiet --no-header --no-annotate \
        --python-version "$python" --python-platform "$machine-manylinux_2_35" --only-binary :all: \
        --constraint "$work/constraints.txt" --override "$work/overrides.txt" --no-emit-package numpy \
        --output-file "$work/resolved.txt" "$@"
    cat "$work/resolved.txt"
}

# hotcoco needs only numpy, and asks for 1.22. It works on JetPack 6's 1.21, as tests/deploy/checks/python310.sh shows.
grep -v ^hotcoco "$work/wanted.txt" | resolve
grep ^hotcoco "$work/wanted.txt" | resolve --no-deps
