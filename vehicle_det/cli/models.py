"""`vehicle-det models`."""

from typing import Annotated

import msgspec
import typer


def command(json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the shipped models."""
    from vehicle_det.infer.catalog import onnx_path, shipped_names
    from vehicle_det.infer.model_file import read_model

    specs = [read_model(onnx_path(name, "int8")).spec for name in shipped_names()]
    if json:
        fields = ("name", "parameters", "classes", "long_side", "min_score")
        print(msgspec.json.encode([{field: getattr(spec, field) for field in fields} for spec in specs]).decode())
        return
    print(f"{'name':<20}{'parameters':>12}{'long side':>12}  classes")
    for spec in specs:
        print(f"{spec.name:<20}{spec.parameters:>12,}{spec.long_side:>12}  {', '.join(spec.classes)}")
