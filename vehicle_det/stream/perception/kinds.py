"""What a class's name tells about the things in it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vehicle_det.core.errors import ConfigError


class Kind(NamedTuple):
    """A typical member's size; NaN where it is not known."""

    height_m: float = math.nan
    width_m: float = math.nan
    length_m: float = 0.0
    fitted: int = -1  # which of the size model's three classes this is, if any
    human: bool = False

    @property
    def vehicle(self) -> bool:
        return self.length_m > 0 and not self.human


# Rounded from the 3D labels of KITTI's `train` split. A bus counts as a truck.
CAR = Kind(1.55, 1.65, 3.9, fitted=0)
PERSON = Kind(1.77, 0.65, 0.3, fitted=1, human=True)
RIDER = Kind(1.76, 0.6, 1.75, fitted=2, human=True)
VAN, TRUCK = Kind(2.2, 1.9, 5.0), Kind(3.3, 2.6, 9.8)

KINDS = {
    **dict.fromkeys(("car", "vehicle"), CAR),
    **dict.fromkeys(("person", "pedestrian", "people"), PERSON),
    **dict.fromkeys(("rider", "cyclist", "bicyclist", "motorcyclist"), RIDER),
    **dict.fromkeys(("truck", "lorry", "bus"), TRUCK),
    "van": VAN,
}


def kinds_of(classes: Sequence[str], heights_m: Mapping[str, float]) -> list[Kind]:
    """One for each class. `heights_m` are the user's, and come first."""
    if unknown := sorted(set(heights_m) - set(classes)):
        raise ConfigError(f"class_heights_m names {unknown[0]!r}, but the model's classes are {', '.join(classes)}")
    kinds = {name: KINDS.get(name.strip().lower(), Kind()) for name in classes}
    kinds |= {name: kinds[name]._replace(height_m=height_m, fitted=-1) for name, height_m in heights_m.items()}
    return [kinds[name] for name in classes]


def families_of(kinds: Sequence[Kind]) -> list[int]:
    """Classes that a detector confuses share a number: people with riders, and vehicles with each other."""
    return [-1 if kind.human else -2 if kind.vehicle else class_id for class_id, kind in enumerate(kinds)]
