"""What each format's reader hands on: the folder's pictures, and their labels as the files state them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vehicle_det.core.errors import DataError
from vehicle_det.data.findings import Findings
from vehicle_det.data.tree import Tree

MAX_CLASSES = 10_000


class Box(NamedTuple):
    name: str
    xyxy: Sequence[float]
    where: str
    ignored: bool = False  # a crowd of this class or, with no name, an area that nobody labelled


class Annotation(NamedTuple):
    boxes: Sequence[Box]
    source: str = ""
    stated_hw: tuple[float, float] | None = None  # the picture's size according to the label file
    in_fractions: bool = False  # of the picture's sides, rather than in pixels
    kitti_file: Path | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Catalog:
    format: str
    tree: Tree
    classes: Sequence[str]  # as the labels name them
    pictures: Sequence[str]  # all that can be used, as the tree names them
    annotate: Callable[[str], Annotation]
    findings: Findings
    splits: dict[str, list[str]]
    merged: Mapping[str, str] = field(default_factory=dict)  # the format's own renaming
    drives: Mapping[str, str] = field(default_factory=dict)  # of each picture, where a table says


def usual_spellings(names: Iterable[str]) -> list[str]:
    """One name for each class, whatever its letter case, in alphabetical order."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(names).most_common():
        spellings.setdefault(name.casefold(), name)
    return [spellings[key] for key in sorted(spellings)]


def number_classes(catalog: Catalog, rename: Mapping[str, str]) -> tuple[tuple[str, ...], dict[str, int | None]]:
    """The classes after renaming, and the id of each name in the labels, in folded case. None drops it."""
    asked = {old.casefold(): new for old, new in rename.items()}
    known = dict.fromkeys(name.casefold() for name in (*catalog.classes, *catalog.merged.values()) if name)
    if unknown := sorted(asked.keys() - known):
        raise DataError(f"cannot rename {unknown[0]!r}: the classes in {catalog.tree.root} are {', '.join(known)}")
    final: dict[str, str] = {}
    for name in catalog.classes:
        merged = catalog.merged.get(name, name)
        final[name.casefold()] = asked.get(name.casefold(), asked.get(merged.casefold(), merged))
    spellings: dict[str, str] = {}
    for name in filter(None, final.values()):
        spellings.setdefault(name.casefold(), name)
    if not 0 < len(spellings) <= MAX_CLASSES:
        raise DataError(f"{catalog.tree.root} has {len(spellings)} classes to learn or score; 1 to {MAX_CLASSES} work")
    ids = {name: index for index, name in enumerate(spellings)}
    return tuple(spellings.values()), {old: ids.get(new.casefold()) for old, new in final.items()}


def note_unpaired(findings: Findings, pictures: Iterable[str], label_files: Iterable[str]) -> None:
    findings.note("pictures without labels, left out", sorted(pictures))
    findings.note("labels without a picture, left out", sorted(label_files))
