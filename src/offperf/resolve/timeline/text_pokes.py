"""The changes that the kernel made to its own code during a recording."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from offperf.model.tables import CPU_MODE_MASK, CpuMode
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import RecordType, parse_poke


class TextPoke(NamedTuple):
    time_ns: int
    position: int
    runtime_addr: int
    old: bytes
    """Empty when the code is new, as in a trampoline."""
    new: bytes
    """Empty when the code was freed."""

    @property
    def end(self) -> int:
        return self.runtime_addr + max(len(self.old), len(self.new))


class TextPokes:
    """In time order."""

    def __init__(self, recording: Recording) -> None:
        self._pokes = []
        side = recording.side
        for row, record in recording.side_records(RecordType.TEXT_POKE):
            if record.misc & CPU_MODE_MASK == CpuMode.KERNEL:
                with suppress(ShortData):
                    self._pokes.append(TextPoke(int(side.time_ns[row]), int(side.position[row]), *parse_poke(record)))

    def __iter__(self) -> Iterator[TextPoke]:
        return iter(self._pokes)

    def __len__(self) -> int:
        return len(self._pokes)

    def within(self, start: int, end: int) -> list[TextPoke]:
        """Those that touch these runtime addresses."""
        return [poke for poke in self._pokes if poke.runtime_addr < end and start < poke.end]

    def code_at(self, time_ns: int, runtime_addr: int, stored: bytes) -> bytes:
        """The code at `runtime_addr` as it was at a time.

        `stored` is that code from a file, whether it was saved before, during or after the recording: a byte that
        was ever poked is known from the pokes alone.
        """
        code = bytearray(stored)

        def write(poke: TextPoke, content: bytes) -> None:
            start = poke.runtime_addr - runtime_addr
            part = content[max(-start, 0) : len(code) - start]
            code[max(start, 0) : max(start, 0) + len(part)] = part

        pokes = self.within(runtime_addr, runtime_addr + len(code))
        for poke in reversed(pokes):
            write(poke, poke.old)
        for poke in pokes:
            if poke.time_ns <= time_ns:
                write(poke, poke.new)
        return bytes(code)
