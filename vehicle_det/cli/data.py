"""`vehicle-det data`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from vehicle_det.core.errors import ConfigError

Rename = Annotated[
    list[str] | None,
    typer.Option("--rename", metavar="OLD=NEW", help="Rename or merge a class; OLD= drops it. Repeat for more."),
]

command = typer.Typer(help="Check and split labelled pictures.", no_args_is_help=True, rich_markup_mode=None)


def parse_rename(values: Iterable[str] | None) -> dict[str, str]:
    rename: dict[str, str] = {}
    for value in values or ():
        old, *new = (part.strip() for part in value.split("="))
        if not old or len(new) != 1:
            raise ConfigError(f"--rename takes one OLD=NEW, such as truck=car, or OLD= to drop a class; not {value!r}")
        if rename.setdefault(old.casefold(), new[0]) != new[0]:
            raise ConfigError(f"--rename gives {old} two names: {rename[old.casefold()]!r} and {new[0]!r}")
    return rename
