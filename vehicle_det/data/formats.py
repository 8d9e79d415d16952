"""Recognises a data set's format from its folder."""

from collections.abc import Mapping
from pathlib import Path

from vehicle_det.core.errors import DataError
from vehicle_det.data.catalog import Catalog
from vehicle_det.data.coco import open_coco
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.kitti import open_kitti
from vehicle_det.data.loading import load_split
from vehicle_det.data.splits import TRAIN
from vehicle_det.data.tree import Tree
from vehicle_det.data.voc import open_voc
from vehicle_det.data.yolo import open_yolo
from vehicle_det.data.yolo_config import SUFFIXES, YoloConfig, find_config


def load_dataset(root: Path, split: str | None, rename: Mapping[str, str] | None = None) -> Dataset:
    """A split, or the whole set for None. Logs one line that counts all that was clipped or left out.

    `rename` maps class names to new ones, and to "" to drop a class.
    """
    return load_split(open_catalog(root), split, rename)


def training_split(root: Path) -> str | None:
    """The split to train on when the user names none. None, the whole set, only where it has no splits."""
    return TRAIN if open_catalog(root).splits else None


def open_catalog(root: Path) -> Catalog:
    """`root` is the data set's folder, or its data.yaml."""
    config = YoloConfig(root) if root.suffix.lower() in SUFFIXES and root.is_file() else None
    tree = Tree(root.parent if config else root)
    if not config and (catalog := open_kitti(tree)):
        return _usable(catalog)
    config = config or find_config(tree.root, tree.ending(*SUFFIXES))
    if config and not tree.pictures:
        tree = Tree(config.data_folder())
    if not tree.pictures:
        raise DataError(f"there are no pictures in {tree.root}")
    catalog = (config and open_yolo(tree, config)) or open_coco(tree) or open_voc(tree) or open_yolo(tree, None)
    if not catalog:
        raise DataError(
            f"there are no labels for the pictures in {tree.root}; expected KITTI's label_2 folder, "
            "YOLO's text files, Pascal VOC's XML files or COCO's JSON"
        )
    return _usable(catalog)


def _usable(catalog: Catalog) -> Catalog:
    if not catalog.pictures or not catalog.classes:
        catalog.findings.raise_errors()
        what = "labelled objects" if catalog.pictures else "labelled pictures"
        raise DataError(f"{catalog.tree.root} ({catalog.format}) has no {what}; {catalog.findings.summary()}")
    return catalog
