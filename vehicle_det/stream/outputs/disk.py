"""A file that is whole on disk at every moment, through a kill, a power cut or a full disk."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

SYNC_S = 0.3


class SafeFile:
    """A seekable binary file whose new bytes wait in memory until `commit` stores all of them or none.

    Bytes that a full disk refuses stay waiting, so the offsets in a container's index hold once there is room again.
    """

    def __init__(self, path: Path, overwrite: bool = False) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.ending = b""  # kept after the data on disk, for a format that is unreadable without its footer
        self._regular = path.is_file() or not path.exists()
        exclusive = os.O_EXCL if self._regular and not overwrite else 0
        self._descriptor = os.open(path.resolve(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC | exclusive, 0o666)
        self._waiting = bytearray()
        self._stored_ending = b""
        self._stored = self._position = 0
        self._synced_s, self._unsynced = time.monotonic(), False
        self._syncing: threading.Thread | None = None
        self._sync_error: OSError | None = None
        with suppress(OSError):  # not every file system can sync a folder
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    @property
    def size(self) -> int:
        """Bytes on disk after the next commit."""
        return self._stored + len(self._waiting) + len(self.ending)

    def write(self, data: bytes) -> int:
        patched = min(len(data), max(0, self._stored - self._position))  # a container filling in its header
        if patched:
            self._put(data[:patched], self._position)
        if patched < len(data):
            start = self._position + patched - self._stored
            self._waiting[start : start + len(data) - patched] = data[patched:]
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._stored + len(self._waiting))[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        """Libraries flush in mid-record, so only `commit` stores anything."""

    def commit(self) -> None:
        if self._waiting:
            try:
                self._put(self._waiting + self.ending, self._stored)
            except OSError:
                with suppress(OSError):
                    os.ftruncate(self._descriptor, self._stored)
                    self._put(self._stored_ending, self._stored)
                raise
            self._stored, self._stored_ending = self._stored + len(self._waiting), self.ending
            self._waiting.clear()
            self._unsynced = True
        busy = self._syncing and self._syncing.is_alive()
        if self._unsynced and not busy and time.monotonic() - self._synced_s >= SYNC_S:
            # A memory card can take several frames' time over a sync, so it runs beside the writing.
            self._synced_s, self._unsynced = time.monotonic(), False
            self._syncing = threading.Thread(target=self._sync, name="sync", daemon=True)
            self._syncing.start()
        self._raise_sync_error()

    def clear(self) -> None:
        self._waiting.clear()
        self._stored = self._position = 0
        if self._regular:
            os.ftruncate(self._descriptor, 0)

    def close(self) -> None:
        try:
            self.commit()
        finally:
            if self._syncing:
                self._syncing.join()
            self._sync()
            os.close(self._descriptor)
        self._raise_sync_error()

    def _put(self, data: bytes | bytearray, offset: int) -> None:
        done = 0
        while done < len(data):
            done += os.pwrite(self._descriptor, memoryview(data)[done:], offset + done)

    def _sync(self) -> None:
        try:
            if self._regular:
                os.fsync(self._descriptor)
        except OSError as error:
            self._sync_error = error

    def _raise_sync_error(self) -> None:
        if error := self._sync_error:
            self._sync_error = None
            raise error
