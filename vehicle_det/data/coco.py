"""COCO's JSON: one file for each split."""

import re
from pathlib import Path

import msgspec

from vehicle_det.core.errors import DataError
from vehicle_det.core.files import read_text
from vehicle_det.data.catalog import Annotation, Box, Catalog, note_unpaired
from vehicle_det.data.findings import Findings
from vehicle_det.data.splits import add_splits, listed_splits, split_kind
from vehicle_det.data.tree import Lookup, Tree, folder, stem

MAX_JSON_BYTES = 2 << 30
OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Object(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool | None = 0


class _Category(msgspec.Struct):
    id: int | str
    name: str
    supercategory: str | None = None


class _Document(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Object]
    categories: list[_Category]


class _Labelled(msgspec.Struct):
    """A picture's share of a file. Boxes are made on demand, which keeps a large file small."""

    path: Path
    document: _Document
    names: dict[str, str]
    image: _Image
    rows: list[int]

    def annotate(self, findings: Findings) -> Annotation:
        boxes = []
        for row in self.rows:
            each, where = self.document.annotations[row], f"{self.path}: annotations[{row}]"
            with findings.collecting():
                if not (name := self.names.get(str(each.category_id))):
                    raise DataError(f"{where}: category {each.category_id} has no name among the categories")
                left, top, width, height = each.bbox
                boxes.append(Box(name, (left, top, left + width, top + height), where, bool(each.iscrowd)))
        return Annotation(boxes, f"{self.path}: image {self.image.id}", (self.image.height or 0, self.image.width or 0))

    def content(self) -> list[str]:
        return sorted(str((box.name, box.xyxy)) for box in self.annotate(Findings()).boxes)


def open_coco(tree: Tree) -> Catalog | None:
    candidates = [name for name in tree.ending(".json") if not stem(name).startswith(OTHER_TASKS)]
    documents = {name: document for name in candidates if (document := _decode(tree.root / name))}
    if not documents:
        return None
    findings = Findings()
    labelled: dict[str, _Labelled] = {}
    splits: dict[str, list[str]] = {}
    for name, document in documents.items():
        kind = split_kind(stem(name)) or split_kind(folder(name))
        found = _find_pictures(tree, name, kind, _by_image(tree.root / name, document, findings), findings)
        for picture, entry in found.items():
            if (first := labelled.setdefault(picture, entry)) is not entry and first.content() != entry.content():
                raise DataError(f"{first.path} and {entry.path} label {picture} differently; remove one")
        if kind or (len(documents) > 1 and len(found) < len(tree.pictures)):
            split = kind or stem(name)
            splits[split] = list(dict.fromkeys([*splits.get(split, []), *found]))
    note_unpaired(findings, set(tree.pictures) - labelled.keys(), [])
    classes = list(dict.fromkeys(name for document in documents.values() for name in _class_names(document)))
    catalog = Catalog(
        "COCO", tree, classes, sorted(labelled), lambda name: labelled[name].annotate(findings), findings, splits
    )
    add_splits(catalog, listed_splits(catalog))
    return catalog


def _decode(path: Path) -> _Document | None:
    """None for JSON that is not meant as COCO's."""
    text = read_text(path, MAX_JSON_BYTES, DataError)
    if not (('"images"' in text and '"file_name"' in text) or ('"annotations"' in text and '"category_id"' in text)):
        return None
    try:
        return msgspec.json.decode(text, type=_Document, strict=False)
    except msgspec.DecodeError as error:
        if isinstance(error, msgspec.ValidationError):
            raise DataError(f"{path}: {error}") from None
        offset = re.search(r"byte (\d+)", str(error))
        line = text.encode().count(b"\n", 0, int(offset[1]) if offset else None) + 1
        raise DataError(f"{path}:{line}: {error}") from None


def _class_names(document: _Document) -> list[str]:
    """In the order of their ids. Some tools add an unused category as the parent of the others; it is no class."""
    used = {str(each.category_id) for each in document.annotations}
    parents = {each.supercategory for each in document.categories if str(each.id) in used}
    kept = [each for each in document.categories if str(each.id) in used or each.name not in parents]
    return [each.name.strip() for each in sorted(kept, key=lambda each: str(each.id).zfill(20)) if each.name.strip()]


def _by_image(path: Path, document: _Document, findings: Findings) -> list[_Labelled]:
    names = {str(each.id): each.name.strip() for each in document.categories}
    images = {str(image.id): _Labelled(path, document, names, image, []) for image in document.images}
    if len(images) < len(document.images) or len(names) < len(document.categories):
        raise DataError(f"{path}: two {'categories' if len(images) == len(document.images) else 'images'} share an id")
    for row, each in enumerate(document.annotations):
        if entry := images.get(str(each.image_id)):
            entry.rows.append(row)
        else:
            findings.note("boxes on a picture that the file does not list, left out", [f"{path}: annotations[{row}]"])
    return list(images.values())


def _find_pictures(
    tree: Tree, name: str, kind: str | None, entries: list[_Labelled], findings: Findings
) -> dict[str, _Labelled]:
    """Splits often reuse file names, so a picture in the folder of another split is the last resort."""
    own = [picture for picture in tree.pictures if not kind or split_kind(folder(picture)) in (kind, None)]
    lookup = Lookup(own)
    if not any(lookup(entry.image.file_name) for entry in entries):
        lookup = Lookup(tree.pictures)
    found: dict[str, _Labelled] = {}
    for entry in entries:
        written = entry.image.file_name
        fits = lookup(written)
        fits = [each for each in fits if each.startswith(f"{folder(name).removesuffix('/annotations')}/")] or fits
        with findings.collecting():
            if len(fits) > 1:
                raise DataError(f"{entry.path}: {written!r} could be {fits[0]} or {fits[1]}; give its folder too")
            if not fits:
                note_unpaired(findings, [], [f"{entry.path}: {written}"])
            elif found.setdefault(fits[0], entry) is not entry:
                raise DataError(f"{entry.path}: two images, one of them {written!r}, are both {fits[0]}")
    return found
