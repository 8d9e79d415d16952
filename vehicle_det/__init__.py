"""An in-vehicle detector of cars, people and riders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vehicle_det.core.detections import Detections
    from vehicle_det.core.errors import VehicleDetError
    from vehicle_det.infer.detector import Detector

__all__ = ["Detections", "Detector", "VehicleDetError"]
__version__ = "0.6.1"

_HOMES = {"Detections": "core.detections", "Detector": "infer.detector", "VehicleDetError": "core.errors"}


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that `vehicle-det --help` loads neither OpenCV nor a runtime.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
