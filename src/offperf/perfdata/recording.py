"""An opened recording: its events, its header sections and the way to its records."""

from collections.abc import Iterator
from typing import NamedTuple

from offperf.model.diagnostics import Diagnostics
from offperf.perfdata.attr import EventAttr, SampleField
from offperf.perfdata.chunks import RecordStream
from offperf.perfdata.features import Features
from offperf.perfdata.records import Record, RecordType
from offperf.perfdata.side_records import SideRecords


class Event(NamedTuple):
    name: str
    attr: EventAttr
    ids: tuple[int, ...]
    leader: int
    """The index of its group's first event; its own when it is in no group."""
    group_name: str = ""
    """Empty also for a group that was given no name."""

    @property
    def is_bpf_wait(self) -> bool:
        """Whether it is the event of `perf record --off-cpu`, whose periods are nanoseconds."""
        return self.attr.is_bpf_output and self.name.startswith("offcpu-time")

    @property
    def group_title(self) -> str:
        return self.group_name or "anon group"


class Recording(NamedTuple):
    path: str
    big_endian: bool
    is_pipe: bool
    data_section: tuple[int, int]
    """Offset and size, as the header states them."""
    events: list[Event]
    features: Features
    kcore_dir: str | None
    diagnostics: Diagnostics
    stream: RecordStream

    @property
    def side(self) -> SideRecords:
        """Those of the whole recording, but for the kinds that are as frequent as samples. It may take a pass."""
        return self.stream.read_side_band().kept()

    @property
    def record_counts(self) -> dict[int, int]:
        """How many records of each type there are. It may take a pass."""
        return self.stream.read_side_band().counts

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

    def side_records(self, *types: RecordType) -> Iterator[tuple[int, Record]]:
        """The records of these types, each with its row in `side`."""
        return self.side.records(*types)
