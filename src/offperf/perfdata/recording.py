"""A recording as read: its events, its header sections and the columns of its records."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.model.columns import I32, I64, U8, U16, U64, Integers
from offperf.model.diagnostics import Diagnostics
from offperf.perfdata.attr import EventAttr, SampleField
from offperf.perfdata.features import Features
from offperf.perfdata.records import Record, RecordType, record_at


class Event(NamedTuple):
    name: str
    attr: EventAttr
    ids: tuple[int, ...]
    leader: int
    """The index of its group's first event; its own when it is in no group."""
    group_name: str = ""
    """Empty also for a group that was given no name."""

    @property
    def group_title(self) -> str:
        return self.group_name or "anon group"


class SideRecords(NamedTuple):
    """Every record but the samples, in delivery order. Time, thread and cpu are the trailer's (0 or -1 without one)."""

    record_offset: U64
    time_ns: U64
    position: I64
    type: U16
    event: U16
    misc: U16
    pid: I32
    tid: I32
    cpu: I32

    def rows_of(self, *types: RecordType) -> I64:
        return np.flatnonzero(np.isin(self.type, types))


class RawSamples(NamedTuple):
    """The samples before their threads are named and their addresses are placed in mappings."""

    record_offset: U64
    time_ns: U64
    period: U64
    ip: U64
    event: U16
    misc: U16
    cpu: I32
    thread: I32
    thread_pid: I32
    thread_tid: I32


class Recording(NamedTuple):
    path: str
    data: U8
    """The file itself or, for compressed, piped and directory input, a plain copy of its records."""
    ranges: list[tuple[int, int]]
    """Where records lie in `data`: one range for each file of the recording."""
    big_endian: bool
    is_pipe: bool
    data_section: tuple[int, int]
    """Offset and size, as the header states them."""
    events: list[Event]
    features: Features
    side: SideRecords
    record_counts: dict[int, int]
    """How many records of each type there are."""
    kcore_dir: str | None
    diagnostics: Diagnostics
    native: _native.Records

    def has(self, fields: SampleField) -> bool:
        """Whether the samples of any event hold any of `fields`."""
        return any(event.attr.has(fields) for event in self.events)

    def event_groups(self) -> dict[int, list[int]]:
        """The members of each group, by its leader. An event in no group leads itself."""
        members: dict[int, list[int]] = {}
        for index, event in enumerate(self.events):
            members.setdefault(event.leader, []).append(index)
        return members

    def layout_of(self, event: int) -> EventAttr:
        """What an event's samples hold. With leader sampling, a member's samples are its leader's records."""
        own, leader = self.events[event].attr, self.events[self.events[event].leader].attr
        return leader if leader.has(SampleField.READ) and not own.sample_period else own

    def record_at(self, offset: int) -> Record:
        return record_at(self.data.data, offset, self.big_endian)

    def side_records(self, *types: RecordType) -> Iterator[tuple[int, Record]]:
        """The records of these types, each with its row in `side`."""
        rows = self.side.rows_of(*types)
        view = self.data.data
        for row, offset in zip(rows.tolist(), self.side.record_offset[rows].tolist(), strict=True):
            yield row, record_at(view, offset, self.big_endian)

    def integers_at(self, offsets: Integers, size: int = 8) -> U64:
        """The unsigned integer of `size` bytes at each offset of `data`, aligned or not."""
        return _native.integers_at(self.data, self.big_endian, np.ascontiguousarray(offsets, np.uint64), 0, size)
