"""Marks that tell whether two data sets hold the same pictures."""

import hashlib
import zlib

from vehicle_det.data.dataset import Dataset, Sample

MARK_DIGITS = 8


def picture_marks(dataset: Dataset) -> list[str]:
    """One mark for each picture. It survives moving the file and renaming classes."""
    return [f"{zlib.crc32(_content(sample)):0{MARK_DIGITS}x}" for sample in dataset.samples]


def split_marks(trained_on: str) -> set[str]:
    """A model's marks are joined without a separator."""
    return {trained_on[start : start + MARK_DIGITS] for start in range(0, len(trained_on), MARK_DIGITS)}


def count_trained(dataset: Dataset, trained_on: str) -> int:
    """How many of the pictures are among a model's marks."""
    known = split_marks(trained_on)
    return sum(mark in known for mark in picture_marks(dataset)) if known else 0


def fingerprint(dataset: Dataset) -> str:
    """Changes with the classes, the pictures, their order and their labels."""
    digest = hashlib.sha256(repr(dataset.classes).encode())
    for mark, sample in zip(picture_marks(dataset), dataset.samples, strict=True):
        digest.update(mark.encode())
        for array in sample.labels.xyxy, sample.labels.class_ids, sample.labels.ignored_xyxy:
            digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def _content(sample: Sample) -> bytes:
    """KITTI circulates in several encodings, so its pictures are known by their id and their labels."""
    if sample.kitti_file and (words := sample.kitti_file.read_text("utf-8-sig").lower().split()):
        return " ".join([sample.image.stem, *words]).encode()
    return sample.image.read_bytes()
