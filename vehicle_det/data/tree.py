"""The files under a data set's folder. Names are relative, with forward slashes, and compare without case."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from itertools import takewhile
from operator import eq
from pathlib import Path

from vehicle_det.core.errors import DataError

MAX_FILES = 2_000_000
PICTURE_SUFFIXES = tuple(f".{each}" for each in "jpg jpeg jpe jfif png bmp tif tiff webp avif ppm pgm jp2".split())  # noqa: SIM905
# Folders that part pictures from their labels, and say nothing about which picture is meant.
ROLE_FOLDERS = frozenset(
    {
        "images",
        "jpegimages",
        "image_2",
        "data_object_image_2",
        "labels",
        "annotations",
        "label_2",
        "data_object_label_2",
    }
)


class Tree:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise DataError(f"{root} is not a folder")
        self.root = root
        self._names = sorted(_walk(root))
        self.pictures = self.ending(*PICTURE_SUFFIXES)

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self._names if name.lower().endswith(suffixes)]

    def pair(self, pictures: Iterable[str], label_files: Iterable[str]) -> dict[str, str]:
        """The label file of each picture that has one: images/a/b.JPG goes with labels/a/b.txt or images/a/b.txt."""
        labels: dict[str, list[str]] = {}
        for name in label_files:
            labels.setdefault(_pairing_key(name), []).append(name)
        owners: dict[str, str] = {}
        for picture in pictures:
            if not (found := labels.get(_pairing_key(picture))):
                continue
            if len(found) > 1:
                raise DataError(f"{self.root / picture} has two label files, {found[0]} and {found[1]}; remove one")
            if (other := owners.setdefault(found[0], picture)) != picture:
                raise DataError(f"{self.root / found[0]} fits two pictures, {other} and {picture}; remove one")
        return {picture: name for name, picture in owners.items()}


class Lookup:
    """Finds files by paths that may have been written on another machine."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = {}
        for name in names:
            self._by_stem.setdefault(stem(name), []).append(name)

    def __call__(self, written: str) -> list[str]:
        """The files of this stem whose folders agree best with the path's last ones."""
        *folders, last = path_parts(written) or [""]
        found = self._by_stem.get(last) or self._by_stem.get(stem(last), [])
        if len(found) < 2:
            return found
        agreed = [sum(takewhile(bool, map(eq, folders[::-1], path_parts(name)[-2::-1]))) for name in found]
        best = max(agreed)
        found = [name for name, count in zip(found, agreed, strict=True) if count == best]
        return [name for name in found if path_parts(name) == [*folders, last]] or found


def stem(name: str) -> str:
    return posixpath.splitext(name.rpartition("/")[2])[0].casefold()


def folder(name: str) -> str:
    return name.rpartition("/")[0]


def path_parts(written: str) -> list[str]:
    return [part for part in written.casefold().replace("\\", "/").split("/") if part not in ("", ".", "..")]


def _pairing_key(name: str) -> str:
    return "/".join(
        [part for part in folder(name).casefold().split("/") if part and part not in ROLE_FOLDERS] + [stem(name)]
    )


def _walk(root: Path) -> Iterator[str]:
    """Follows links, but not round a loop. Skips hidden files and the debris of archives."""
    count = 0
    waiting: list[tuple[str, tuple[Path, ...]]] = [("", ())]
    while waiting:
        prefix, above = waiting.pop()
        if (real := (root / prefix).resolve()) in above:
            continue
        with os.scandir(real) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in ("__MACOSX", "lost+found"):
                    continue
                if (count := count + 1) > MAX_FILES:
                    raise DataError(f"{root} holds more than {MAX_FILES:,} files; name the data set's own folder")
                if entry.is_dir():
                    waiting.append((f"{prefix}{entry.name}/", (*above, real)))
                else:
                    yield prefix + entry.name
