"""A tally of all that reading a data set changed, left out or refused."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from vehicle_det.core.errors import DataError, SourceError

MAX_PLACES = 3  # kept for each kind of note
MAX_ERRORS = 200  # kept in full; the rest are counted
ERRORS_IN_A_LINE = 5


class Findings:
    """Notes are untidiness with one right reading. Errors are not, and stop training and scoring."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.places: dict[str, list[str]] = {}
        self.errors: list[str] = []
        self.error_count = 0

    def note(self, what: str, places: Iterable[str]) -> None:
        for place in places:
            self.counts[what] += 1
            if self.counts[what] <= MAX_PLACES:
                self.places.setdefault(what, []).append(place)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record the block's error and go on, so that one pass names them all."""
        try:
            yield
        except (DataError, SourceError) as error:
            self.error_count += 1
            if self.error_count <= MAX_ERRORS:
                self.errors.append(str(error))

    def raise_errors(self) -> None:
        if self.error_count == 1:
            raise DataError(self.errors[0])
        if self.error_count:
            more = "; `vehicle-det data check` lists more" if self.error_count > ERRORS_IN_A_LINE else ""
            raise DataError(f"{self.error_count} errors in the data: {'; '.join(self.errors[:ERRORS_IN_A_LINE])}{more}")

    def summary(self) -> str:
        return "; ".join(f"{what}: {count}" for what, count in self.counts.items()) or "nothing clipped or left out"
