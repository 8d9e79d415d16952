"""Whether a picture shows the road as it is now."""

from collections import OrderedDict, deque
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.letterbox import Pixels
from vehicle_det.stream.record import Reason

Cells = NDArray[np.float32]  # a picture's grey levels on a coarse grid, where noise has averaged out

SAMPLES_WH, CELLS_WH = (128, 72), (32, 18)

# The darkest night road of 200 from BDD100K has a contrast of 10 levels, and detail in 17% of its cells.
MIN_CONTRAST, MIN_DETAIL_SHARE, DETAIL_LEVELS = 4.0, 0.03, 12.0
WHITE, PALE, DARK = 240, 128, 64
# Averaging 16 samples leaves a quarter of noise's contrast, and most of a road's.
MIN_CONTRAST_KEPT = 0.35
MAX_WHITE_SHARE, MAX_WHITE_SHARE_IF_PALE = 0.8, 0.5

HOLD_S = 0.24  # of repeats, before a picture counts as frozen
SETTLING_S = 0.6  # no vehicle goes from moving to all but identical pictures in this time
# The mean change of a cell. An encoder goes on refining a frozen picture, mostly by less than the first figure. A
# sensor's noise gives more than the second, or after hard compression something between, which proves nothing.
REFINEMENT_LEVELS, NOISE_LEVELS = 0.006, 0.025
KEY_FRAME_S = 1.0  # after a freeze was last certain, in which a single repeat shows that it lasts
RECOVERY_S = 0.35  # of new pictures that show no motion
MIN_RUN = 3  # cameras and encoders repeat a frame or two of a live picture
MAX_EXACT_LOOP, MAX_ENCODED_LOOP, MAX_SEAMLESS_LOOP = 1024, 64, 8  # frames
SEAM = 1.15  # the jump back to a loop's start, over its largest step
MOTION_LEVELS, MOTION_SHARE = 4.0, 0.03
FINGERPRINT_LANES, FINGERPRINT_ROWS = 251, 512


class Health:
    """One camera's checks. It must be shown every frame, also those that the detector skips."""

    def __init__(self, lens: bool, frozen: bool) -> None:
        self._lens = lens
        self._repeats = _Repeats() if frozen else None

    def check(self, bgr: Pixels | None, time_s: float) -> Reason | None:
        if bgr is None:
            return "unreadable"
        samples = cv2.cvtColor(cv2.resize(bgr, SAMPLES_WH, interpolation=cv2.INTER_NEAREST), cv2.COLOR_BGR2GRAY)
        cells = cast(Cells, cv2.resize(samples.astype(np.float32), CELLS_WH, interpolation=cv2.INTER_AREA))
        frozen = self._repeats is not None and self._repeats.frozen(bgr, cells, time_s)
        return (_lens_fault(cells, cv2.meanStdDev(samples)[1].item()) if self._lens else None) or (
            "frozen" if frozen else None
        )


def _lens_fault(cells: Cells, sample_contrast: float) -> Reason | None:
    white = _share(cells > WHITE)
    if white > MAX_WHITE_SHARE or (white > MAX_WHITE_SHARE_IF_PALE and _share(cells > PALE) > 0.95):
        return "dazzled"
    mean, contrast = cv2.meanStdDev(cells)
    # The Laplacian is deaf to the smooth glow that comes through a finger, tape or mud.
    detail = np.abs(cv2.Laplacian(cells, cv2.CV_32F)[1:-1, 1:-1]) > DETAIL_LEVELS
    if contrast.item() < MIN_CONTRAST or _share(detail) < MIN_DETAIL_SHARE:
        return "dazzled" if mean.item() > 200 else "covered"
    # In the dark a camera turns its gain up, until its noise has contrast and detail of its own.
    return "covered" if mean.item() < DARK and contrast.item() < MIN_CONTRAST_KEPT * sample_contrast else None


def _share(marked: NDArray[np.bool_]) -> float:
    return np.count_nonzero(marked) / marked.size


class _Repeats:
    """A sensor's noise makes every live picture new, even at a red light. A picture seen before is a replay."""

    def __init__(self) -> None:
        self._seen: OrderedDict[int, None] = OrderedDict()
        self._loop = _EncodedLoop()
        self._last_cells = np.zeros(CELLS_WH[::-1], np.float32)
        self._run = 0  # repeats in a row
        self._new_s = self._moved_s = self._replayed_s = self._certain_s = -np.inf
        self._frozen = False

    def frozen(self, bgr: Pixels, cells: Cells, time_s: float) -> bool:
        step = cv2.norm(cells, self._last_cells, cv2.NORM_L1) / cells.size
        self._last_cells = cells
        moved, looping = self._loop.update(bgr, cells, step, time_s)
        settling = time_s - self._moved_s <= SETTLING_S
        suspect = settling or self._frozen
        if self._seen_before(bgr) or looping or (suspect and step < REFINEMENT_LEVELS):
            self._run += 1
            held = looping or time_s - self._new_s >= HOLD_S
            self._frozen |= held
            if held or self._run >= MIN_RUN:
                self._certain_s = time_s
            if time_s - self._certain_s < KEY_FRAME_S:
                self._replayed_s = time_s
        elif not suspect or step >= NOISE_LEVELS:
            self._run, self._new_s = 0, time_s
            if moved:
                self._moved_s, self._replayed_s, self._certain_s = time_s, -np.inf, -np.inf
        self._frozen |= settling and time_s - self._moved_s >= HOLD_S
        # A key frame, or the tick of a clock in the corner, makes a frozen picture new for a moment.
        self._frozen &= time_s - self._replayed_s < RECOVERY_S
        return self._frozen

    def _seen_before(self, bgr: Pixels) -> bool:
        fingerprint = _fingerprint(bgr)
        seen = fingerprint in self._seen
        self._seen[fingerprint] = None
        if len(self._seen) > MAX_EXACT_LOOP:
            self._seen.popitem(last=False)
        return seen


