"""Reads every picture and label of a data set, and says what is there and what is wrong."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vehicle_det.core.errors import DataError, SourceError
from vehicle_det.core.images import read_image
from vehicle_det.data.catalog import Catalog
from vehicle_det.data.clips import find_clips
from vehicle_det.data.dataset import Dataset, Sample
from vehicle_det.data.headers import read_header
from vehicle_det.data.likeness import SIDE, Signatures, near_duplicates, signature
from vehicle_det.data.prefetch import prefetch
from vehicle_det.data.samples import read_samples
from vehicle_det.data.splits import TRAIN, WHOLE, held_out
from vehicle_det.data.table import Table

MAX_THREADS = 8
SIZE_LIMITS_PX = (32, 96)  # COCO's, as the side of a square of the same area
EXAMPLES = 3


@dataclass(frozen=True, slots=True, eq=False)
class Check:
    catalog: Catalog
    dataset: Dataset
    names: list[str]  # of each sample, in the tree
    splits: dict[str, list[int]]  # rows of the samples
    signatures: Signatures

    def report(self) -> str:
        catalog = self.catalog
        title = f"{catalog.tree.root}: {catalog.format}, {len(self.dataset.classes)} classes"
        parts = [title, self._counts(), self._sizes(), "\n".join(self._leaks()), "\n".join(self._problems())]
        return "\n\n".join(str(part) for part in parts if part)

    def _counts(self) -> Table:
        groups = {WHOLE: list(range(len(self.names))), **self.splits}
        samples = [[self.dataset.samples[row] for row in rows] for rows in groups.values()]
        return counts_table(self.dataset.classes, dict(zip(groups, samples, strict=True)))

    def _sizes(self) -> Table | None:
        if not self.dataset.samples:
            return None
        xyxy = np.concatenate([sample.labels.xyxy for sample in self.dataset.samples])
        ids = np.concatenate([sample.labels.class_ids for sample in self.dataset.samples])
        rows = []
        for index in np.unique(ids):
            sides = xyxy[ids == index, 2:] - xyxy[ids == index, :2]
            sizes = np.bincount(np.digitize(np.sqrt(sides.prod(axis=1)), SIZE_LIMITS_PX), minlength=3)
            spread = (f"{width:.0f}x{height:.0f}" for width, height in np.percentile(sides, (5, 50, 95), axis=0))
            rows.append([self.dataset.classes[index], *spread, *map(str, sizes)])
        return Table(["box sizes, px", "5%", "median", "95%", "small", "medium", "large"], rows)

    def _leaks(self) -> Iterator[str]:
        train = self.splits.get(TRAIN, [])
        clips = find_clips(self.catalog, self.names)
        trained_clips = {clips[row] for row in train}
        for name in held_out(self.splits):
            rows = self.splits[name]
            pairs = near_duplicates(self.signatures[rows], self.signatures[train])
            shared = sum(clips[row] in trained_clips for row in rows)
            kind = "a drive" if self.catalog.drives else "a clip, going by file names,"
            verdict = " (leaky)" if pairs or (shared and self.catalog.drives) else ""
            yield (
                f"{name}{verdict}: of {len(rows)} pictures, {len(pairs)} have a near-duplicate in train "
                f"and {shared} share {kind} with it"
            )
            for row, other in pairs[:EXAMPLES]:
                yield f"  {self.names[rows[row]]} is like {self.names[train[other]]}"

    def _problems(self) -> Iterator[str]:
        findings = self.catalog.findings
        for what, count in findings.counts.items():
            yield f"{what}: {count}"
            yield from (f"  {place}" for place in findings.places[what])
        yield f"errors: {findings.error_count}"
        yield from (f"  {error}" for error in findings.errors)


def check(catalog: Catalog, rename: Mapping[str, str]) -> Check:
    dataset = read_samples(catalog, catalog.pictures, rename)
    paths = [sample.image for sample in dataset.samples]
    signatures = np.zeros((len(paths), SIDE * SIDE), np.int8)
    for row, result in enumerate(prefetch(_signature, paths, min(os.cpu_count() or 1, MAX_THREADS))):
        with catalog.findings.collecting():
            if isinstance(result, Exception):
                raise result
            signatures[row] = result
    names = [path.relative_to(catalog.tree.root).as_posix() for path in paths]
    rows = {name: row for row, name in enumerate(names)}
    splits = {name: [rows[each] for each in split if each in rows] for name, split in sorted(catalog.splits.items())}
    return Check(catalog, dataset, names, splits, signatures)


def counts_table(classes: tuple[str, ...], groups: Mapping[str, list[Sample]]) -> Table:
    columns = []
    for samples in groups.values():
        ids = np.concatenate([np.zeros(0, np.int32), *(sample.labels.class_ids for sample in samples)])
        empty = sum(not len(sample.labels.xyxy) for sample in samples)
        columns.append([len(samples), empty, len(ids), *np.bincount(ids, minlength=len(classes))])
    names = ["pictures", "  with no box", "boxes", *(f"  {name}" for name in classes)]
    return Table(["", *groups], [[name, *map(str, row)] for name, *row in zip(names, *columns, strict=True)])


def _signature(path: Path) -> Signatures | Exception:
    try:
        bgr = read_image(path)
    except SourceError as error:
        return error
    if bgr.shape[:2] != read_header(path).upright_hw:
        return DataError(f"{path} decodes to another size than its header and rotation give; save it again")
    return signature(bgr)
