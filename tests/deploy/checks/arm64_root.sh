#!/usr/bin/env bash
# Makes the bundles, installs the one for Python 3.11 into an arm64 Debian root, and runs the demo there with no network.
# Needs root, systemctl, debootstrap and qemu-user-static. The demo gets four frames of its drive, or with --whole all.
if [[ -z ${OWN_MOUNTS:-} ]]; then # the mounts, and with them qemu's registration, end with this script
    OWN_MOUNTS=1 exec unshare --mount --propagation private "$0" "$@"
fi
# shellcheck source=tests/deploy/checks/common.sh
source "$(dirname "$0")/common.sh"
root=$work/root

for python in 3.10 3.12; do
    deploy/jetson/requirements.sh $python | grep -E '^(onnxruntime|cuda-bindings)=' | xargs echo "Python $python:"
done
rm -rf "$work/bundle"
deploy/jetson/bundle.sh --python 3.11 "$work/bundle"

if [[ ! -e $root/etc/group ]]; then
    # Unpacked but not configured, which under emulation would take minutes.
    debootstrap --foreign --variant minbase --arch arm64 --include python3 bookworm "$root" >"$work/debootstrap.log"
    for package in "$root"/var/cache/apt/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -C "$root" --keep-directory-symlink -xf -
    done
    if [[ -L $root/proc ]]; then # how debootstrap leaves it inside a container
        rm "$root/proc" && mkdir "$root/proc"
    fi
    # JetPack's release of OpenCV, without the 200 packages that Debian's brings.
    python3 -m pip install --quiet --no-compile --no-deps --only-binary :all: --python-version 3.11 \
        --platform manylinux2014_aarch64 --target "$root/usr/lib/python3/dist-packages" \
        'numpy==1.24.*' 'opencv-python-headless==4.8.*'
    cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
    cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
fi

if ! chroot "$root" true 2>/dev/null; then
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
fi

PYTHONDONTWRITEBYTECODE=1 unshare --net "$work/bundle/install.sh" --root "$root"
[[ -L $root/etc/systemd/system/multi-user.target.wants/vehicle-det.service ]]

# shellcheck disable=SC2016
as_service() {
    unshare --net --mount sh -ec 'mount -t proc proc "$0/proc"; mount -t sysfs -o ro sysfs "$0/sys"
        exec env -i PATH="$PATH" HOME=/var/lib/vehicle-det chroot --userspec vehicle-det:vehicle-det "$0" "$@"' "$root" "$@"
}
as_service /opt/vehicle-det/current/bin/python -c '
import platform, numpy, cv2
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import demo_scene
assert platform.machine() == "aarch64" and all(each.__file__.startswith("/usr/lib") for each in (numpy, cv2))
clip = cv2.VideoWriter("/tmp/drive.avi", cv2.VideoWriter_fourcc(*"MJPG"), 10, (1280, 720))
for index in range(4):
    clip.write(render(demo_scene(), index / 10)[0])
clip.release()'
footage=/tmp/drive.avi
if [[ ${1:-} == --whole ]]; then
    footage=''
fi
as_service /usr/local/bin/vehicle-det demo --jsonl /tmp/demo.jsonl --video /tmp/demo.mp4 --overwrite ${footage:+"$footage"}
grep -q '"label": *"car"' "$root/tmp/demo.jsonl"
echo "the demo found cars on arm64"
