"""Logging a fault that may recur thirty times a second for days."""

import logging
import time

from vehicle_det.core.errors import VehicleDetError

log = logging.getLogger(__name__)

QUIET_S = 60.0
MAX_REMEMBERED = 16


class Complaints:
    """Each message at most once a minute."""

    def __init__(self) -> None:
        self._logged_s: dict[str, float] = {}

    def log(self, message: str) -> None:
        now_s = time.monotonic()
        self._logged_s = {text: when_s for text, when_s in self._logged_s.items() if now_s - when_s < QUIET_S}
        if message not in self._logged_s and len(self._logged_s) < MAX_REMEMBERED:
            self._logged_s[message] = now_s
            log.warning("%s", message)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, VehicleDetError) else f"{type(error).__name__}: {error}"
