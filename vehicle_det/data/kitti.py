"""KITTI's object-detection layout, with the three classes of Liu et al. (2023)."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vehicle_det.core.errors import DataError
from vehicle_det.data.catalog import Annotation, Box, Catalog, note_unpaired, usual_spellings
from vehicle_det.data.findings import Findings
from vehicle_det.data.kitti_tables import find_drives, shipped_lists
from vehicle_det.data.splits import TEST, add_splits, folder_splits, listed_splits
from vehicle_det.data.text import parse_numbers, read_lines, split_fields
from vehicle_det.data.tree import Tree, folder, path_parts

MERGED = {
    **dict.fromkeys(("car", "van", "truck"), "car"),
    **dict.fromkeys(("pedestrian", "person_sitting"), "person"),
    "cyclist": "rider",
    **dict.fromkeys(("tram", "misc"), ""),
}
DONT_CARE = "dontcare"
FIELDS = 15  # results add a score
OFFICIAL_TEST_PICTURES = 7518


class KittiObject(NamedTuple):
    kind: str  # in folded case
    truncation: float
    occlusion: float
    xyxy: list[float]


def open_kitti(tree: Tree) -> Catalog | None:
    label_files = [name for name in tree.ending(".txt") if _is_in(name, "label_2")]
    if not label_files:
        return None
    # KITTI's testing folder has no labels, and reuses the ids of the training folder.
    pictures = [name for name in tree.pictures if _is_in(name, "image_2") and "testing" not in path_parts(name)]
    pairs, findings = tree.pair(pictures, label_files), Findings()
    note_unpaired(findings, set(pictures) - pairs.keys(), set(label_files) - set(pairs.values()))

    def annotate(picture: str) -> Annotation:
        path, boxes = tree.root / pairs[picture], []
        for where, line in read_lines(path):
            with findings.collecting():
                kind, _, _, xyxy = _parse(where, line)
                boxes.append(Box("" if kind == DONT_CARE else kind, xyxy, where))
        return Annotation(boxes, kitti_file=path)

    classes = _classes(usual_spellings(kind for name in pairs.values() for kind in _kinds(tree.root / name)))
    splits = folder_splits(pairs) if len(set(map(folder, pairs))) > 1 else {}
    drives = find_drives(tree, list(pairs))
    catalog = Catalog("KITTI", tree, classes, list(pairs), annotate, findings, splits, MERGED, drives)
    lists = listed_splits(catalog)
    if TEST in lists and sum(1 for _ in read_lines(lists[TEST])) == OFFICIAL_TEST_PICTURES:
        del lists[TEST]
    add_splits(catalog, lists or (shipped_lists() if drives and not splits else {}))
    return catalog


def read_objects(path: Path) -> list[KittiObject]:
    return [_parse(where, line) for where, line in read_lines(path)]


def _parse(where: str, line: str) -> KittiObject:
    fields = split_fields(line)
    if len(fields) not in (FIELDS, FIELDS + 1) or not fields[0]:
        raise DataError(f"{where}: a KITTI label has {FIELDS} fields, and this line has {len(fields)}")
    truncation, occlusion, _, *xyxy = parse_numbers(fields[1:8], where)
    return KittiObject(fields[0].casefold(), truncation, occlusion, xyxy)


def _kinds(path: Path) -> Iterator[str]:
    with suppress(DataError):  # reported when the picture is loaded
        yield from (fields[0] for _, line in read_lines(path) if len(fields := split_fields(line)) >= FIELDS)


def _classes(used: list[str]) -> list[str]:
    """KITTI's own classes always give car, person and rider. A set with other names has just those that it uses."""
    others = [name for name in used if name.casefold() not in (*MERGED, DONT_CARE)]
    return [name for name in MERGED if not others or name in map(str.casefold, used)] + others


def _is_in(name: str, last_folder: str) -> bool:
    return f"/{folder(name)}".lower().endswith(f"/{last_folder}")
