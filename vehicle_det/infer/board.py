"""What a Jetson says about itself, and whether a machine has an NVIDIA GPU."""

import re
from pathlib import Path

ROOT = Path("/")
RELEASE_FILE = "etc/nv_tegra_release"
GPU_DEVICES = ("dev/nvidiactl", "dev/dxg")  # Linux, and Windows' subsystem for it
JETPACK_OF_L4T: dict[tuple[int, ...], str] = {
    (36, 3): "6.0",
    (36, 4): "6.1 or 6.2",
    (36, 5): "6.2",
    (38, 2): "7.0",
    (38, 4): "7.1",
    (39, 2): "7.2",
}
OLDEST_L4T = (36, 4)  # the first with TensorRT 10


def is_jetson() -> bool:
    return (ROOT / RELEASE_FILE).exists() or "nvidia,tegra" in read("proc/device-tree/compatible")


def has_desktop_gpu() -> bool:
    return any((ROOT / device).exists() for device in GPU_DEVICES)


def board_name() -> str | None:
    return read("proc/device-tree/model").strip("\0\n") or None


def l4t_version() -> tuple[int, ...] | None:
    """(36, 4, 4) from a first line such as `# R36 (release), REVISION: 4.4, ...`."""
    match = re.match(r"# R(\d+) .*?REVISION: (\d+(?:\.\d+)*)", read(RELEASE_FILE))
    return (int(match[1]), *map(int, match[2].split("."))) if match else None


def power_modes() -> tuple[str | None, dict[str, int]]:
    """The mode in use and the number of every mode, by name. The numbers differ from board to board."""
    listed = re.findall(r"^<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)", read("etc/nvpmodel.conf"), re.MULTILINE)
    numbers = {name: int(number) for number, name in listed}
    status = re.search(r"pmode:(\d+)", read("var/lib/nvpmodel/status"))
    return next((name for name in numbers if status and numbers[name] == int(status[1])), None), numbers


def cameras() -> dict[Path, str]:
    """Each video device that delivers pictures, with its name. A USB camera's other devices carry metadata."""
    folder = "sys/class/video4linux"
    nodes = sorted(node.name for node in (ROOT / folder).glob("video*"))
    return {
        ROOT / "dev" / node: read(f"{folder}/{node}/name").strip()
        for node in nodes
        if read(f"{folder}/{node}/index").strip() in ("", "0")
    }


def read(path: str | Path) -> str:
    """A file under the root; empty if it cannot be read."""
    try:
        # A sensor that is powered down answers "try again", which Python turns into None.
        return ((ROOT / path).read_bytes() or b"").decode(errors="replace")
    except OSError:
        return ""
