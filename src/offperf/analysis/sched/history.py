"""Every turn that a thread had on a CPU, in time order, with the wake-ups and moves between them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID, U64_MASK, Integers, Mask, rows_by_id
from offperf.model.errors import UsageError
from offperf.model.strings import Strings
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import RecordType, parse_lost_count
from offperf.perfdata.side_records import SideRecords
from offperf.query.filters import Filters, Scope, threads_match
from offperf.query.time_ranges import TimeRange, time_ranges
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.tracepoints import trace_format
from offperf.sources.records import chunks_with_samples
from offperf.sources.scheduling.evidence import RECORD_SCHEDULER_REMEDY, Role, evidence_of, lacking
from offperf.sources.scheduling.machine import NO_PRIORITY, Machine, Rows

WAKE_UPS = (Role.WAKE, Role.WAKE_NEW)


class HistoryOptions(NamedTuple):
    filters: Filters = Filters()
    """Those on threads, CPUs and time. A turn is cut to the range of time."""
    priorities: tuple[int, ...] = ()
    stacks: bool = False


class Loss(NamedTuple):
    next_sample: int
    """The `number` of the sample that it came before."""
    time_ns: int
    cpu: int
    records: int


class Turns(NamedTuple):
    """Some of the scheduler's tracepoints. A switch stands for the turn that ends with it."""

    rows: SampleBatch
    """`thread` is the one on the CPU."""
    turns: Rows
    """`Turn` in native/scheduling/scheduler.hpp. A length that is not known is 0."""
    other: I32
    """The thread that comes next, is woken or is moved."""
    is_wanted: Mask
    """Whether the filters on threads and priorities let it through."""
    losses: list[Loss]

    def take(self, chosen: Mask) -> "Turns":
        rows = np.flatnonzero(chosen)
        return Turns(self.rows.take(rows), self.turns[rows], self.other[rows], self.is_wanted[rows], self.losses)

    def are(self, *roles: Role) -> Mask:
        return np.isin(self.turns["happening"], roles)

    @property
    def of_idle_cpus(self) -> Mask:
        is_idle: Mask = self.turns["tid"] == 0
        return is_idle & self.are(Role.SWITCH)


class History:
    """Reads the recording as it is iterated over, which can be done once."""

    def __init__(self, profile: ResolvedProfile, options: HistoryOptions) -> None:
        self.profile, self.options, self.evidence = profile, options, evidence_of(profile)
        if not self.evidence.events(Role.SWITCH):
            raise lacking(profile, "turns on a CPU come from the event sched:sched_switch", RECORD_SCHEDULER_REMEDY)
        self.machine = Machine(profile, self.evidence, turns=True)
        self._cpus = Scope(profile, Filters(cpus=options.filters.cpus))
        self.window, *more = time_ranges(profile, options.filters.time) or [TimeRange(0, U64_MASK)]
        if more:
            raise UsageError("the turns can be cut to only one range of time", remedy="Give one, as in 12.5,13.")

    def __iter__(self) -> Iterator[Turns]:
        for chunk, batch in chunks_with_samples(self.profile, self.options.stacks and self.profile.has_stacks):
            turns = self.machine.turns(chunk)
            pid, tid, other_pid, other_tid, epoch = (
                turns[name].copy() for name in ("pid", "tid", "other_pid", "other_tid", "epoch")
            )
            # The last samples of a thread that has exited no longer say whose they are.
            threads_at = self.profile.timeline.names.threads_at
            rows = batch.take(turns["row"])._replace(thread=threads_at(pid, tid, epoch))
            other = threads_at(other_pid, other_tid, epoch)
            found = Turns(rows, turns, other, np.ones(rows.size, bool), list(self._losses(chunk.side)))
            yield self._in_scope(found._replace(is_wanted=self._wanted(found)))
        self.machine.finish()

    def numbers(self, rows: SampleBatch, field: str) -> Integers:
        """A field of each sample's tracepoint; -1 where it has none."""
        found = np.full(rows.size, NO_ID, np.int64)
        for event, own in rows_by_id(rows.event):
            values = self._column(event, rows.take(own), field)
            if isinstance(values, np.ndarray) and values.ndim == 1:
                found[own] = values
        return found

    def next_comms(self, switches: SampleBatch) -> Strings:
        names = self._column(self.evidence.events(Role.SWITCH)[0], switches, "next_comm")
        return names if isinstance(names, Strings) else Strings.of(["?"]).take(np.zeros(switches.size, np.int64))

    def priorities(self, switches: Turns) -> tuple[Integers, Integers]:
        """At the start of each turn, and at its end."""
        first, last = switches.turns["priority_on_arrival"], self.numbers(switches.rows, "prev_prio")
        return np.where(first == NO_PRIORITY, last, first), last

    def state_letters(self, switches: Turns) -> tuple[list[str], I32]:
        """The kernel's letters for the states of threads, and which one each turn ended in."""
        letters = sorted(self.evidence.state_bits, key=self.evidence.state_bits.__getitem__, reverse=True)
        state = self.numbers(switches.rows, "prev_state").view(np.uint64)
        found = np.full(len(state), len(letters), np.int32)
        for number, letter in enumerate(letters):
            found[state & np.uint64(self.evidence.state_bits[letter]) != 0] = number
        found[switches.of_idle_cpus] = len(letters) + 1
        return [*letters, "R", "I"], found

    def _column(self, event: int, rows: SampleBatch, field: str) -> Integers | Strings | None:
        layout, fields = trace_format(self.profile, event), self.profile.fields(rows)
        return layout.column(field, fields.data, *fields.raw) if layout and field in layout.fields else None

    def _wanted(self, found: Turns) -> Mask:
        filters, is_switch = self.options.filters, found.are(Role.SWITCH)
        wanted = threads_match(self.profile, filters, found.rows.thread)
        wanted |= ~is_switch & threads_match(self.profile, filters, found.other)
        if self.options.priorities:
            priority = np.where(is_switch, self.priorities(found)[0], self.numbers(found.rows, "prio"))
            wanted &= np.isin(priority, self.options.priorities)
        return wanted

    def _in_scope(self, found: Turns) -> Turns:
        if self.options.filters.cpus:
            found = found.take(np.isin(found.rows.number, self._cpus.narrowed(found.rows).number))
        if not self.options.filters.time:
            return found
        ends, (first, last) = found.rows.time_ns, map(np.uint64, self.window)
        starts = np.maximum(ends - np.minimum(found.turns["ran_ns"], ends), first)
        ends = np.minimum(ends, last)
        found.turns["ran_ns"] = ends - starts
        return found._replace(rows=found.rows._replace(time_ns=ends)).take(starts <= ends)

    def _losses(self, side: SideRecords) -> Iterator[Loss]:
        for row, record in side.records(RecordType.LOST):
            with suppress(ShortData):
                loss = Loss(
                    side.position.item(row), side.time_ns.item(row), side.cpu.item(row), parse_lost_count(record)
                )
                if self.window.first_ns <= loss.time_ns <= self.window.last_ns:
                    yield loss
