import time
from types import SimpleNamespace

import pytest

from vehicle_det.stream.outputs import board, can_bus, disk, mcap_file, recorder


@pytest.fixture
def clock(monkeypatch):
    """The outputs' monotonic clock, which moves only when a test changes `now`."""
    fake = SimpleNamespace(**vars(time), now=1000.0)
    fake.monotonic = lambda: fake.now
    for module in (board, can_bus, disk, mcap_file, recorder):
        monkeypatch.setattr(module, "time", fake)
    return fake