def _fingerprint(bgr: Pixels) -> int:
    """Of about a megabyte, spread over the whole picture. Summing is many times as fast as hashing."""
    flat = bgr.reshape(-1)
    rows = len(flat) // (8 * FINGERPRINT_LANES)
    if rows < 64:
        return hash(flat.tobytes())
    words = flat[: rows * 8 * FINGERPRINT_LANES].view(np.uint64).reshape(rows, FINGERPRINT_LANES)
    return hash(words[:: max(1, rows // FINGERPRINT_ROWS)].sum(axis=0).tobytes())


class _EncodedLoop:
    """A loop that was compressed afterwards: each frame differs from the last, yet resembles an older one."""

    def __init__(self) -> None:
        self._history = np.empty((0, CELLS_WH[0] * CELLS_WH[1]), np.float32)  # newest first
        self._steps: deque[float] = deque(maxlen=MAX_ENCODED_LOOP)  # newest first; 0 where nothing moved
        self._last_bgr: Pixels | None = None
        self._since_s: dict[int, float] = {}  # for each length of loop that still fits
        self._widest: tuple[float, Pixels, Pixels] | None = None  # the loop's largest step, and its two pictures
        self._looping = False

    def update(self, bgr: Pixels, cells: Cells, step: float, time_s: float) -> tuple[bool, bool]:
        """Whether the picture moved since the last frame, and whether it is looping."""
        last_bgr, self._last_bgr = self._last_bgr, bgr
        row = cells.reshape(1, -1)
        changed = (np.abs(self._history - row) > MOTION_LEVELS).sum(axis=1, dtype=np.uint16).tolist()
        self._history = np.concatenate((row, self._history[: MAX_ENCODED_LOOP - 1]))
        moved = last_bgr is not None and changed[0] >= MOTION_SHARE * cells.size
        lengths = [length for length, count in enumerate(changed, 1) if moved and 4 * count < changed[0]]
        self._since_s = {
            length: self._since_s.get(length, time_s)
            for length in lengths
            if length in self._since_s or self._may_begin(length, step)
        }
        self._steps.appendleft(step if moved else 0.0)
        # A slow loop's single steps can pass for trembling, where its jump back to the start cannot.
        if last_bgr is None or not self._since_s:
            self._widest = None
        elif self._widest is None or step > self._widest[0]:
            self._widest = step, last_bgr, bgr
        if self._widest is None or time_s - min(self._since_s.values()) < HOLD_S:
            self._looping = False
        elif not self._looping:
            self._looping = not _only_trembles(*self._widest[1:])
            if not self._looping:
                self._since_s, self._widest = {}, None
        return moved, self._looping

    def _may_begin(self, length: int, step: float) -> bool:
        """Wipers, indicators and lane markings also come round, but they rest, or they never jump back."""
        steps = list(self._steps)[: length - 1]
        return length <= MAX_SEAMLESS_LOOP or (min(steps) > 0 and step > SEAM * max(steps))


def _only_trembles(before: Pixels, after: Pixels) -> bool:
    """An idling engine and flickering lamps also repeat. They shift a still picture a little, or dim its rows."""
    size_wh, max_shift_px = (320, 180), 2.0
    small = (cv2.resize(bgr, size_wh, interpolation=cv2.INTER_AREA) for bgr in (before, after))
    old, new = (cv2.blur(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32) + 1, (3, 3)) for bgr in small)
    window = cv2.createHanningWindow(size_wh, cv2.CV_32F)
    x, y = np.clip(cv2.phaseCorrelate(old * window, new * window)[0], -max_shift_px, max_shift_px)
    aligned = cv2.warpAffine(old, np.array([[1, 0, x], [0, 1, y]]), size_wh, borderMode=cv2.BORDER_REPLICATE)
    aligned *= new.mean(axis=1, keepdims=True) / aligned.mean(axis=1, keepdims=True)
    return _share(np.abs(aligned - new) > MOTION_LEVELS) < _share(np.abs(old - new) > MOTION_LEVELS) / 2
