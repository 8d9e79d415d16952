"""The published figures that a board is held to."""

from pathlib import Path

import msgspec


class Published(msgspec.Struct, frozen=True):
    title: str
    fps: float
    map50: float  # on the paper's own random split of KITTI


class Paper(msgspec.Struct, frozen=True):
    source: str
    gpu: str
    method: str
    input_size: tuple[int, int]  # width and height
    main_model: str
    models: dict[str, Published]  # by the name that a model file gives itself

    def own_row(self, name: str) -> Published | None:
        """The paper's own schedule trains the same network, under a longer name."""
        return self.models.get(name.removesuffix("-paper"))

    def row_for(self, name: str) -> Published:
        """A model that the paper lacks is held to its main one."""
        return self.own_row(name) or self.models[self.main_model]


PAPER = msgspec.json.decode(Path(__file__).with_suffix(".json").read_bytes(), type=Paper)
