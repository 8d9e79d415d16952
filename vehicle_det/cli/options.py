"""Options that several commands share."""

import re
from typing import Annotated

import typer

from vehicle_det.core.errors import ConfigError

MAX_SIDE_PX = 8192
MAX_THREADS = 1024

Model = Annotated[str, typer.Option("--model", metavar="MODEL", help="A shipped model's name, or a path.")]
Threads = Annotated[int | None, typer.Option("--threads", min=1, max=MAX_THREADS, help="CPU threads for the network.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace results that exist.")]


def parse_size(text: str) -> tuple[int, int]:
    """Height and width from WxH."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)
    if not match or not all(1 <= int(side) <= MAX_SIDE_PX for side in match.groups()):
        raise ConfigError(f"a size is WIDTHxHEIGHT, each at most {MAX_SIDE_PX}, such as 1280x720; not {text!r}")
    return int(match[2]), int(match[1])


def parse_input_size(text: str) -> tuple[int, int]:
    """Height and width of a network's input."""
    from vehicle_det.core.letterbox import STRIDE, input_shape

    size_hw = parse_size(text)
    height, width = input_shape(size_hw, max(size_hw))
    if (height, width) != size_hw:
        raise ConfigError(f"--size takes multiples of {STRIDE} from {2 * STRIDE} up; the nearest is {width}x{height}")
    return size_hw
