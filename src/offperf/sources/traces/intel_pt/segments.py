"""Joins the pieces of a buffer where the trace runs on, and cuts it at PSBs into segments that can be walked apart."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from enum import IntEnum
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I64, U8, U64_MASK
from offperf.perfdata.aux_trace import Piece

PSB = b"\x02\x82" * 8
SEGMENT_BYTES = 32 << 10
"""Enough that Python's cost for each does not show, and few enough that its path stays in the CPU's cache."""
_LONGEST_STATUS = 1024
"""The packets that follow a PSB and belong to it, with any padding."""
_MOST_PADDING = 7


class Start(IntEnum):
    CONTINUES = 0
    FIRST = 1
    AFTER_GAP = 2


class Segment(NamedTuple):
    """As in native/intel_pt/walker.hpp."""

    data: bytes
    end: int
    offset: int
    nearby_tsc: int
    start: int
    ends_in_loss: bool
    fixed_time: int
    pieces: I64


class Part(NamedTuple):
    """Some of a piece."""

    data: U8
    offset: int
    """Among all that the hardware wrote to the buffer."""
    position: int
    """Among all of the buffer that is in the recording, padding and repeats included."""
    nearby_tsc: int

    def head(self, size: int) -> "Part":
        return self._replace(data=self.data[:size])

    def after(self, size: int) -> "Part":
        return Part(self.data[size:], self.offset + size, self.position + size, self.nearby_tsc)


class Stretch(NamedTuple):
    """Parts between which nothing is missing or repeated."""

    parts: list[Part]
    ends_in_loss: bool = False
    fixed_time: int = 0


def stretches_of(pieces: list[Piece], losses: list[int], *, is_snapshot: bool) -> list[Stretch]:
    """`losses` are the offsets at which the buffer was full, so that tracing stopped."""
    stretches: list[Stretch] = []
    position, previous = 0, None
    for piece in pieces:
        part = Part(piece.data, piece.offset, position, piece.reference)
        if previous and (seam := _seam(previous, piece, is_snapshot=is_snapshot)):
            parts, (padding, repeated) = stretches[-1].parts, seam
            parts[-1:] = parts[-1].head(max(len(parts[-1].data) - padding, 0)), part.after(repeated)
        else:
            if stretches and not is_snapshot:
                stretches[-1] = stretches[-1]._replace(ends_in_loss=True)
            stretches.append(Stretch([part]))
        position, previous = position + len(piece.data), piece
    return [cut for stretch in stretches for cut in _cut_at(stretch, losses)]


def _seam(earlier: Piece, later: Piece, *, is_snapshot: bool) -> tuple[int, int] | None:
    """How many bytes to leave out at the end of the one and at the start of the other; None if there is a gap."""
    size = later.offset - earlier.offset
    if size >= 0 and 0 <= (padding := len(earlier.data) - size) <= _MOST_PADDING and not earlier.data[size:].any():
        return padding, 0
    if not is_snapshot:
        return None
    # The offsets of snapshots count within a ring, so only the bytes can show whether one repeats the end of another.
    old, new = earlier.data.tobytes(), later.data.tobytes()
    old = old[: max(len(old.rstrip(b"\0")), len(old) - _MOST_PADDING)]
    if (first := new.find(PSB)) < 0:
        return None
    at = -1
    while (at := old.find(PSB, at + 1)) >= 0:
        if new.startswith(memoryview(old)[at:], first):
            return len(earlier.data) - len(old), first + len(old) - at
    return None


def _cut_at(stretch: Stretch, losses: list[int]) -> Iterator[Stretch]:
    kept: list[Part] = []
    for part in stretch.parts:
        for offset in losses[bisect_right(losses, part.offset) : bisect_right(losses, part.offset + len(part.data))]:
            yield Stretch([*kept, part.head(offset - part.offset)], ends_in_loss=True)
            kept, part = [], part.after(offset - part.offset)
        kept.append(part)
    if any(part.data.any() for part in kept):
        yield stretch._replace(parts=kept)


def segments_of(stretches: Iterable[Stretch], size: int) -> Iterator[Segment]:
    """Each has at least `size` bytes of its own, but for the last of a stretch."""
    start = Start.FIRST
    for stretch in stretches:
        held, searched = _Held(stretch, start), size
        for part in (whole.after(at).head(size) for whole in stretch.parts for at in range(0, len(whole.data), size)):
            held.add(part)
            while (end := _psb_after(held.data, searched)) >= 0:
                yield held.take(end, ends_in_loss=False)
                searched = size
            searched = max(size, len(held.data) - _LONGEST_STATUS - len(PSB))
        yield held.take(len(held.data), ends_in_loss=stretch.ends_in_loss)
        start = Start.AFTER_GAP


class _Held:
    """The bytes of a stretch that have been read and are in no segment yet."""

    def __init__(self, stretch: Stretch, start: Start) -> None:
        self.data = bytearray()
        self._stretch, self._start = stretch, start
        self._offset, self._tsc = stretch.parts[0].offset, stretch.parts[0].nearby_tsc
        self._starts: list[tuple[int, int]] = []

    def add(self, part: Part) -> None:
        self._starts.append((len(self.data), part.position))
        self._tsc = part.nearby_tsc
        self.data += part.data.data

    def take(self, end: int, *, ends_in_loss: bool) -> Segment:
        data, starts = bytes(self.data[: end + _LONGEST_STATUS]), np.array(self._starts, np.int64).ravel()
        place = self._offset & U64_MASK, self._tsc, int(self._start)
        segment = Segment(data, end, *place, ends_in_loss, self._stretch.fixed_time, starts)
        first_kept = max(bisect_right(self._starts, end, key=itemgetter(0)) - 1, 0)
        self._starts = [(at - end, position) for at, position in self._starts[first_kept:]]
        self._offset, self._start = self._offset + end, Start.CONTINUES
        del self.data[:end]
        return segment


def _psb_after(data: bytearray, start: int) -> int:
    """The first that has all its status in the data, or -1. One whose edges are in doubt is passed over."""
    last = max(len(data) - _LONGEST_STATUS, 0)
    while (start := data.find(PSB, start, last)) >= 0:
        if PSB[:2] not in (data[start - 2 : start], data[start + len(PSB) : start + len(PSB) + 2]):
            break
        start += 2
    return start
