"""Room for data that arrives as a stream, so that memory does not follow its size."""

import mmap
from typing import IO

import numpy as np

from offperf.model.columns import U8
from offperf.model.errors import RecordingError

_KEPT_IN_MEMORY = 8 << 20

EXPANSION_FLOOR = 1 << 30
EXPANSION_RATIO = 2000
"""Compressed input may expand to the larger of the floor and this many times its size."""


def check_expansion(size: int, compressed_size: int, path: str) -> None:
    if size > max(EXPANSION_FLOOR, EXPANSION_RATIO * compressed_size):
        raise RecordingError(
            f"it expands to more than {EXPANSION_RATIO} times its size, which no real recording does",
            path=path,
            remedy="Check that this is the file you meant, and copy it again.",
        )


class Spool:
    """Collects bytes in memory and, past a few megabytes, in a temporary file that has no name."""

    def __init__(self, path: str, *, in_memory: bool = True) -> None:
        self._most_in_memory = _KEPT_IN_MEMORY if in_memory else 0
        self._path = path
        self._memory = bytearray()
        self._file: IO[bytes] | None = None
        self.size = 0

    def write(self, data: bytes | memoryview) -> None:
        self.size += len(data)
        if self.size <= self._most_in_memory:
            self._memory += data
            return
        try:
            if self._file is None:
                import tempfile

                self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed by finish
                self._file.write(self._memory)
                self._memory = bytearray()
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise RecordingError(
                f"cannot write its records to a temporary file: {error.strerror}",
                path=self._path,
                remedy="Set TMPDIR to a directory with room for the uncompressed recording.",
            ) from error

    def finish(self) -> U8:
        if self._file is None:
            return np.frombuffer(self._memory, np.uint8)
        with self._file:
            return np.frombuffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
