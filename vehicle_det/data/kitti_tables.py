"""What KITTI's download does not say: the drive of each picture, and the splits of the shipped models."""

from contextlib import suppress
from pathlib import Path

from vehicle_det.core.errors import DataError
from vehicle_det.data.headers import read_header
from vehicle_det.data.text import read_lines
from vehicle_det.data.tree import Tree, stem

TABLES = Path(__file__).parent / "tables"
CAMERA_HW = ((375, 1242), (370, 1224), (374, 1238), (370, 1226), (376, 1241))


def drive_table() -> dict[str, str]:
    """The drive of each of the 7,481 labelled ids."""
    rows = (line.split() for _, line in read_lines(TABLES / "kitti_drives.txt"))
    return {image_id: drive for drive, *ids in rows for image_id in ids}


def find_drives(tree: Tree, pictures: list[str]) -> dict[str, str]:
    """Empty unless these are KITTI's own pictures, by their ids and size. Others only borrow its layout."""
    table = drive_table()
    if all(stem(picture) in table for picture in pictures):
        for picture in pictures:
            with suppress(DataError):
                genuine = read_header(tree.root / picture).upright_hw in CAMERA_HW
                return {each: table[stem(each)] for each in pictures} if genuine else {}
    return {}


def shipped_lists() -> dict[str, Path]:
    return {path.stem: path for path in sorted((TABLES / "kitti_splits").glob("*.txt"))}
