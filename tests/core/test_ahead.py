import time
from itertools import count

from vehicle_det.core.ahead import ahead


def test_closing_cancels_nothing_that_was_taken():
    """A recording's bursts take turns, so one that never ran would leave the next waiting for ever."""
    items, done = count(), []
    works = ahead(lambda item: (time.sleep(0.02), done.append(item)), items, 1)
    next(works)
    works.close()
    assert done == list(range(next(items))) and len(done) > 1
