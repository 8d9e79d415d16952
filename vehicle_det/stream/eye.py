"""A detector under watch: its faults become blind records, and a hang starves systemd's watchdog."""

import math
import time

from vehicle_det.core.detections import Detections
from vehicle_det.core.letterbox import Pixels
from vehicle_det.infer.detector import Detector
from vehicle_det.stream.complaints import Complaints, describe
from vehicle_det.stream.record import Reason

MAX_INFERENCE_S = 2.0
MAX_BUILD_S = 3600.0


class Eye:
    """One thread at a time may look through it. Any may ask whether it works."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.error: str | None = None  # the first
        self._frame_hw: tuple[int, int] | None = None
        self._due_s = math.inf
        self._failing = False
        self._complaints = Complaints()

    def works(self) -> bool:
        """A fault that lasts counts as a hang, since only a new process recovers from most of CUDA's."""
        return not self._failing and time.monotonic() < self._due_s

    def is_ready_for(self, bgr: Pixels) -> bool:
        return bgr.shape[:2] == self._frame_hw

    def prepare(self, bgr: Pixels) -> None:
        """May build an engine, and raises if that fails."""
        if not self.is_ready_for(bgr):
            self._due_s = time.monotonic() + MAX_BUILD_S
            self.detector.prepare(frame_hw := (bgr.shape[0], bgr.shape[1]))
            self._frame_hw, self._due_s = frame_hw, math.inf

    def see(self, bgr: Pixels) -> Detections | Reason:
        self._due_s = time.monotonic() + MAX_INFERENCE_S
        try:
            found = self.detector(bgr)
        except Exception as error:  # a runtime's errors share no narrower base
            self.error, self._failing = self.error or f"inference failed: {describe(error)}", True
            self._complaints.log(f"Inference failed: {describe(error)}")
            return "fault"
        finally:
            self._due_s = math.inf
        self._failing = False
        return found
