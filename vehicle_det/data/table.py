"""A table of text."""

from typing import NamedTuple


class Table(NamedTuple):
    head: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        """Names to the left, and figures to the right."""
        lines = [self.head, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
