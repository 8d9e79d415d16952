"""Options that several commands share."""

import re
from typing import Annotated

import typer

from vehicle_det.core.errors import ConfigError

MAX_SIDE_PX = 8192

Model = Annotated[str, typer.Option("--model", metavar="MODEL", help="A shipped model's name, or a path.")]
Threads = Annotated[int | None, typer.Option("--threads", min=1, help="CPU threads for the network.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace results that exist.")]


def parse_size(text: str) -> tuple[int, int]:
    """Height and width from WxH."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)
    if not match or not all(1 <= int(side) <= MAX_SIDE_PX for side in match.groups()):
        raise ConfigError(f"a size is WIDTHxHEIGHT, each at most {MAX_SIDE_PX}, such as 1280x720; not {text!r}")
    return int(match[2]), int(match[1])
