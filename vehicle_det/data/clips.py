"""Which pictures come from the same drive or clip."""

import posixpath
import re

from vehicle_det.core.errors import ConfigError
from vehicle_det.data.catalog import Catalog
from vehicle_det.data.splits import split_kind
from vehicle_det.data.tree import ROLE_FOLDERS, path_parts

_ROBOFLOW_TAIL = re.compile(r"(_[a-z]{3,4})?\.rf\.\w+$")
_BDD_RIDE = re.compile(r"([0-9a-f]{8})-[0-9a-f]{8}(-\d+)?")
_FRAME_NUMBER = re.compile(r"\d+([.,]\d+)?(?=[^\d]*$)")


def find_clips(catalog: Catalog, pictures: list[str], pattern: str | None = None) -> list[str]:
    """Each picture's clip: what `pattern` finds in its path, its KITTI drive, or its name less the number."""
    if pattern is not None:
        return _matched(pictures, pattern)
    return [catalog.drives.get(picture) or _clip(picture) for picture in pictures]


def frame_order(picture: str) -> str:
    """A sort key under which frame 9 comes before frame 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), picture.casefold())


def _clip(picture: str) -> str:
    *folders, name = path_parts(picture)
    name = _ROBOFLOW_TAIL.sub("", posixpath.splitext(name)[0])
    if ride := _BDD_RIDE.fullmatch(name):
        return ride[1]
    own = [each for each in folders if each not in ROLE_FOLDERS and each != split_kind(each) and each != "valid"]
    return "/".join([*own, _FRAME_NUMBER.sub("#", name, count=1)])


def _matched(pictures: list[str], pattern: str) -> list[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise ConfigError(f"--clip {pattern!r} is not a regular expression: {error}") from None
    clips = []
    for picture in pictures:
        if not (match := compiled.search(picture)):
            raise ConfigError(f"--clip {pattern!r} finds nothing in {picture}")
        clips.append(match[min(compiled.groups, 1)] or "")
    return clips
