"""The `vehicle-det` command. Each module in COMMANDS has a `command`: a function, or a Typer app for a group."""

import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from vehicle_det import __version__
from vehicle_det.core.errors import VehicleDetError

COMMANDS = {
    "demo": "demo",
    "run": "run",
    "train": "train",
    "eval": "evaluate",
    "export": "export",
    "bench": "bench",
    "models": "models",
    "data": "data",
    "engine": "engine",
    "doctor": "doctor",
}
EXTRAS = dict.fromkeys(("hotcoco", "jinja2", "PIL"), "eval")
EXTRAS |= dict.fromkeys(("onnx", "onnxslim", "safetensors", "tensorboard", "timm", "torch"), "train")


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vehicle_det").setLevel(logging.INFO)
    try:
        _app(arguments[:1])(arguments, prog_name="vehicle-det")
    except (VehicleDetError, OSError) as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        if not (extra := EXTRAS.get(error.name or "")):
            raise
        _fail(f"this command needs the [{extra}] extra: pip install 'vehicle-det[{extra}]'")


def _app(first: list[str]) -> typer.Typer:
    """Only the command that is called gets imported."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name in COMMANDS.keys() & first or COMMANDS:
        command = import_module(f"vehicle_det.cli.{COMMANDS[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find cars, people and riders from a vehicle's camera."""


def _fail(message: str) -> None:
    print("vehicle-det: error:", *message.split("\n"), file=sys.stderr)
    sys.exit(1)
