"""HOTA and time per frame beside the `trackers` package, on the same boxes. Needs `pip install trackeval trackers`.

python bench/tracking.py DATA/kitti-tracking
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import supervision
import trackers
import trackeval
from kitti_truth import KITTI_HZ, read_sequence, read_tracks, spoil

from vehicle_det import Detector
from vehicle_det.core.detections import Detections
from vehicle_det.core.spec import ROAD_CLASSES
from vehicle_det.stream.perception.calibration import KITTI_HW
from vehicle_det.stream.perception.config import PerceptionConfig
from vehicle_det.stream.perception.perceiver import Perceiver
from vehicle_det.stream.perception.tracker import WEAK_SCORE

KITTI_NAMES = dict(zip(ROAD_CLASSES, ("Car", "Pedestrian", "Cyclist"), strict=True))
MIN_SCORE = PerceptionConfig().start_score

Frames = dict[int, Detections]
Run = Iterator[tuple[float, list[tuple[int, str, tuple[float, ...]]]]]  # each frame's seconds and (id, class, box)


def ours(frames: Frames) -> Run:
    """The whole call, with the records that it builds."""
    perceiver = Perceiver(PerceptionConfig(), ROAD_CLASSES, WEAK_SCORE, sequential=True)
    for frame, found in frames.items():
        start = time.thread_time()
        users, _ = perceiver.update(found, frame / KITTI_HZ, KITTI_HW)
        yield time.thread_time() - start, [(user.track_id, user.label, user.xyxy) for user in users if user.track_id]


def peer(kind: type, frames: Frames, **settings: float) -> Run:
    tracker = kind(frame_rate=KITTI_HZ, **settings)
    for frame, found in frames.items():
        given = supervision.Detections(found.xyxy, confidence=found.scores, class_id=found.class_ids)
        start = time.thread_time()
        tracked = tracker.update(given, timestamp=frame / KITTI_HZ)
        seconds = time.thread_time() - start
        rows = np.flatnonzero(tracked.tracker_id >= 0)
        yield seconds, [(tracked.tracker_id[i], ROAD_CLASSES[tracked.class_id[i]], tracked.xyxy[i]) for i in rows]


# The peers' defaults suit higher scores and frame rates, so each also runs with settings that suit these.
SUITED = {"high_conf_det_threshold": MIN_SCORE, "minimum_consecutive_frames": 1, "minimum_iou_threshold": 0.1}
TRACKERS: dict[str, Callable[[Frames], Run]] = {
    "vehicle-det": ours,
    "ByteTrack": partial(peer, trackers.ByteTrackTracker),
    "ByteTrack, suited": partial(peer, trackers.ByteTrackTracker, track_activation_threshold=MIN_SCORE, **SUITED),
    "OC-SORT": partial(peer, trackers.OCSORTTracker),
    "OC-SORT, suited": partial(peer, trackers.OCSORTTracker, **SUITED),
}


def score(track: Callable[[Frames], Run], sequences: dict[Path, Frames]) -> tuple[float, float, float]:
    """HOTA of cars and of pedestrians under KITTI's rules, and milliseconds a frame. The keys are label files."""
    seconds, seqmap = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        truth, answers = folder / "label_02", folder / "answers" / "data"
        truth.mkdir()
        answers.mkdir(parents=True)
        for labels, frames in sequences.items():
            steps = {frame: step for step, frame in enumerate(frames)}
            lines = (line.split(" ", 1) for line in labels.read_text().splitlines())
            (truth / labels.name).write_text(
                "".join(f"{steps[int(f)]} {rest}\n" for f, rest in lines if int(f) in steps)
            )
            with (answers / labels.name).open("w") as file:
                for step, (spent, rows) in enumerate(track(frames)):
                    seconds.append(spent)
                    for track_id, label, xyxy in rows:
                        print(step, track_id, KITTI_NAMES[label], 0, 0, 0, *xyxy, file=file)
            seqmap.append(f"{labels.stem} empty 0 {len(frames)}\n")
        (folder / "evaluate_tracking.seqmap.training").write_text("".join(seqmap))
        config = {
            "GT_FOLDER": scratch,
            "TRACKERS_FOLDER": scratch,
            "TRACKERS_TO_EVAL": ["answers"],
            "PRINT_CONFIG": False,
        }
        dataset, metric = trackeval.datasets.Kitti2DBox(config), trackeval.metrics.HOTA()
        raw = {name: dataset.get_raw_seq_data("answers", name) for name in dataset.seq_list}
        hotas = []
        for kind in ("car", "pedestrian"):
            results = {name: metric.eval_sequence(dataset.get_preprocessed_seq_data(raw[name], kind)) for name in raw}
            hotas.append(100 * metric.combine_sequences(results)["HOTA"].mean())
    return *hotas, 1000 * np.mean(seconds)


def cases(tracking: Path, detected: Frames) -> dict[str, dict[Path, Frames]]:
    rng = np.random.default_rng(0)
    spoilt = {
        path: {frame: spoil(labels, rng) for frame, labels in read_tracks(path).items()}
        for path in sorted((tracking / "labels-only" / "label_02").iterdir())
    }
    whole = {"0004, detected": {tracking / "label_02" / "0004.txt": detected}, "labels with noise and misses": spoilt}
    strong = {frame: found[found.scores >= MIN_SCORE] for frame, found in detected.items()}
    return (
        {f"0004, detected, scores from {MIN_SCORE}": {tracking / "label_02" / "0004.txt": strong}}
        | whole
        | {
            f"{name}, every third frame dropped": {
                path: {frame: found for frame, found in frames.items() if frame % 3}
                for path, frames in sequences.items()
            }
            for name, sequences in whole.items()
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracking", type=Path)
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    detector = Detector(arguments.model, threads=1, min_score=WEAK_SCORE)
    detected = {frame: detector(bgr) for frame, bgr in read_sequence(arguments.tracking).items()}
    print("Target: HOTA at least that of each peer, in at most half its time.")
    for name, sequences in cases(arguments.tracking, detected).items():
        print(f"\n{name}\n{'':20}HOTA car  pedestrian  ms a frame")
        for tracker, track in TRACKERS.items():
            print("{:20}{:8.1f}{:12.1f}{:12.3f}".format(tracker, *score(track, sequences)))
