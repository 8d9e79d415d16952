"""A data set's named splits, and which of them is safe to train on."""

import re
from collections.abc import Iterable
from pathlib import Path

from vehicle_det.core.errors import DataError
from vehicle_det.data.catalog import Catalog
from vehicle_det.data.findings import Findings
from vehicle_det.data.text import read_lines
from vehicle_det.data.tree import Lookup, folder

TRAIN, VAL, TEST, WHOLE = "train", "val", "test", "all"
LISTS_FOLDER = "ImageSets"
_KINDS = {TRAIN: "train(ing)?", VAL: "(mini)?val(id|idation)?|eval|dev", TEST: "test(ing)?|holdout"}
_KIND = re.compile("|".join(f"(?<![a-z])(?P<{kind}>{words})(?![a-z])" for kind, words in _KINDS.items()))
_VOC_CLASS_LIST = re.compile(r"\S+\s+(-1|0|1)")  # such as car_train.txt: each picture, and whether it has a car


def split_kind(name: str) -> str | None:
    """train, val or test for such names as train2017, valid/images and val_drives."""
    match = _KIND.search(name.lower())
    return match.lastgroup if match else None


def folder_splits(pictures: Iterable[str]) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for picture in pictures:
        if kind := split_kind(folder(picture)):
            splits.setdefault(kind, []).append(picture)
    return splits


def read_list(path: Path, lookup: Lookup, findings: Findings) -> list[str]:
    """The pictures that a file lists, one a line, by id or by path."""
    pictures = []
    for where, line in read_lines(path):
        found = lookup(line)
        if len(found) > 1:
            raise DataError(f"{where}: {line!r} could be {found[0]} or {found[1]}; give its folder too")
        pictures += found
        if not found:
            findings.note(f"pictures in {path.name} that are missing or unlabelled, left out", [where])
    unique = dict.fromkeys(pictures)
    findings.note(f"repeated lines in {path.name}, read once", [str(path)] * (len(pictures) - len(unique)))
    return list(unique)


def listed_splits(catalog: Catalog) -> dict[str, Path]:
    """The lists in ImageSets/Main, as VOC keeps them, and in ImageSets, which win."""
    lists = {}
    for ending in "/imagesets/main", "/imagesets":
        for name in catalog.tree.ending(".txt"):
            if f"/{folder(name)}".lower().endswith(ending):
                path = catalog.tree.root / name
                if not _VOC_CLASS_LIST.fullmatch(next(read_lines(path), ("", ""))[1]):
                    lists[path.stem.lower()] = path
    return lists


def add_splits(catalog: Catalog, lists: dict[str, Path]) -> None:
    """Add the lists to the format's own splits, and see that `train` holds nothing that is held out."""
    splits = catalog.splits
    if lists:
        lookup = Lookup(catalog.pictures)
        splits.update({name: read_list(path, lookup, catalog.findings) for name, path in lists.items()})
    if not splits:
        return
    train = next((splits[name] for name in (TRAIN, *sorted(splits)) if _trains(name) and name in splits), None)
    if train is None:
        listed = {picture for pictures in splits.values() for picture in pictures}
        train = [picture for picture in catalog.pictures if picture not in listed]
        if not train and held_out(splits):
            reserved = {picture for name in held_out(splits) for picture in splits[name]}
            train = [picture for picture in catalog.pictures if picture not in reserved]
        if not train:
            return
    held: set[str] = set()
    for name in held_out(splits):
        if train and set(splits[name]).issuperset(train):
            catalog.findings.note(f"pictures in both train and {name}, so that {name} cannot judge training", train)
        else:
            held.update(splits[name])
    catalog.findings.note("pictures also in a validation or test split, left out of train", sorted(held & set(train)))
    splits[TRAIN] = [picture for picture in train if picture not in held]


def held_out(names: Iterable[str]) -> list[str]:
    return [name for name in names if split_kind(name) in (VAL, TEST)]


def select(catalog: Catalog, split: str | None) -> list[str]:
    """The pictures of a split, or all of them. `valid` and `val2017` both find a split named `val`."""
    name = (split or WHOLE).lower()
    if name == WHOLE and name not in catalog.splits:
        return list(catalog.pictures)
    if name not in catalog.splits and _KIND.fullmatch(re.sub(r"20\d\d$", "", name)):
        name = split_kind(name) or name
    if name not in catalog.splits:
        known = ", ".join([*sorted(catalog.splits), WHOLE])
        raise DataError(
            f"{catalog.tree.root} has no split {split!r}, only: {known}. `vehicle-det data split` makes some"
        )
    return catalog.splits[name]


def scoring_split(catalog: Catalog) -> str:
    """The split to score when the user names none: the only one for validation, or else an unsplit set whole."""
    found = [name for name in catalog.splits if split_kind(name) == VAL]
    if VAL in found or len(found) == 1:
        return VAL if VAL in found else found[0]
    if len(catalog.splits) > 1:
        raise DataError(f"name a split of {catalog.tree.root} with --split: {', '.join(sorted(catalog.splits))}")
    return WHOLE


def _trains(name: str) -> bool:
    return split_kind(name) == TRAIN or name == "trainval"
