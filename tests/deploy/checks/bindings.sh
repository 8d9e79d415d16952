#!/usr/bin/env bash
# Holds the doubles to the real bindings of TensorRT 10.3, 10.16 and 11, cuda-bindings 12 and 13, and pycuda. Then runs
# the CUDA seam through those providers, on a stand-in for the driver. Needs x86-64, gcc, binutils and micromamba.
# shellcheck source=tests/deploy/checks/common.sh
source "$(dirname "$0")/common.sh"

# PyPI has pycuda only as source, which needs the CUDA toolkit.
python=$work/conda/bin/python
[[ -x $python ]] || micromamba create --quiet --yes --no-pyc --prefix "$work/conda" --channel conda-forge python=3.10 pycuda pip
"$python" -m pip install --quiet --no-compile onnxruntime opencv-python-headless msgspec pytest hypothesis

# placeholders MODULE.so SYMBOLS LIBRARIES FOLDER [SOURCE]: libraries of empty functions, which let the module load.
placeholders() {
    local library
    mkdir -p "$4"
    nm --dynamic --undefined-only "$1" | awk '{print $2}' | grep -E "$2" |
        sed 's/@.*//; s/.*/__attribute__((weak)) long &() { return 0; }/' >"$4/empty.c"
    for library in $(readelf --dynamic "$1" | grep -oE "$3"); do
        gcc -shared -fPIC -w -Wl,-soname,"$library" -o "$4/$library" "$4/empty.c" ${5:+"$5"}
    done
}

fetch() { "$python" -m pip install --quiet --no-compile --upgrade --only-binary :all: --target "$1" "$2"; }

for release in 'cu12-bindings==10.3.0' 'cu13-bindings==10.16.*' 'cu13-bindings==11.*'; do
    folder=$work/${release//[^a-z0-9]/}
    fetch "$folder" "tensorrt-$release"
    placeholders "$folder/tensorrt_bindings/tensorrt.so" '^[a-z][^@]*$' 'libnv\w+\.so\.[0-9]+' "$folder/lib"
    echo -n "$release: "
    LD_LIBRARY_PATH=$folder/lib PYTHONPATH=$folder "$python" -m tests.infer.tensorrt.names tensorrt tensorrt_bindings
done

placeholders "$work"/conda/lib/python3.10/site-packages/pycuda/_driver*.so '^cu[A-Z]' 'libcuda\.so\.1' "$work/driver" \
    tests/deploy/checks/libcuda.c
export LD_LIBRARY_PATH=$work/driver
"$python" -m tests.infer.tensorrt.names pycuda pycuda.driver
for major in 12 13; do
    fetch "$work/cuda$major" "cuda-bindings==$major.*"
    export PYTHONPATH=$work/cuda$major
    "$python" -m tests.infer.tensorrt.names bindings cuda.bindings.driver
    "$python" -m pytest -q -p no:cacheprovider tests/infer/tensorrt/test_gpu.py -k seam | tee "$work/report"
    if grep -q skipped "$work/report"; then
        exit 1
    fi
done
