"""Divides pictures into new splits, and writes their lists."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from vehicle_det.core.errors import DataError
from vehicle_det.core.files import atomic_path
from vehicle_det.data.catalog import Catalog
from vehicle_det.data.clips import frame_order
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.splits import LISTS_FOLDER, held_out, listed_splits
from vehicle_det.data.tree import stem

Parts = NDArray[np.intp]  # the split of each picture

MAX_TRIES = 2000
MAX_WORK = 20_000_000  # tries x clips x classes
COMMON_CLASS = 0.05  # a class is common when this share of the pictures show it
FAIR_PART = 0.25  # of its due share of a class; a split with less hardly has the class


def free_pictures(catalog: Catalog, names: Sequence[str]) -> list[str]:
    """All pictures but those of validation and test splits that stay, which must not become training data."""
    staying = [catalog.splits[name] for name in held_out(catalog.splits) if name not in names]
    held = {picture for split in staying if len(split) < len(catalog.pictures) for picture in split}
    return [picture for picture in catalog.pictures if picture not in held]


def divide(
    dataset: Dataset, pictures: Sequence[str], clips: Sequence[str], by: str, ratio: Sequence[float], seed: int
) -> tuple[Parts, str]:
    """Split by clip, stretch or frame, and say in a sentence how far the result can be trusted."""
    if len(pictures) < len(ratio):
        raise DataError(f"{len(ratio)} splits need as many pictures, and there are {len(pictures)}")
    if by == "frame":
        warning = "This is leaky: neighbouring frames fall on both sides, which flatters the scores."
        return _by_frame(len(pictures), ratio, seed), f"Split by random frames. {warning}"
    count = len(set(clips))
    if by == "clip" and (parts := _by_clip(dataset, clips, ratio, seed)) is not None:
        if count == len(clips):
            return parts, "No two file names point to one clip, so pictures were dealt singly; --clip can group them."
        return parts, f"Split by {count} drives or clips; none is in two splits."
    reason = f"The {count} clips are too few to give each split its own and a fair mix of classes. "
    return _by_stretch(pictures, clips, ratio), (
        f"{reason if by == 'clip' else ''}Each clip was cut in order, with its first frames in train. "
        "The splits share scenes, so expect lower scores on a new drive."
    )


def _by_clip(dataset: Dataset, clips: Sequence[str], ratio: Sequence[float], seed: int) -> Parts | None:
    """Whole clips, dealt so that pictures and each class come nearest to the ratio.

    None where the clips cannot give every split some pictures, training every common class, and validation half.
    """
    names, clip_ids = np.unique(clips, return_inverse=True)
    if len(names) < len(ratio):
        return None
    counts = np.zeros((len(names), 1 + len(dataset.classes)), np.float32)  # of pictures: all, then with each class
    for clip, sample in zip(clip_ids, dataset.samples, strict=True):
        counts[clip, [0, *(sample.labels.class_ids + 1)]] += 1
    counts = counts[:, counts.any(axis=0)]
    common = counts[:, 1:].sum(axis=0) >= COMMON_CLASS * len(clips)
    counts /= counts.sum(axis=0)
    shares, random = np.array(ratio) / sum(ratio), np.random.default_rng(seed)
    best, least = None, np.inf
    for _ in range(max(1, min(MAX_TRIES, MAX_WORK // counts.size, MAX_WORK // 20 // len(names)))):
        order = random.permutation(len(names))
        parts = np.empty(len(names), np.intp)
        parts[order] = _cut(counts[order, 0], shares)
        got = np.array([counts[parts == part].sum(axis=0) for part in range(len(shares))])
        miss = np.abs(got - shares[:, None]).sum(axis=0)
        enough = (got >= FAIR_PART * shares[:, None])[:, 1:][:, common]
        fair = enough[0].all() and 2 * enough[1].sum() >= common.sum()
        if fair and (cost := 4 * miss[0] + miss.mean()) < least:
            best, least = parts[clip_ids], cost
    return best


def _by_stretch(pictures: Sequence[str], clips: Sequence[str], ratio: Sequence[float]) -> Parts:
    """Each clip's first frames for training and its last for the other splits, so that they meet only at the cuts."""
    members: dict[str, list[int]] = {}
    for index in sorted(range(len(pictures)), key=lambda index: frame_order(pictures[index])):
        members.setdefault(clips[index], []).append(index)
    short = [row for rows in members.values() if len(rows) < len(ratio) for row in rows]
    parts = np.zeros(len(pictures), np.intp)
    for rows in *members.values(), short:
        if len(rows) >= len(ratio):
            parts[rows] = _cut(np.ones(len(rows)), np.array(ratio) / sum(ratio))
    if not parts.any():
        raise DataError(f"{len(pictures)} pictures in {len(members)} clips are too few to split; try --by frame")
    return parts


def _by_frame(count: int, ratio: Sequence[float], seed: int) -> Parts:
    return np.random.default_rng(seed).permutation(_cut(np.ones(count), np.array(ratio) / sum(ratio)))


def list_paths(catalog: Catalog, names: Sequence[str]) -> list[Path]:
    """Each list replaces the one of its name, or else joins the others."""
    existing = listed_splits(catalog)
    home = next((path.parent for path in existing.values()), catalog.tree.root / LISTS_FOLDER)
    paths = [existing.get(name, home / f"{name}.txt") for name in names]
    if len({path.resolve() for path in paths}) < len(paths):
        raise DataError(f"two of {', '.join(map(str, paths))} are one file; remove the link")
    return paths


def write_lists(catalog: Catalog, paths: Sequence[Path], splits: Sequence[Sequence[str]]) -> None:
    """Pictures are listed by id, as KITTI's and VOC's tools expect, unless two share one."""
    stems = Counter(map(stem, catalog.pictures))
    with ExitStack() as stack:
        for path, pictures in zip(paths, splits, strict=True):
            ids = ((each, PurePosixPath(each).stem) for each in pictures)
            lines = (short if stems[stem(each)] == 1 and _is_plain(short) else f"./{each}" for each, short in ids)
            stack.enter_context(atomic_path(path)).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def _is_plain(image_id: str) -> bool:
    return len(image_id.split()) == 1 and image_id == image_id.strip() and not image_id.startswith("#")


def _cut(sizes: NDArray[np.floating], shares: NDArray[np.floating]) -> Parts:
    """Cut a row of items into runs of about these shares, none of them empty."""
    middles = (np.cumsum(sizes, dtype=np.float64) - sizes / 2) / sizes.sum()
    ends = [0]
    for part, share in enumerate(np.cumsum(shares)[:-1], 1):
        ends.append(int(np.clip(np.searchsorted(middles, share), ends[-1] + 1, len(sizes) - len(shares) + part)))
    return np.repeat(np.arange(len(shares)), np.diff([*ends, len(sizes)]))
