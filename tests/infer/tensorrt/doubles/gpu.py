"""The pretend GPU behind the three doubles. It is as strict as a real one, and stricter where that fails by luck:
work waits on its stream until someone synchronises, and every address must lie in a live allocation.
"""

import ctypes
import threading
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import numpy as np

ALIGNMENT = 256


@dataclass
class Queue:
    work: list = field(default_factory=list)
    captured: list | None = None

    def put(self, job):
        (self.work if self.captured is None else self.captured).append(job)

    def drain(self):
        assert self.captured is None, "synchronised during a capture"
        while self.work:
            self.work.pop(0)()


class Gpu:
    def __init__(self):
        self.reset()

    def reset(self):
        self.name = "Orin"
        self.calls = Counter()
        self.failing = {}  # a call's name, and the numbers of the calls that fail; None for all
        self.spoil = lambda candidates: candidates  # what engines do wrong
        self.half_convolutions = True
        self.input_is_uint8 = True
        self.last_config = None
        self.on_build = lambda: None
        self.live = {}  # memory, streams and graphs, by address or handle
        self._freed = []  # kept, so that a stale view cannot crash the tests
        self._handles = count(1)
        self._local = threading.local()

    def fail(self, name, *numbers):
        """Numbers count from now, from 1."""
        self.failing[name] = {self.calls[name] + number for number in numbers} or None

    def fails(self, name):
        self.calls[name] += 1
        return name in self.failing and (self.failing[name] is None or self.calls[name] in self.failing[name])

    @property
    def contexts(self):
        """This thread's stack."""
        return self._local.__dict__.setdefault("contexts", [])

    def create(self, thing):
        assert self.contexts, "no context is current"
        self.live[handle := next(self._handles)] = thing
        return handle

    def allocate(self, kind, size):
        assert self.contexts, "no context is current"
        block = np.full(size + ALIGNMENT, 0xFF, np.uint8)  # NaN, when read as floats
        address = block.ctypes.data + -block.ctypes.data % ALIGNMENT
        self.live[address] = (kind, size, block)
        return address

    def free(self, handle):
        assert self.contexts, "no context is current"
        self._freed.append(self.live.pop(handle))

    def memory(self, kind, address, size):
        assert self.live[address][0] == kind
        assert self.live[address][1] >= size
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))

    def enqueue(self, stream, job):
        assert self.contexts, "no context is current"
        self.live[stream].put(job)

    def copy(self, stream, to, source, size):
        self.enqueue(stream, lambda: np.copyto(self.memory(*to, size), self.memory(*source, size)))


gpu = Gpu()
