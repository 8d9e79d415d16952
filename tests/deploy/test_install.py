"""The real installer, with a stand-in wheel and a stand-in for systemd.

It runs in a mount namespace of its own, where overlays catch all that it writes.
"""

import ensurepip
import os
import shlex
import shutil
import subprocess
import zipfile
from hashlib import sha256
from pathlib import Path

import pytest

from tests.deploy.test_kit import KIT

OVERLAID = ("etc", "opt", "usr", "var/lib", "var/log")
PROGRAM = """
import os, pwd, sys
def main():
    if sys.argv[1] == {fails!r}:
        sys.exit("this release is broken")
    if sys.argv[1] == "engine":
        open(os.path.expanduser("~/built"), "w").write(" ".join([pwd.getpwuid(os.getuid()).pw_name, *sys.argv[3:]]))
    if sys.argv[1] == "doctor":
        sys.exit(print("no-camera") or 1)
    print({version!r})
"""
SYSTEMCTL = """#!/bin/sh
case "$*" in
restart*) /opt/vehicle-det/current/bin/vehicle-det run >/etc/running ;;
stop*) rm /etc/running ;;
*is-active*) /opt/vehicle-det/current/bin/vehicle-det stay >/dev/null ;;
*able*) /usr/bin/systemctl --root / "$@" ;;
esac
"""


def _pip_wheel():
    folders = (Path(ensurepip.__file__).parent / "_bundled", Path("/usr/share/python-wheels"))
    return next(wheel for folder in folders for wheel in folder.glob("pip-*.whl"))


