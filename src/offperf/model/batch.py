"""Samples on their way from a source to a view, some thousands at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from offperf import _native
from offperf.model.columns import I32, I64, U8, U16, U64, Integers, Mask, starts_of
from offperf.model.strings import Strings

BATCH_SAMPLES = 1 << 16
"""Enough that Python's cost for each batch does not show, and few enough that a batch stays in the CPU's cache."""

_RECORD_SIZE_AT = 6


class RecordBuffer(NamedTuple):
    """Bytes that hold some of a recording's records."""

    data: U8
    big_endian: bool
    parser: _native.Records
    is_the_file: bool = False
    """It is mapped for as long as the recording is open, so keeping it costs nothing."""

    def holding(self, data: U8) -> "RecordBuffer":
        return RecordBuffer(data, self.big_endian, self.parser.over(data))

    def integers_at(self, offsets: Integers, size: int = 8) -> U64:
        """The unsigned integer of `size` bytes at each offset, aligned or not."""
        return _native.integers_at(self.data, self.big_endian, np.ascontiguousarray(offsets, np.uint64), 0, size)

    def sizes_at(self, offsets: U64) -> I64:
        return self.integers_at(offsets + np.uint64(_RECORD_SIZE_AT), 2).view(np.int64)

    def copies_of(self, offsets: U64) -> Strings:
        return Strings.cut(self.data, offsets.view(np.int64), self.sizes_at(offsets))


class SampleBatch(NamedTuple):
    """Samples in time order, as columns. After folding, a row is the first of the `count` that it stands for."""

    number: I64
    """Counts all the samples of the source, from 0."""
    time_ns: U64
    """0 when not recorded."""
    period: U64
    count: U64  # type: ignore[assignment]
    event: U16
    misc: U16
    cpu: I32
    """-1 when not recorded."""
    thread: I32
    location: I32
    stack: I32
    """-1 when it has none, or stacks were not asked for."""
    epoch: I32
    """Which state of the mappings and thread names it saw."""
    extra: Mapping[str, NDArray[Any]] = {}
    """Further columns. Samples that are records have `record_offset`, and stacks come with `stack_end`."""
    records: RecordBuffer | None = None
    side: Any = None
    """The `SideRecords` that came among these samples, if the source passes them on."""
    is_followed_by_pause: bool = False
    """The recorder has sent nothing more so far, so output should not wait for the next batch."""

    @classmethod
    def of(cls, size: int, first_number: int = 0, **given: Any) -> "SampleBatch":
        """The columns that are not given say that nothing is known."""
        unknown: dict[str, Any] = {
            name: np.broadcast_to(value, size) for name, value in _UNKNOWN.items() if name not in given
        }
        return cls(np.arange(first_number, first_number + size), **unknown, **given)

    @property
    def size(self) -> int:
        return len(self.number)

    def take(self, rows: Integers | Mask | slice) -> "SampleBatch":
        if not isinstance(rows, slice) and rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        columns = [cast("NDArray[Any]", column)[rows] for column in self[:_COLUMN_COUNT]]
        extra = {name: column[rows] for name, column in self.extra.items()}
        return SampleBatch._make([*columns, extra, *self[_COLUMN_COUNT + 1 :]])

    def with_extra(self, **columns: NDArray[Any]) -> "SampleBatch":
        return self._replace(extra={**self.extra, **columns})

    def to_keep(self, *, records: bool) -> "SampleBatch":
        """Lets go of all in the batch's buffer but, if wanted, the records of these very samples."""
        if self.records is None or self.records.is_the_file:
            return self._replace(side=None)
        if not records:
            return self._replace(records=None, side=None)
        copies = self.records.copies_of(self.extra["record_offset"])
        kept = self._replace(records=self.records.holding(copies.data), side=None)
        return kept.with_extra(record_offset=copies.starts[:-1].view(np.uint64))

    @staticmethod
    def joined(parts: Sequence["SampleBatch"]) -> "SampleBatch":
        """The parts come from `to_keep`."""
        parts = [part for part in parts if part.size] or parts[:1] or [SampleBatch.of(0)]
        columns: list[Any] = [
            np.concatenate(column) for column in zip(*(p[:_COLUMN_COUNT] for p in parts), strict=True)
        ]
        extra = {name: np.concatenate([part.extra[name] for part in parts]) for name in parts[0].extra}
        records = parts[0].records
        if any(part.records is None for part in parts):
            records = None
        elif records and any(part.records is not records for part in parts):
            copies = [part.records.copies_of(part.extra["record_offset"]) for part in parts if part.records]
            records = records.holding(np.concatenate([own.data for own in copies]))
            sizes = np.concatenate([np.diff(own.starts) for own in copies])
            extra["record_offset"] = starts_of(sizes)[:-1].view(np.uint64)
        return SampleBatch._make([*columns, extra, records, None, False])


_COLUMN_COUNT = SampleBatch._fields.index("extra")
_UNKNOWN: dict[str, Any] = {
    **dict.fromkeys(("time_ns", "period"), np.uint64(0)),
    "count": np.uint64(1),
    **dict.fromkeys(("event", "misc"), np.uint16(0)),
    **dict.fromkeys(("cpu", "thread", "location", "stack"), np.int32(-1)),
    "epoch": np.int32(0),
}
