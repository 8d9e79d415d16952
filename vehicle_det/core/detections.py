"""What the detector finds in one frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """Parallel arrays, best score first. Nothing found means zero rows."""

    xyxy: NDArray[np.float32]  # (N, 4), pixels of the source frame
    scores: NDArray[np.float32]  # (N,)
    class_ids: NDArray[np.int32]  # (N,)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Detections":
        return Detections(self.xyxy[rows], self.scores[rows], self.class_ids[rows])