class Board:
    def __init__(self, folder):
        self.folder, self._mounts = folder, ""
        for name in OVERLAID:
            upper, work = folder / "upper" / name, folder / "work" / name
            upper.mkdir(parents=True), work.mkdir(parents=True)
            options = shlex.quote(f"lowerdir=/{name},upperdir={upper},workdir={work}")
            self._mounts += f"mount -t overlay overlay -o {options} /{name}\n"
        files = {"etc/nv_tegra_release": "", "usr/local/bin/systemctl": SYSTEMCTL}
        files |= {f"usr/local/bin/{name}": "#!/bin/sh\n" for name in ("sleep", "journalctl", "sync")}
        files |= {f"usr/lib/python3/dist-packages/{name}.py": "" for name in ("numpy", "cv2", "tensorrt")}
        for name, text in files.items():
            (path := folder / "upper" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)

    def run(self, script):
        """Nothing runs unless every overlay is in place."""
        command = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", self._mounts + script]
        environment = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def shows(self, script):
        done = self.run(script)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    def refuses(self, script):
        done = self.run(script)
        assert done.returncode
        return done.stderr

    def bundle(self, version, fails=None, python=None, model=None):
        """Returns the command that installs it."""
        (folder := self.folder / f"bundle {version}").mkdir()
        for name in ("install.sh", "vehicle-det.service", "config.toml"):
            shutil.copy(KIT / name, folder)
        python = python or self.shows("python3 -c 'import sysconfig; print(sysconfig.get_python_version())'")[0]
        (folder / "BUNDLE").write_text(f"FORMAT=1\nPYTHON={python}\n")
        if model:
            (folder / "model.onnx").write_text(model)
        (folder / "wheels").mkdir()
        shutil.copy(_pip_wheel(), folder / "wheels")
        with zipfile.ZipFile(folder / f"wheels/vehicle_det-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("program.py", PROGRAM.format(version=version, fails=fails))
            for name, text in {
                "METADATA": f"Metadata-Version: 2.1\nName: vehicle-det\nVersion: {version}\nRequires-Dist: numpy>=2\n",
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "entry_points.txt": "[console_scripts]\nvehicle-det = program:main\n",
                "RECORD": "",
            }.items():
                wheel.writestr(f"vehicle_det-{version}.dist-info/{name}", text)
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        sums = [f"{sha256(path.read_bytes()).hexdigest()}  ./{path.relative_to(folder)}\n" for path in paths]
        (folder / "SHA256SUMS").write_text("".join(sums))
        return shlex.quote(str(folder / "install.sh"))


@pytest.fixture
def board(tmp_path):
    if os.geteuid() or not shutil.which("systemctl") or Path("/opt/vehicle-det").exists():
        pytest.skip("needs root and systemctl, on a machine where the service is not installed")
    board = Board(tmp_path)
    if board.run("true").returncode:
        pytest.skip("needs mount namespaces and overlays")
    return board


def test_install_again_upgrade_fail_and_uninstall(board):
    running = "cat /etc/running; vehicle-det --version; ls /etc/systemd/system/multi-user.target.wants | grep vehicle"
    first = board.bundle("1", model="mine")
    said = " ".join(board.shows(f"umask 077; {first}"))
    assert "installing" in said and "no-camera" in said and "does not use the bundle's model" in said
    assert board.shows(running) == ["1", "1", "vehicle-det.service"]
    assert board.shows("cat /var/lib/vehicle-det/built") == ["vehicle-det", "--config", "/etc/vehicle-det/config.toml"]
    assert board.shows("stat -c '%U %G %a' /etc/vehicle-det/config.toml") == ["root", "vehicle-det", "640"]
    assert "video" in board.shows("id -nG vehicle-det")
    numpy = board.shows(
        "/opt/vehicle-det/current/bin/python -c 'import importlib.util as u; print(u.find_spec(\"numpy\"))'"
    )
    assert "/opt/" not in str(numpy)

    board.shows("echo /opt/vehicle-det/current/model.onnx >/etc/vehicle-det/config.toml")
    assert not {"installing", "bundle's"} & set(board.shows(first))

    board.shows(board.bundle("2"))
    assert board.shows(running)[:2] == ["2", "2"]
    assert len(board.shows("ls /opt/vehicle-det/releases")) == 1
    assert board.shows("cat $(cut -d ' ' -f 5 /var/lib/vehicle-det/built)") == ["mine"]

    for version, fails, cause in (
        ("3", "engine", "could not be built"),
        ("4", "run", "taken back"),
        ("5", "stay", "taken back"),
    ):
        assert cause in board.refuses(board.bundle(version, fails))
        assert board.shows(running)[:2] == ["2", "2"]

    remains = "ls -d /opt/vehicle-det /etc/running /etc/vehicle-det/* /var/lib/vehicle-det/* 2>/dev/null || true"
    board.shows(f"{first} --uninstall; {first} --uninstall")
    assert board.shows(remains) == ["/etc/vehicle-det/config.toml", "/var/lib/vehicle-det/built"]
    assert board.shows("cat /etc/vehicle-det/config.toml") == ["/opt/vehicle-det/current/model.onnx"]
    board.shows(f"{first} --purge")
    assert not board.shows(f"{remains}; find /etc/systemd /usr/local/bin -name 'vehicle-det*'")
    board.refuses("id vehicle-det")


def test_one_command_in_a_checkout_sets_up_a_bare_board(board):
    """The network is played by stand-ins for apt and for the script that makes a bundle."""
    board.bundle("1")
    (kit := board.folder / "checkout/deploy/jetson").mkdir(parents=True)
    shutil.copy(KIT / "install.sh", kit)
    tensorrt = "/usr/lib/python3/dist-packages/tensorrt.py"
    board.shows(f"rm {tensorrt}")
    for path, script in {
        kit / "bundle.sh": 'grep -qx "PYTHON=$2" "bundle 1/BUNDLE" && cp -r "bundle 1" "$3"',
        board.folder / "upper/usr/local/bin/apt-get": f'case "$*" in *nvidia-jetpack*) touch {tensorrt} ;; esac',
    }.items():
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    assert "JetPack's" in board.shows("checkout/deploy/jetson/install.sh")
    assert board.shows("cat /etc/running; ls /var/lib/vehicle-det") == ["1", "built"]


def test_what_cannot_work_is_refused_before_anything_changes(board):
    assert "the bundle is for another" in board.refuses(board.bundle("1", python="2.7"))
    install = board.bundle("2")
    assert "root file system" in board.refuses(f"{install} --root absent")
    assert "root file system" in board.refuses(f"{install} --purge --root ''")
    assert "another installation" in board.refuses(f"flock /etc {install}")
    assert "lacks tensorrt" in board.refuses(f"rm /usr/lib/python3/dist-packages/tensorrt.py; {install}")
    assert "damaged" in board.refuses(f"truncate -s 100 'bundle 2'/wheels/vehicle*; {install}")
    board.refuses("ls -d /opt/vehicle-det || ls -d /etc/vehicle-det || id vehicle-det")
