"""Joins the pieces of a buffer where the trace runs on, and cuts it at PSBs into segments that can be walked apart."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from offperf.model.columns import U8, U64_MASK
from offperf.perfdata.aux_trace import Piece

PSB = b"\x02\x82" * 8
SEGMENT_BYTES = 48 << 10
"""Enough that Python's cost for each does not show, and few enough that its path stays in the CPU's cache."""
_LONGEST_STATUS = 1024
"""The packets that follow a PSB and belong to it, with any padding."""
_MOST_PADDING = 7
_ENOUGH_TO_MATCH = 64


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
    ends_in_loss: bool = False
    fixed_time: int = 0


class Stretch(NamedTuple):
    """Pieces between which nothing is missing or repeated."""

    pieces: list[Piece]
    ends_in_loss: bool = False
    fixed_time: int = 0


def stretches_of(pieces: list[Piece], losses: list[int], *, is_snapshot: bool) -> list[Stretch]:
    """`losses` are the offsets at which the buffer was full, so that tracing stopped."""
    stretches: list[Stretch] = []
    for piece in pieces:
        if stretches and (joined := _joined(stretches[-1].pieces[-1], piece, is_snapshot=is_snapshot)):
            stretches[-1].pieces[-1:] = joined
            continue
        if stretches and not is_snapshot:
            stretches[-1] = stretches[-1]._replace(ends_in_loss=True)
        stretches.append(Stretch([piece]))
    return [part for stretch in stretches for part in _cut_at(stretch, losses)]


def _joined(earlier: Piece, later: Piece, *, is_snapshot: bool) -> tuple[Piece, Piece] | None:
    """Both without the padding and the overlap between them; None if there is a gap."""
    size = later.offset - earlier.offset
    if 0 <= len(earlier.data) - size <= _MOST_PADDING and size >= 0 and not earlier.data[size:].any():
        return earlier._replace(data=earlier.data[:size]), later
    if not is_snapshot:
        return None
    # The offsets of snapshots count within a ring, so only the bytes can show whether one repeats the end of another.
    old, new = earlier.data.tobytes(), later.data.tobytes()
    old = old[: max(len(old.rstrip(b"\0")), len(old) - _MOST_PADDING)]
    if (first := new.find(PSB)) < 0:
        return None
    head, at = new[first : first + _ENOUGH_TO_MATCH], -1
    while (at := old.find(head, at + 1)) >= 0:
        if new.startswith(memoryview(old)[at:], first):
            rest = later.data[first + len(old) - at :]
            whole = earlier._replace(data=earlier.data[: len(old)])
            return whole, whole._replace(data=rest, offset=earlier.offset + len(old), reference=later.reference)
    return None


def _cut_at(stretch: Stretch, losses: list[int]) -> Iterator[Stretch]:
    kept: list[Piece] = []
    for piece in stretch.pieces:
        for offset in losses[bisect_right(losses, piece.offset) : bisect_right(losses, piece.offset + len(piece.data))]:
            size = offset - piece.offset
            yield Stretch([*kept, piece._replace(data=piece.data[:size])], ends_in_loss=True)
            kept, piece = [], piece._replace(data=piece.data[size:], offset=offset)
        kept.append(piece)
    if any(piece.data.any() for piece in kept):
        yield stretch._replace(pieces=kept)


def segments_of(stretches: Iterable[Stretch], size: int) -> Iterator[Segment]:
    """Each has at least `size` bytes of its own, but for the last of a stretch."""
    start = Start.FIRST
    for stretch in stretches:
        held, offset, searched = bytearray(), stretch.pieces[0].offset, size
        for data, tsc in _slices(stretch.pieces, size):
            held += data.data
            while (end := _psb_after(held, searched)) >= 0:
                yield Segment(bytes(held[: end + _LONGEST_STATUS]), end, offset, tsc, start, False, stretch.fixed_time)
                del held[:end]
                offset, searched, start = (offset + end) & U64_MASK, size, Start.CONTINUES
            searched = max(size, len(held) - _LONGEST_STATUS - len(PSB))
        last = stretch.pieces[-1].reference
        yield Segment(bytes(held), len(held), offset, last, start, stretch.ends_in_loss, stretch.fixed_time)
        start = Start.AFTER_GAP


def _slices(pieces: list[Piece], size: int) -> Iterator[tuple[U8, int]]:
    return ((piece.data[at : at + size], piece.reference) for piece in pieces for at in range(0, len(piece.data), size))


def _psb_after(data: bytearray, start: int) -> int:
    """The first that has all its status in the data, or -1. One whose edges are in doubt is passed over."""
    last = max(len(data) - _LONGEST_STATUS, 0)
    while (start := data.find(PSB, start, last)) >= 0:
        if PSB[:2] not in (data[start - 2 : start], data[start + len(PSB) : start + len(PSB) + 2]):
            break
        start += 2
    return start
