"""A bounded queue and a thread in front of each output, so that a stalled one holds up nothing else."""

import threading
from collections import Counter, deque
from dataclasses import replace

from vehicle_det.stream.complaints import Complaints, describe
from vehicle_det.stream.record import Result, Sink

# Results that may wait, for each camera. Pictures are large, and a vehicle has no use for old news.
DEPTH, DEPTH_BY_OUTPUT = 3, {"jsonl": 256}
WITHOUT_PICTURES = {"jsonl", "can", "mqtt"}


class Outlet:
    def __init__(self, name: str, sink: Sink) -> None:
        self.name = name
        self.written = 0
        self.error: str | None = None  # the first
        self.failing = False  # the last write raised
        self.hung_up = False  # it was a pipe, and its reader has left
        self._sink, self._depth = sink, DEPTH_BY_OUTPUT.get(name, DEPTH)
        self._queue: deque[Result] = deque()
        self._queued: Counter[str] = Counter()
        self._dropped = 0
        self._writing = self._closing = self._abandoned = False
        self._changed = threading.Condition()
        self._complaints = Complaints()
        self._thread = threading.Thread(target=self._work, name=f"output {name}", daemon=True)
        self._thread.start()

    @property
    def dropped(self) -> int:
        """Results that were pushed out of the queue, or that the output failed to write."""
        return self._dropped

    def put(self, result: Result, wait: bool) -> None:
        """When the queue is full, either wait or drop the same camera's oldest result."""
        camera = result.record.camera
        if self.name in WITHOUT_PICTURES:
            result = replace(result, bgr=None)
        with self._changed:
            while wait and self._queued[camera] >= self._depth and not self._abandoned:
                self._changed.wait()
            if self._queued[camera] >= self._depth:
                self._queue.remove(next(old for old in self._queue if old.record.camera == camera))
                self._dropped += 1
            else:
                self._queued[camera] += 1
            self._queue.append(result)
            self._changed.notify_all()

    def close(self) -> None:
        """Write what is queued and then close the output, in the background."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def join(self, timeout_s: float) -> bool:
        """Whether the output has closed."""
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def abandon(self) -> None:
        """Give up on a stalled output, and count what it still holds as dropped."""
        with self._changed:
            self._dropped += len(self._queue) + self._writing
            self.error = self.error or f"the {self.name} output stalled"
            self._queue.clear()
            self._queued.clear()
            self._abandoned = self._closing = True
            self._changed.notify_all()

    def _work(self) -> None:
        while self._write_next():
            pass
        try:
            self._sink.close()
        except Exception as error:
            self._note(error)

    def _write_next(self) -> bool:
        with self._changed:
            self._writing = False
            self._changed.wait_for(lambda: self._queue or self._closing)
            if not self._queue:
                return False
            result, self._writing = self._queue.popleft(), True
            self._queued[result.record.camera] -= 1
            self._changed.notify_all()
        try:
            self._sink.write(result)
        except Exception as error:  # whatever an output's library raises, detection goes on
            self._note(error)
            with self._changed:
                self._dropped += 1
        else:
            self.written += 1
            self.failing = False
        return True

    def _note(self, error: Exception) -> None:
        self.error, self.failing = self.error or describe(error), True
        self.hung_up |= self.name == "jsonl" and isinstance(error.__cause__, BrokenPipeError)
        if not self.hung_up:
            self._complaints.log(f"The {self.name} output is dropping results: {describe(error)}")
