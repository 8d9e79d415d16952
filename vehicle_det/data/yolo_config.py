"""YOLO's data.yaml, whose paths are often those of another machine."""

import re
from pathlib import Path
from typing import Any

import yaml

from vehicle_det.core.errors import DataError
from vehicle_det.core.files import read_text
from vehicle_det.data.findings import Findings
from vehicle_det.data.splits import TEST, TRAIN, VAL, read_list
from vehicle_det.data.text import MAX_TEXT_BYTES
from vehicle_det.data.tree import Lookup, Tree, folder, path_parts

SUFFIXES = (".yaml", ".yml")
MAX_CONFIG_BYTES = 1 << 20
SPLIT_KEYS = {TRAIN: TRAIN, VAL: VAL, "valid": VAL, "validation": VAL, TEST: TEST}


class YoloConfig:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path, MAX_CONFIG_BYTES, DataError).expandtabs(2)
        try:
            # This loader keeps all values as text, so that a class may be called `no` or `1`.
            content = yaml.load(self._text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
            raise DataError(f"{path}:{line}: this is not valid YAML: {getattr(error, 'problem', error)}") from None
        if not isinstance(content, dict):
            raise DataError(f"{path}:1: expected keys such as `names` and `train`")
        self._content: dict[str, Any] = {key.lower(): value for key, value in content.items()}
        self.has_keypoints = "kpt_shape" in self._content
        self.names = self._names()

    def data_folder(self) -> Path:
        """The folder that `path` names, if it exists here, or else the file's own."""
        named = self.path.parent / str(self._content.get("path", ""))
        return named if named.is_dir() else self.path.parent

    def splits(self, tree: Tree, findings: Findings) -> dict[str, list[str]]:
        splits: dict[str, list[str]] = {}
        for key, split in SPLIT_KEYS.items():
            value = self._content.get(key, "")
            for written in value if isinstance(value, list) else [value]:
                if not isinstance(written, str):
                    raise DataError(f"{self._where(key)}: `{key}` must be a path or a list of paths")
                if written in ("", "~", "null"):
                    continue
                if found := _pictures_at(written, tree, findings):
                    splits[split] = list(dict.fromkeys(splits.get(split, []) + found))
                elif split == TRAIN:
                    raise DataError(f"{self._where(key)}: no pictures in {tree.root} fit `{key}: {written}`")
                else:
                    findings.note(f"paths in {self.path.name} with no pictures here, left out", [self._where(key)])
        return splits

    def _names(self) -> list[str]:
        names, count = self._content.get("names", []), self._content.get("nc")
        if isinstance(names, dict):
            names = [names.get(str(index)) for index in range(len(names))]
        if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
            raise DataError(f"{self._where('names')}: `names` must be a list, or map 0, 1, 2 and so on to names")
        if names and count and count != str(len(names)):
            raise DataError(f"{self._where('nc')}: `nc` does not agree with the {len(names)} names")
        return [name.strip() for name in names]

    def _where(self, key: str) -> str:
        match = re.search(rf"(?im)^ *{key} *:", self._text)
        return f"{self.path}:{len(self._text[: match.end()].splitlines()) if match else 1}"


def find_config(root: Path, names: list[str]) -> YoloConfig | None:
    """The topmost YAML file that names classes. Among several, data.yaml."""
    paths = [root / name for name in names]
    usual = [path for path in paths if path.stem.lower() in ("data", "dataset")]
    found = usual or [
        path for path in paths if re.search(r"(?im)^names *:", read_text(path, MAX_TEXT_BYTES, DataError))
    ]
    found = [path for path in found if len(path.parts) == min(len(each.parts) for each in found)]
    if len(found) > 1:
        raise DataError(f"{found[0]} and {found[1]} both describe the data; name one of them in place of the folder")
    return YoloConfig(found[0]) if found else None


def _pictures_at(written: str, tree: Tree, findings: Findings) -> list[str]:
    """The pictures in the folder, or on the list, that the longest ending of the path names."""
    parts = path_parts(written)
    lists = {f"/{name.casefold()}": name for name in tree.ending(".txt")} if written.lower().endswith(".txt") else {}
    folders = {name: f"/{name.casefold()}/" for name in set(map(folder, tree.pictures))}
    for start in range(len(parts)):
        ending = "/" + "/".join(parts[start:])
        if listed := [name for key, name in lists.items() if key.endswith(ending)]:
            return read_list(tree.root / min(listed, key=len), Lookup(tree.pictures), findings)
        # Below the top, a lone `images` could be that of any split.
        fits = {name for name, key in folders.items() if key.startswith(f"{ending}/")} or {
            name for name, key in folders.items() if f"{ending}/" in key and (start == 0 or ending != "/images")
        }
        if fits:
            return [name for name in tree.pictures if folder(name) in fits]
    return list(tree.pictures) if not parts or parts[-1] == tree.root.resolve().name.casefold() else []
