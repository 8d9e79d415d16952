"""Pascal VOC: an XML file for each picture."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from vehicle_det.core.errors import DataError
from vehicle_det.core.files import read_bytes
from vehicle_det.data.catalog import Annotation, Box, Catalog, note_unpaired, usual_spellings
from vehicle_det.data.findings import Findings
from vehicle_det.data.splits import add_splits, folder_splits, listed_splits
from vehicle_det.data.text import MAX_TEXT_BYTES, parse_numbers
from vehicle_det.data.tree import Lookup, Tree, stem

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def open_voc(tree: Tree) -> Catalog | None:
    label_files = [name for name in tree.ending(".xml") if _is_annotation(tree.root / name)]
    if not label_files:
        return None
    pictures = [name for name in tree.pictures if "segmentationclass" not in name.lower()]
    pictures = [name for name in pictures if "segmentationobject" not in name.lower()]
    pairs, findings = tree.pair(pictures, tree.ending(".xml")), Findings()
    spare = Lookup(name for name in pictures if name not in pairs)
    paired, names = set(pairs.values()), []
    for name in sorted(paired.union(label_files)):
        with findings.collecting():
            document = _parse(tree.root / name)
            names += [_text(each, "name") for each in document.findall("object")]
            if name not in paired:
                found = spare(stem(name)) or spare(_text(document, "filename"))
                if len(found) == 1:
                    pairs.setdefault(found[0], name)
    note_unpaired(findings, set(pictures) - pairs.keys(), set(label_files) - set(pairs.values()))

    def annotate(picture: str) -> Annotation:
        document, boxes = _parse(tree.root / pairs[picture]), []
        for element in document.findall("object"):
            with findings.collecting():
                boxes.append(_box(element))
        where = next(document.iter("size"), document).attrib["where"]
        height, width = parse_numbers([_text(document, f"size/{side}") or "0" for side in ("height", "width")], where)
        return Annotation(boxes, where, (height, width))

    classes, usable = usual_spellings(filter(None, names)), sorted(pairs)
    catalog = Catalog("Pascal VOC", tree, classes, usable, annotate, findings, folder_splits(usable))
    add_splits(catalog, listed_splits(catalog))
    return catalog


def _is_annotation(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<annotation" in file.read(4096).lower().replace(b"<annotations", b"")


def _box(element: Element) -> Box:
    where, corners = element.attrib["where"], element.find("bndbox")  # a path of tags is many times as slow to find
    texts = {"name": _text(element, "name")}
    texts |= {f"bndbox/{corner}": "" if corners is None else _text(corners, corner) for corner in CORNERS}
    for tag, text in texts.items():
        if not text:
            raise DataError(f"{where}: the object has no {tag}")
    name, *xyxy = texts.values()
    return Box(name, parse_numbers(xyxy, where), where)


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _parse(path: Path) -> Element:
    """Tags come in lower case, and each element's `where` gives its file and line."""
    content = read_bytes(path, MAX_TEXT_BYTES, DataError)
    start = len(content) - len(content.lstrip())  # XML allows nothing before its declaration
    name, skipped = str(path), content.count(b"\n", 0, start)
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = lambda tag, _: builder.start(
        tag.lower(), {"where": f"{name}:{parser.CurrentLineNumber + skipped}"}
    )
    parser.EndElementHandler = lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(content[start:], True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
        raise DataError(f"{path}:{parser.ErrorLineNumber + skipped}: this is not valid XML: {cause}") from None
    document = builder.close()
    if document.tag != "annotation":
        raise DataError(f"{path}:1: a Pascal VOC file starts with <annotation>, not <{document.tag}>")
    return document
