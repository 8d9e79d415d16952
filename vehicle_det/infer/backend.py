"""The seam between the detector and a runtime. export/README.md gives the graph's contract."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.letterbox import Pixels

INPUT_NAME = "pixels"
OUTPUT_NAME = "candidates"
FREE_AXES = ("height", "width")

Candidates = NDArray[np.float32]  # (K, 4 + classes): a box in input pixels, then a score per class; any order


class Runner(Protocol):
    """A model made ready for one input shape."""

    @property
    def pixels(self) -> Pixels:
        """(H, W, 3). The caller fills this buffer before each `run`."""

    def run(self) -> Candidates:
        """The result is valid until the next call."""

    def close(self) -> None: ...
