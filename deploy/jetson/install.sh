#!/usr/bin/env bash
# Installs, upgrades or removes the vehicle-det service. Run it from a bundle, or from a checkout with a network.
#
# Each release is a venv of its own, and the link `current` names the one in use. A new release is made and tried
# beside the old one, so that a failure at any step leaves the old one in use.
set -euo pipefail
umask 022

usage() {
    cat <<'TEXT'
usage: sudo install.sh [--root FOLDER] [--uninstall | --purge]

  --root FOLDER  act on a root file system that is yet to be flashed; its first boot builds the engine
  --uninstall    remove the program and the service, but keep the config and the recordings
  --purge        remove those too
TEXT
}

readonly NAME=vehicle-det
readonly PREFIX=/opt/$NAME STATE=/var/lib/$NAME CONFIG=/etc/$NAME/config.toml COMMAND=/usr/local/bin/$NAME
readonly UNIT=/etc/systemd/system/$NAME.service PYTHON=/usr/bin/python3
readonly SETTLE_S=5 # a new release must stay up this long

say() { echo "==> $*"; }

fail() {
    echo "error: $*" >&2
    exit 1
}

# Runs a command on the system that is being set up. Settings meant for this machine's Python stay out of it.
on_target() {
    env -i PATH="$PATH:/usr/sbin:/usr/bin:/sbin:/bin" LANG=C.UTF-8 ${root:+chroot "$root"} "$@"
}

missing_modules() {
    on_target $PYTHON -c 'import importlib.util, sys
print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)))' "$@"
}

as_service() { (cd $STATE && on_target runuser -u $NAME -- env HOME=$STATE "$@"); }

# A board that has just booted for the first time is often busy with updates of its own.
apt_install() {
    apt-get update || say "the package lists could not be refreshed; trying those at hand"
    apt-get -o DPkg::Lock::Timeout=600 install --yes "$@"
}

names_own_model() { grep -q "^[^#]*$PREFIX/current/model.onnx" "$root$CONFIG"; }

is_jetson() { [[ -e $root/etc/nv_tegra_release ]]; }

check_jetpack() {
    local modules=(numpy cv2) missing
    if is_jetson; then
        modules+=(tensorrt)
    fi
    missing=$(missing_modules "${modules[@]}")
    if [[ -n $missing && -z $root && ! -e $here/BUNDLE ]] && is_jetson; then
        say "installing JetPack's libraries, as Python lacks $missing"
        apt_install nvidia-jetpack python3-numpy
        missing=$(missing_modules "${modules[@]}")
    fi
    [[ -z $missing ]] ||
        fail "the system's Python lacks $missing; run \`apt install nvidia-jetpack python3-numpy\`${root:+ inside $root}"
}

