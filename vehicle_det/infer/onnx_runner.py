"""ONNX Runtime on the CPU."""

import numpy as np
import onnxruntime

from vehicle_det.infer.backend import FREE_AXES, INPUT_NAME, OUTPUT_NAME, Candidates


class OnnxRunner:
    def __init__(self, content: bytes, input_hw: tuple[int, int], threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # A known shape turns the decoding grid and all shape arithmetic into constants.
        for axis, size in zip(FREE_AXES, input_hw, strict=True):
            options.add_free_dimension_override_by_name(axis, size)
        # Idle threads would otherwise spin between frames, against the decoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.pixels = np.zeros((*input_hw, 3), np.uint8)
        self._feed = {INPUT_NAME: self.pixels[None]}

    def run(self) -> Candidates:
        candidates: Candidates = self._session.run([OUTPUT_NAME], self._feed)[0][0]
        return candidates

    def close(self) -> None:
        del self._session
