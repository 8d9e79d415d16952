"""`vehicle-det data`."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from vehicle_det.cli.options import Overwrite
from vehicle_det.core.errors import ConfigError, DataError
from vehicle_det.core.files import atomic_path, check_output

log = logging.getLogger(__name__)

Rename = Annotated[
    list[str] | None,
    typer.Option("--rename", metavar="OLD=NEW", help="Rename or merge a class; OLD= drops it. Repeat for more."),
]
Folder = Annotated[Path | None, typer.Argument(metavar="DIR", help="A KITTI, YOLO, Pascal VOC or COCO folder.")]
FolderOption = Annotated[Path | None, typer.Option("--data", metavar="DIR", help="The folder, as `train` takes it.")]
SHEET_SUFFIXES = (".jpg", ".jpeg", ".png")

command = typer.Typer(help="Check and split labelled pictures.", no_args_is_help=True, rich_markup_mode=None)


@command.command()
def check(
    folder: Folder = None,
    data: FolderOption = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw a contact sheet in this JPEG or PNG file.")] = None,
    rename: Rename = None,
    overwrite: Overwrite = False,
) -> None:
    """Count pictures and boxes, and list problems and leaks between splits. Fails if there is an error."""
    import cv2

    from vehicle_det.data.check import check as check_catalog
    from vehicle_det.data.formats import open_catalog
    from vehicle_det.data.sheet import contact_sheet

    if sheet:
        check_output(sheet, overwrite)
        if sheet.suffix.lower() not in SHEET_SUFFIXES:
            raise ConfigError(f"--sheet takes a name that ends in {', '.join(SHEET_SUFFIXES)}; not {sheet}")
    result = check_catalog(open_catalog(_one_folder(folder, data)), parse_rename(rename))
    print(result.report())
    if sheet:
        with atomic_path(sheet) as scratch:
            cv2.imencode(sheet.suffix, contact_sheet(result.dataset))[1].tofile(scratch)
    else:
        log.info("--sheet FILE.jpg draws a contact sheet, to see that the boxes fit")
    if errors := result.catalog.findings.error_count:
        raise DataError(f"errors in the data: {errors}; the first is {result.catalog.findings.errors[0]}")


@command.command()
def split(
    folder: Folder = None,
    data: FolderOption = None,
    ratio: Annotated[str, typer.Option(metavar="TRAIN:VAL[:TEST]", help="The shares of the pictures.")] = "8:2",
    by: Annotated[
        Literal["clip", "stretch", "frame"],
        typer.Option(help="Keep whole drives or clips together, cut each in order, or draw frames (leaky)."),
    ] = "clip",
    clip: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Finds the clip's name in a picture's path.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write train and val lists in the folder's ImageSets. No picture is moved."""
    from vehicle_det.data import divide
    from vehicle_det.data.check import counts_table
    from vehicle_det.data.clips import find_clips
    from vehicle_det.data.formats import open_catalog
    from vehicle_det.data.samples import read_samples
    from vehicle_det.data.splits import TEST, TRAIN, VAL

    shares = _parse_ratio(ratio)
    names = (TRAIN, VAL, TEST)[: len(shares)]
    catalog = open_catalog(_one_folder(folder, data))
    paths = divide.list_paths(catalog, names)
    for path in paths:
        check_output(path, overwrite)
    pictures = divide.free_pictures(catalog, names)
    dataset = read_samples(catalog, pictures, {})
    catalog.findings.raise_errors()
    clips = find_clips(catalog, pictures, clip)
    parts, how = divide.divide(dataset, pictures, clips, by, shares, seed)
    rows = [[row for row, part in enumerate(parts) if part == index] for index in range(len(names))]
    divide.write_lists(catalog, paths, [[pictures[row] for row in each] for each in rows])
    groups = {name: [dataset.samples[row] for row in each] for name, each in zip(names, rows, strict=True)}
    print(counts_table(dataset.classes, groups), how, sep="\n\n")
    if left := len(catalog.pictures) - len(pictures):
        print(f"{left} pictures stay in the folder's other validation and test splits.")
    log.info("wrote %s", ", ".join(map(str, paths)))


def parse_rename(values: Iterable[str] | None) -> dict[str, str]:
    rename: dict[str, str] = {}
    for value in values or ():
        old, *new = (part.strip() for part in value.split("="))
        if not old or len(new) != 1:
            raise ConfigError(f"--rename takes one OLD=NEW, such as truck=car, or OLD= to drop a class; not {value!r}")
        if rename.setdefault(old.casefold(), new[0]) != new[0]:
            raise ConfigError(f"--rename gives {old} two names: {rename[old.casefold()]!r} and {new[0]!r}")
    return rename


def _one_folder(argument: Path | None, option: Path | None) -> Path:
    if (argument and option) or not (folder := argument or option):
        raise ConfigError("name the data set's folder once")
    return folder


def _parse_ratio(text: str) -> list[float]:
    parts = [part.strip() for part in re.split("[:/]", text)]
    if len(parts) not in (2, 3) or not all(re.fullmatch(r"\d{0,9}\.?\d{1,9}", part) and float(part) for part in parts):
        raise ConfigError(f"--ratio takes two or three shares above zero, such as 8:2 or 8:1:1; not {text!r}")
    return [float(part) for part in parts]
