"""The records that are no samples. They say what was mapped where, what threads were called, and the like."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from offperf.model.batch import RecordBuffer
from offperf.model.columns import I32, I64, U8, U16, U64, GrowingTable, Integers, Mask
from offperf.perfdata.records import Record, RecordType, record_at

_NOT_KEPT = (
    *(RecordType.SWITCH, RecordType.SWITCH_CPU_WIDE, RecordType.FINISHED_ROUND),
    *(RecordType.AUX, RecordType.AUXTRACE, RecordType.ITRACE_START),
)
"""There may be as many of these as of samples, so they only pass by, with the batch in which they came."""


class SideRecords(NamedTuple):
    """Some side records as columns, in time order. Time, thread and cpu are the trailer's (0 or -1 without one)."""

    buffer: RecordBuffer
    number: I64
    """Counts all the side records of the recording, from 0."""
    record_offset: U64
    time_ns: U64
    position: I64
    """How many samples came before it."""
    type: U16
    event: U16
    misc: U16
    pid: I32
    tid: I32
    cpu: I32

    @property
    def size(self) -> int:
        return len(self.number)

    def take(self, rows: Integers | Mask | slice) -> "SideRecords":
        columns: list[Any] = [column[rows] for column in self[1:]]
        return SideRecords(self.buffer, *columns)

    def rows_of(self, *types: RecordType) -> I64:
        is_wanted = np.zeros(1 << 16, bool)
        is_wanted[list(types)] = True
        return np.flatnonzero(is_wanted[self.type])

    def record(self, row: int) -> Record:
        return record_at(self.buffer.data.data, self.record_offset.item(row), self.buffer.big_endian)

    def records(self, *types: RecordType) -> Iterator[tuple[int, Record]]:
        """The records of these types, each with its row."""
        rows, view, big_endian = self.rows_of(*types), self.buffer.data.data, self.buffer.big_endian
        for row, offset in zip(rows.tolist(), self.record_offset[rows].tolist(), strict=True):
            yield row, record_at(view, offset, big_endian)


class _Bytes(GrowingTable):
    data: U8


class SideBand:
    """The side records that a recording keeps at hand, gathered during the first pass over it."""

    def __init__(self, empty: RecordBuffer) -> None:
        self.counts: dict[int, int] = {}
        """Of every type of record."""
        self.is_complete = False
        self.when_complete: Callable[[dict[str, int]], None] = lambda findings: None
        self._buffer = empty
        self._bytes = _Bytes(data="u1")
        self._columns = GrowingTable(
            **dict(
                zip(SideRecords._fields[1:], ("i8", "u8", "u8", "i8", "u2", "u2", "u2", "i4", "i4", "i4"), strict=True)
            )
        )
        self._seen = 0

    def kept(self) -> SideRecords:
        buffer = self._buffer.holding(self._bytes.data)
        return SideRecords(buffer, *(getattr(self._columns, name) for name in SideRecords._fields[1:]))

    def add(self, side: SideRecords) -> None:
        """Records that an earlier pass brought are passed over."""
        if not side.size or side.number[-1] < self._seen:
            return
        side = side.take(slice(max(self._seen - side.number.item(0), 0), None))
        self._seen = side.number.item(-1) + 1
        counts = np.bincount(side.type)
        for kind in np.flatnonzero(counts).tolist():
            self.counts[kind] = self.counts.get(kind, 0) + counts.item(kind)
        side = side.take(np.delete(np.arange(side.size), side.rows_of(*_NOT_KEPT)))
        copies = side.buffer.copies_of(side.record_offset)
        offsets = (copies.starts[:-1] + len(self._bytes)).view(np.uint64)
        self._bytes.extend_by([copies.data])
        self._columns.extend_by(side._replace(record_offset=offsets)[1:])

    def complete(self, findings: dict[str, int]) -> None:
        if not self.is_complete:
            self.is_complete = True
            self.counts |= {
                RecordType.SAMPLE: findings["sample_records"],
                RecordType.COMPRESSED: findings["compressed"],
            }
            self.counts = {int(kind): count for kind, count in sorted(self.counts.items()) if count}
            self.when_complete(findings)