find_bundle() {
    local version
    version=$(on_target $PYTHON -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    bundle=$here
    if [[ ! -e $bundle/BUNDLE ]]; then
        say "fetching the packages"
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
        bundle=$scratch/bundle
        "$here/bundle.sh" --python "$version" "$bundle"
    fi
    (cd "$bundle" && sha256sum --quiet --check SHA256SUMS) || fail "the bundle is damaged or was edited; make it again"
    grep -qx "PYTHON=$version" "$bundle/BUNDLE" ||
        fail "this system has Python $version, and the bundle is for another; make one with --python $version"
}

add_user() {
    local group
    on_target getent passwd $NAME >/dev/null ||
        on_target useradd --system --user-group --home-dir $STATE --shell /usr/sbin/nologin $NAME
    for group in video render; do # the GPU and the cameras
        if on_target getent group $group >/dev/null; then
            on_target usermod --append --groups $group $NAME
        fi
    done
    on_target install -d -o $NAME -g $NAME -m 0750 $STATE
}

add_config() {
    [[ ! -e $root$CONFIG && ! -L $root$CONFIG ]] || return 0
    install -D -m 0640 "$bundle/config.toml" "$root$CONFIG" # it may hold passwords
    on_target chgrp $NAME $CONFIG
}

# Only the bundle's wheels go in, with no dependencies sought, so that JetPack's numpy, OpenCV and TensorRT show through.
make_release() {
    local wheels
    [[ ! -e $root$release/complete ]] || return 0
    say "installing $release"
    rm -rf "$root$release"
    on_target $PYTHON -m venv --system-site-packages --without-pip "$release"
    mapfile -t wheels < <(grep -o 'wheels/.*\.whl$' "$bundle/SHA256SUMS")
    (cd "$bundle" && install -D -m 0644 -t "$root$release/wheels" "${wheels[@]}")
    wheels=("${wheels[@]/#/$release/}")
    on_target "$release/bin/python" "$(printf '%s\n' "${wheels[@]}" | grep '/pip-[^/]*$')/pip" --isolated install \
        --quiet --no-index --no-deps --no-compile --no-cache-dir --ignore-installed --root-user-action ignore "${wheels[@]}"
    rm -r "$root$release/wheels"
    if [[ -z ${PYTHONDONTWRITEBYTECODE:-} ]]; then # the service may not write its own, and would compile at every boot
        on_target "$release/bin/python" -m compileall -qq "$release/lib" || true
    fi
    if [[ -e $bundle/model.onnx ]]; then
        install -m 0644 "$bundle/model.onnx" "$root$release"
    elif [[ -n $previous && -e $root$previous/model.onnx ]]; then # the config may name it
        cp "$root$previous/model.onnx" "$root$release"
    fi
    install -m 0644 "$bundle/$NAME.service" "$root$release"
    sync --file-system "$root$release"
    touch "$root$release/complete"
}

try_release() {
    local build=("$release/bin/$NAME" engine build --config "$CONFIG")
    if [[ -z $root ]] && is_jetson; then
        say "building the TensorRT engine"
        if names_own_model; then # that link still names the old release
            build+=(--model "$release/model.onnx")
        fi
        as_service "${build[@]}" || fail "the engine could not be built; \`$release/bin/$NAME doctor\` may say why"
    else # little more can run in a root that has no /sys
        on_target "$release/bin/python" -I -c 'import vehicle_det'
    fi
}

use_release() {
    ln -sfn "$1" "$root$PREFIX/next"
    mv -T "$root$PREFIX/next" "$root$PREFIX/current"
    install -D -m 0644 "$root$1/$NAME.service" "$root$UNIT"
    mkdir -p "$root${COMMAND%/*}"
    ln -sfn "$PREFIX/current/bin/$NAME" "$root$COMMAND"
    systemctl ${root:+--root "$root"} --quiet enable $NAME
    [[ -n $root ]] || systemctl daemon-reload
}

starts() {
    local invocation
    systemctl restart $NAME || return 1
    invocation=$(systemctl show --value --property InvocationID $NAME)
    sleep $SETTLE_S
    systemctl --quiet is-active $NAME && [[ $(systemctl show --value --property InvocationID $NAME) == "$invocation" ]]
}

# Runs on every exit, so an interrupted upgrade is taken back like a failed one.
finish() {
    rm -rf "$scratch"
    [[ $on_trial == true ]] || return 0
    use_release "$previous"
    if [[ -z $root ]] && ! systemctl restart $NAME; then
        echo "error: the earlier release is back in place, but it does not start either" >&2
    else
        echo "the upgrade was taken back, and the earlier release is in use" >&2
    fi
}

install_service() {
    local old
    on_target $PYTHON -c '' || fail "cannot run $PYTHON${root:+ inside $root; is qemu-user-static installed?}"
    find_bundle
    check_jetpack
    release=$PREFIX/releases/$(sha256sum <"$bundle/SHA256SUMS" | cut -c 1-12)
    previous=$(readlink "$root$PREFIX/current" || true)
    add_user
    make_release
    add_config
    try_release
    if [[ -n $previous && $previous != "$release" ]]; then
        on_trial=true
    fi
    use_release "$release"
    if [[ -z $root ]] && ! starts; then
        journalctl --unit $NAME --lines 15 --no-pager >&2 || true
        fail "the service did not stay up; its log is above, and its config is $CONFIG"
    fi
    on_trial=false
    for old in "$root$PREFIX"/releases/*; do
        [[ $old == "$root$release" ]] || rm -rf "$old"
    done
    if [[ -z $root ]]; then # the service also stays up when its camera is absent, and reports itself blind
        say "checking the board; a camera's source in the config must be one of those listed, or a stream"
        as_service $COMMAND doctor || true
    fi
    say "$NAME starts at every boot; its config is $root$CONFIG"
    if [[ -e $bundle/model.onnx ]] && ! names_own_model; then
        say "that config does not use the bundle's model; to do so, set model = \"$PREFIX/current/model.onnx\" in it"
    fi
}

remove_service() {
    if [[ -e $root$UNIT ]]; then
        [[ -n $root ]] || systemctl stop $NAME
        systemctl ${root:+--root "$root"} --quiet disable $NAME
    fi
    rm -rf "$root$UNIT" "$root$COMMAND" "$root$PREFIX" "$root$STATE/.cache"
    [[ -n $root ]] || systemctl daemon-reload
    if [[ $1 == --purge ]]; then
        rm -rf "$root${CONFIG%/*}" "$root$UNIT.d" "$root$STATE"
        if on_target getent passwd $NAME >/dev/null; then
            on_target userdel $NAME
        fi
        say "removed $NAME, its config and its recordings"
    else
        say "removed $NAME; $root$CONFIG and the recordings in $root$STATE are kept"
    fi
}

here=$(dirname "$(realpath "$0")")
root='' removal='' on_trial=false
while (($#)); do
    case $1 in
    --root)
        [[ -n ${2:-} && -d $2/etc ]] || fail "--root needs a root file system, such as Linux_for_Tegra/rootfs"
        root=$(realpath "$2") && root=${root%/} && shift
        ;;
    --uninstall | --purge) removal=$1 ;;
    -h | --help) usage && exit ;;
    *) fail "unknown argument $1; see --help" ;;
    esac
    shift
done
((EUID == 0)) || fail "run this with sudo"

exec {lock}<"$root/etc"
flock --nonblock "$lock" || fail "another installation is running"
scratch=$(mktemp -d)
trap finish EXIT
if [[ -n $removal ]]; then
    remove_service "$removal"
else
    install_service
fi
