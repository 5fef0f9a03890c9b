"""The records in a trace's buffers, a block at a time, and the meaning of their fields."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offperf import _native
from offperf.model.columns import U8, Mask
from offperf.perfdata.aux_trace import Piece

RECORD = np.dtype(
    [
        *((name, "u8") for name in ("offset", "pc", "target", "address", "physical", "timestamp", "events")),
        ("context", "i4"),
        *((name, "u2") for name in ("parts", "latency", "source")),
        *((name, "u1") for name in ("operation_class", "subclass", "exception_level")),
    ],
    align=True,
)
"""`SpeRecord` in native/spe/records.hpp."""
Records: TypeAlias = NDArray[Any]

_BLOCK_RECORDS = 8192
_PIECE_ALIGNMENT = 8
_LONGEST_RECORD = 2048


class Part(IntFlag):
    """Packets that a record may lack."""

    TIMESTAMP = 1 << 4
    SOURCE = 1 << 8
    CONTEXT = 3 << 9


class Operation(IntEnum):
    OTHER = 0
    MEMORY = 1
    BRANCH = 2


class Happened(IntFlag):
    """The bits of the Events packet."""

    L1_ACCESS = 1 << 2
    L1_REFILL = 1 << 3
    TLB_ACCESS = 1 << 4
    TLB_WALK = 1 << 5
    NOT_TAKEN = 1 << 6
    MISPREDICTED = 1 << 7
    LAST_LEVEL_ACCESS = 1 << 8
    LAST_LEVEL_MISS = 1 << 9
    REMOTE_ACCESS = 1 << 10
    PARTIAL_PREDICATE = 1 << 17
    EMPTY_PREDICATE = 1 << 18
    L2_ACCESS = 1 << 19
    L2_MISS = 1 << 20
    DATA_MODIFIED = 1 << 21
    RECENTLY_FETCHED = 1 << 22
    SNOOPED = 1 << 23


def has_part(records: Records, part: Part) -> Mask:
    return np.asarray(records["parts"] & np.uint16(part), bool)


def happened(records: Records, any_of: Happened) -> Mask:
    return np.asarray(records["events"] & np.uint64(any_of), bool)


@dataclass
class Losses:
    damaged_bytes: int = 0
    cut_records: int = 0


def records_in(pieces: list[Piece], losses: Losses) -> Iterator[Records]:
    """Those of one buffer. No block is empty."""
    tail, is_lost, previous = np.empty(0, np.uint8), False, None
    for piece in pieces:
        repeated = _repeated_bytes(previous, piece) if previous else 0
        data, offset = piece.data[repeated:], piece.offset + repeated
        if previous and offset == previous.offset + len(previous.data) and len(tail) <= _LONGEST_RECORD:
            data, offset = np.append(tail, data) if len(tail) else data, offset - len(tail)
        else:
            losses.cut_records += len(tail) > 0
            is_lost = False
        while True:
            words, read, damaged, is_lost = _native.decode_spe(data, offset % 2**64, is_lost, _BLOCK_RECORDS)
            losses.damaged_bytes += damaged
            data, offset = data[read:], offset + read
            if not len(words):
                break
            yield words.view(RECORD)
        tail, previous = data, piece
    losses.cut_records += len(tail) > 0


def _repeated_bytes(previous: Piece, piece: Piece) -> int:
    """A snapshot copies the whole ring buffer, and so may begin with what the one before it ended with."""
    shared: U8 = previous.data[piece.offset - previous.offset :] if piece.offset >= previous.offset else piece.data[:0]
    size = min(len(shared), len(piece.data))
    if size < _PIECE_ALIGNMENT:
        return 0
    differs = shared[:size] != piece.data[:size]
    same = int(differs.argmax()) if differs.any() else size
    return same if same > size - _PIECE_ALIGNMENT else 0
