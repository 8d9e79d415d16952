#!/usr/bin/env bash
# Makes a folder from which a Jetson can be set up with no network: aarch64 wheels, the models and the installer.
set -euo pipefail

usage() {
    cat <<'TEXT'
usage: bundle.sh --python VERSION [--model FILE.onnx] [--config FILE.toml] FOLDER

  --python VERSION  the board's Python: 3.10 for JetPack 6, 3.12 for JetPack 7
  --model FILE      your own FP16 export, installed as /opt/vehicle-det/current/model.onnx
  --config FILE     the config for a board that has none yet
TEXT
}

fail() {
    echo "error: $*" >&2
    exit 1
}

here=$(dirname "$(realpath "$0")")
python='' model='' config=$here/config.toml out=''
while (($#)); do
    case $1 in
    --python) python=${2:?--python needs a version} && shift ;;
    --model) model=${2:?--model needs a file} && shift ;;
    --config) config=${2:?--config needs a file} && shift ;;
    -h | --help) usage && exit ;;
    -*) fail "unknown option $1; see --help" ;;
    *) [[ -z $out ]] || fail "name one folder; see --help" && out=$1 ;;
    esac
    shift
done
[[ -n $python && -n $out ]] || fail "--python and a folder are needed; see --help"
[[ ! -e $out ]] || fail "$out exists; choose another folder"
for file in "$config" ${model:+"$model"}; do
    [[ -f $file ]] || fail "$file is not a file"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/bundle
mkdir -p "$bundle/wheels" "$work/source"
"$here/requirements.sh" "$python" >"$work/requirements.txt"

python3 -m venv "$work/tools"
pip=("$work/tools/bin/pip" --quiet --disable-pip-version-check)
"${pip[@]}" download --no-deps --only-binary :all: --python-version "$python" \
    --platform=manylinux{2014,_2_{17..35}}_aarch64 --dest "$bundle/wheels" --requirement "$work/requirements.txt" pip

# Built from a copy and with fixed dates: the checkout stays clean, and the same source gives the same release.
tar -C "$here/../.." --exclude __pycache__ -cf - vehicle_det setup.cfg pyproject.toml README.md | tar -C "$work/source" -xf -
SOURCE_DATE_EPOCH=315532800 "${pip[@]}" wheel --no-deps --wheel-dir "$bundle/wheels" "$work/source"

cp "$here"/{install.sh,vehicle-det.service,README.md} "$bundle"
cp -- "$config" "$bundle/config.toml"
if [[ -n $model ]]; then
    cp -- "$model" "$bundle/model.onnx"
    if [[ $config == "$here/config.toml" ]]; then
        sed -i 's|^model = .*|model = "/opt/vehicle-det/current/model.onnx"|' "$bundle/config.toml"
    fi
fi
printf '%s\n' FORMAT=1 "PYTHON=$python" >"$bundle/BUNDLE"
(cd "$bundle" && find . -type f | LC_ALL=C sort | xargs -d '\n' sha256sum) >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" "$bundle"

mkdir -p -- "$(dirname -- "$out")"
mv -T -- "$bundle" "$out"
echo "made $out for Python $python"
