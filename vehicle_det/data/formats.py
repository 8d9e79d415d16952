"""Recognises a data set's format from its folder."""

from collections.abc import Mapping
from pathlib import Path

from vehicle_det.data.dataset import Dataset
from vehicle_det.data.kitti import load_kitti


def load_dataset(root: Path, split: str | None, rename: Mapping[str, str] | None = None) -> Dataset:
    return load_kitti(root, split or "train")


def training_split(root: Path) -> str | None:
    return "train"
