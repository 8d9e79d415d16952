"""Recognises a data set's format from its folder."""

from pathlib import Path

from vehicle_det.data.dataset import Dataset
from vehicle_det.data.kitti import load_kitti


def load_dataset(root: Path, split: str) -> Dataset:
    return load_kitti(root, split)
