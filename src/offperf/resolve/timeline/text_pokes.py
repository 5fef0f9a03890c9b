"""The changes that the kernel made to its own code during a recording."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from offperf.model.tables import CPU_MODE_MASK, CpuMode
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import RecordType, parse_poke


class TextPoke(NamedTuple):
    time_ns: int
    runtime_addr: int
    old: bytes
    """Empty when the code is new, as in a trampoline."""
    new: bytes
    """Empty when the code was freed."""

    @property
    def end(self) -> int:
        return self.runtime_addr + max(len(self.old), len(self.new))


class TextPokes:
    """A recording's text pokes in time order, from which the code at any moment can be told."""

    def __init__(self, recording: Recording) -> None:
        self._pokes = []
        side = recording.side
        for row, record in recording.side_records(RecordType.TEXT_POKE):
            if record.misc & CPU_MODE_MASK == CpuMode.KERNEL:
                with suppress(ShortData):
                    self._pokes.append(TextPoke(int(side.time_ns[row]), *parse_poke(record)))
        sites: dict[tuple[int, int, int], list[int]] = {}
        for number, poke in enumerate(self._pokes):
            sites.setdefault((poke.runtime_addr, len(poke.old), len(poke.new)), []).append(number)
        self._sites = [sites[site] for site in sorted(sites)]
        """By address, the numbers of the pokes that replace the same bytes."""
        self._site_starts = [self._pokes[site[0]].runtime_addr for site in self._sites]
        self._longest = max((poke.end - poke.runtime_addr for poke in self._pokes), default=0)

    def __iter__(self) -> Iterator[TextPoke]:
        return iter(self._pokes)

    def __len__(self) -> int:
        return len(self._pokes)

    def within(self, start: int, end: int) -> list[TextPoke]:
        """Those that touch these runtime addresses."""
        numbers = sorted(number for site in self._sites_within(start, end) for number in site)
        return [self._pokes[number] for number in numbers]

    def written_until(self, runtime_addr: int) -> int:
        """The end of the pokes that cover an address; that address if none does."""
        sites = self._sites_within(runtime_addr, runtime_addr + 1)
        return max((self._pokes[site[0]].end for site in sites), default=runtime_addr)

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

        # Of the pokes at one site, only the first and the latest leave a trace.
        pokes, sites = self._pokes, self._sites_within(runtime_addr, runtime_addr + len(code))
        for first in sorted((site[0] for site in sites), reverse=True):
            write(pokes[first], pokes[first].old)
        counts = (bisect_right(site, time_ns, key=lambda number: pokes[number].time_ns) for site in sites)
        for latest in sorted(site[count - 1] for site, count in zip(sites, counts, strict=True) if count):
            write(pokes[latest], pokes[latest].new)
        return bytes(code)

    def _sites_within(self, start: int, end: int) -> list[list[int]]:
        near = self._sites[bisect_right(self._site_starts, start - self._longest) : bisect_left(self._site_starts, end)]
        return [site for site in near if start < self._pokes[site[0]].end]
