"""Reading the fields of a header section or a record, one after another."""

import struct
from typing import Any

from offperf.model.strings import decode_name


class ShortData(ValueError):
    """A section or record ends before its last field."""


def c_string(raw: bytes) -> str:
    return decode_name(raw.partition(b"\0")[0])


class FieldReader:
    def __init__(self, raw: bytes, big_endian: bool) -> None:
        self._raw = raw
        self._order = ">" if big_endian else "<"
        self._position = 0

    @property
    def remaining(self) -> int:
        return len(self._raw) - self._position

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.remaining:
            raise ShortData
        self._position += size
        return self._raw[self._position - size : self._position]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        layout = self._order + layout
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def u32(self) -> int:
        return int(self.unpack("I")[0])

    def u64(self) -> int:
        return int(self.unpack("Q")[0])

    def words(self, count: int) -> tuple[int, ...]:
        return struct.unpack(f"{self._order}{count}Q", self.take(8 * count))

    def string(self) -> str:
        """A length, then that many bytes of padded text."""
        return c_string(self.take(self.u32()))

    def terminated_string(self) -> str:
        """Text up to a NUL."""
        if (end := self._raw.find(b"\0", self._position)) < 0:
            raise ShortData
        return c_string(self.take(end + 1 - self._position))

    def part(self, size: int) -> "FieldReader":
        return FieldReader(self.take(size), self._order == ">")

    def strings(self) -> list[str]:
        """A count, then that many strings."""
        return [self.string() for _ in range(self.u32())]

    def rest_as_string(self) -> str:
        return c_string(self.take(self.remaining))
