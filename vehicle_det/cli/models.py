"""`vehicle-det models`."""

from typing import Annotated, Any

import msgspec
import typer


def command(json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the shipped models, and the papers' systems that have a recipe but no weights."""
    shipped, recipes = _shipped(), _recipes()
    if json:
        print(msgspec.json.encode(shipped + recipes).decode())
        return
    print(f"{'name':<24}{'parameters':>12}{'long side':>12}  classes")
    for row in shipped:
        print(f"{_sizes(row)}  {', '.join(row['classes'])}")
    print("\nWithout weights, counted with three classes; use them with `vehicle-det train --recipe NAME`:")
    for row in recipes:
        print(_sizes(row))


def _shipped() -> list[dict[str, Any]]:
    from vehicle_det.infer.catalog import onnx_path, shipped_names
    from vehicle_det.infer.model_file import read_model

    fields = ("name", "parameters", "classes", "long_side", "min_score")
    specs = (read_model(onnx_path(name, "fp16")).spec for name in shipped_names())
    return [{field: getattr(spec, field) for field in fields} | {"weights": True} for spec in specs]


def _recipes() -> list[dict[str, Any]]:
    from vehicle_det.train.recipe import load_recipe
    from vehicle_det.train.reference import PARAMETERS

    untrained: dict[str, Any] = {"classes": [], "min_score": None, "weights": False}
    return [
        {"name": name, "parameters": count, "long_side": load_recipe(name).long_side} | untrained
        for name, count in PARAMETERS.items()
    ]


def _sizes(row: dict[str, Any]) -> str:
    return f"{row['name']:<24}{row['parameters']:>12,}{row['long_side']:>12}"
