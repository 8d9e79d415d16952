"""The two lines of sd_notify(3) that a supervised service needs."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    """Does nothing outside systemd, and never blocks."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


def watchdog_period_s() -> float:
    """How often to feed the watchdog: well inside its time-out, and at least once a second."""
    return min(1.0, int(os.environ.get("WATCHDOG_USEC") or 4e6) / 4e6)
