"""YOLO's layout: a text file of class, centre and size for each picture, and a data.yaml if there is one."""

from contextlib import suppress
from pathlib import Path

from vehicle_det.core.errors import DataError
from vehicle_det.data.catalog import MAX_CLASSES, Annotation, Box, Catalog, note_unpaired
from vehicle_det.data.findings import Findings
from vehicle_det.data.splits import add_splits, folder_splits, listed_splits
from vehicle_det.data.text import parse_numbers, read_lines, split_fields
from vehicle_det.data.tree import Tree, folder, path_parts, stem
from vehicle_det.data.yolo_config import YoloConfig

NAME_FILES = ("classes.txt", ".names", "_darknet.labels")
MIN_POLYGON_NUMBERS = 6


def open_yolo(tree: Tree, config: YoloConfig | None) -> Catalog | None:
    texts = [name for name in tree.ending(".txt") if stem(name) != "classes"]
    pairs, findings = tree.pair(tree.pictures, texts), Findings()
    if not pairs:
        return None
    # A picture with no label file shows no objects, unless nothing in its folder or its split is labelled.
    splits = (config and config.splits(tree, findings)) or folder_splits(tree.pictures)
    splits = {name: pictures for name, pictures in splits.items() if not pairs.keys().isdisjoint(pictures)}
    folders = set(map(folder, pairs))
    usable = {name for name in tree.pictures if folder(name) in folders}.union(*splits.values())
    label_folders = set(map(folder, pairs.values()))
    label_files = {name for name in texts if folder(name) in label_folders or "labels" in path_parts(name)}
    note_unpaired(findings, set(tree.pictures) - usable, label_files - set(pairs.values()))
    classes = (config and config.names) or _listed_names(tree) or _numbered_names(tree, list(pairs.values()))

    def annotate(picture: str) -> Annotation:
        if picture not in pairs:
            findings.note("pictures without a label file, kept as background", [picture])
            return Annotation([])
        boxes = []
        for where, line in read_lines(tree.root / pairs[picture]):
            with findings.collecting():
                fields = split_fields(line)[: 5 if config and config.has_keypoints else None]
                boxes.append(_parse(fields, where, classes, findings))
        return Annotation(boxes, in_fractions=True)

    catalog = Catalog("YOLO", tree, classes, sorted(usable), annotate, findings, splits)
    add_splits(catalog, listed_splits(catalog))
    return catalog


def _parse(fields: list[str], where: str, classes: list[str], findings: Findings) -> Box:
    class_id, *numbers = parse_numbers(fields, where)
    if len(numbers) == 4:
        x, y, width, height = numbers
        xyxy = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    elif len(numbers) >= MIN_POLYGON_NUMBERS and len(numbers) % 2 == 0:
        xyxy = [min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])]
        findings.note("polygons, read as their boxes", [where])
    else:
        raise DataError(f"{where}: a YOLO label has 5 fields (class x y width height), and this line has {len(fields)}")
    if not class_id.is_integer() or not 0 <= class_id < len(classes):
        raise DataError(f"{where}: class {fields[0]} is not a whole number from 0 to {len(classes) - 1}")
    return Box(classes[int(class_id)], xyxy, where)


def _listed_names(tree: Tree) -> list[str]:
    """labelImg's classes.txt and Darknet's obj.names give a name a line."""
    lists = {tuple(line for _, line in read_lines(tree.root / name)): name for name in tree.ending(*NAME_FILES)}
    if len(lists) > 1:
        raise DataError(f"{' and '.join(lists.values())} in {tree.root} name different classes")
    return list(next(iter(lists), ()))


def _numbered_names(tree: Tree, label_files: list[str]) -> list[str]:
    """With no names anywhere, a class is called by its number."""
    return [str(index) for index in range(1 + max(_highest_id(tree.root / name) for name in label_files))]


def _highest_id(path: Path) -> int:
    highest = 0
    with suppress(DataError):  # reported when the picture is loaded
        for where, line in read_lines(path):
            with suppress(DataError):
                class_id = int(parse_numbers(split_fields(line)[:1], where)[0])
                highest = max(highest, class_id if class_id < MAX_CLASSES else 0)
    return highest
