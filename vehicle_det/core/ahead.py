"""Work on threads that keeps its order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def ahead(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> Generator[tuple[Item, Future[Outcome]], None, None]:
    """Each item with its work under way, in order. Only a few items are taken before they are asked for.

    Closing finishes those few. Cancelling could drop one that a later one has begun to wait for.
    """
    pending: deque[tuple[Item, Future[Outcome]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append((item, pool.submit(work, item)))
            if len(pending) > threads + 1:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
