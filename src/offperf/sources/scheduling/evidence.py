"""What a recording can tell about scheduling, and where its tracepoints keep that."""

from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offperf.model.columns import I32
from offperf.model.errors import UsageError
from offperf.model.scheduling import CRITICAL_PATH, TIME_EVENTS
from offperf.perfdata.attr import EventAttr, EventType, SampleField
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Event
from offperf.perfdata.records import RecordType
from offperf.perfdata.side_records import SideRecords
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.tracepoints import trace_format

if TYPE_CHECKING:
    from offperf.perfdata.tracepoints.event_format import TraceFormat

RECORD_WAITS = (
    "perf record -e cpu-clock -e sched:sched_switch -e sched:sched_waking --switch-events --call-graph dwarf -- COMMAND"
)
RECORD_SCHEDULER_REMEDY = "Record with 'perf sched record -- COMMAND'."
RECORD_WAITS_REMEDY = (
    f"Record with '{RECORD_WAITS}' or, without privileges, 'perf record -g --switch-events -- COMMAND'."
)

_MODERN_STATES = {"S": 1, "D": 2, "T": 4, "t": 8, "X": 16, "Z": 32, "P": 64, "I": 128}
_NARROWING = ("-G", "--cgroup", "-u", "--uid", "--filter")
"""The options of `perf record` with which `-a` records only some threads."""
_ABSENT = -1
_RECORD_LIMIT = 1 << 16


class Role(IntEnum):
    """What an event's samples tell of scheduling. It mirrors `Happening` in native/scheduling/moments.hpp."""

    SEEN = 0
    """Only that its thread was running."""
    TICK = 1
    """Also where it ran, for a share of its running time."""
    SWITCH = 2
    WAKE = 3
    WAKE_NEW = 4
    RUNTIME = 5
    MIGRATE = 6
    IGNORED = 7


_TRACEPOINTS = {
    "sched_switch": (Role.SWITCH, "prev_pid", "next_pid", "prev_state"),
    "sched_waking": (Role.WAKE, "common_pid", "pid", None),
    "sched_wakeup": (Role.WAKE, "common_pid", "pid", None),
    "sched_wakeup_new": (Role.WAKE_NEW, "common_pid", "pid", None),
    "sched_stat_runtime": (Role.RUNTIME, "common_pid", "pid", "runtime"),
    "sched_migrate_task": (Role.MIGRATE, "common_pid", "pid", None),
}
"""Each one's role, and its fields for the thread on the CPU, the thread that it is about, and its value."""


class Evidence(NamedTuple):
    """Which signs of scheduling a recording has. They decide which views it can give, and how exact they are."""

    roles: I32
    """A row for each event: `EventRole` in native/scheduling/moments.hpp."""
    state_bits: dict[str, int]
    """Of sched_switch's `prev_state`, by the letter that the recorded kernel prints."""
    has_switch_records: bool
    bpf_waits: list[int]
    """The events of `perf record --off-cpu`."""
    tick_ns: int
    """About how long a thread runs between two samples; 0 if that is not known."""

    def events(self, *roles: Role) -> list[int]:
        return [event for event, role in enumerate(self.roles[:, 0].tolist()) if role in roles]

    @property
    def has_switches(self) -> bool:
        return self.has_switch_records or bool(self.events(Role.SWITCH))

    @property
    def has_waits(self) -> bool:
        return self.has_switches or bool(self.bpf_waits)


def evidence_of(profile: ResolvedProfile) -> Evidence:
    """Reads it from the recording's header, without a pass over the samples."""
    events = profile.recording.events
    formats = {
        number: layout
        for number, event in enumerate(events)
        if event.attr.has(SampleField.RAW) and (layout := trace_format(profile, number))
    }
    names = {number: layout.name.rpartition(":")[2] for number, layout in formats.items()}
    roles = np.full((len(events), 9), _ABSENT, np.int32)
    roles[:, 0] = Role.SEEN
    state_bits, taken = _MODERN_STATES, set()
    for number, name in names.items():
        # sched_wakeup repeats sched_waking, and often on the woken thread's CPU, where the waker cannot be seen.
        is_repeat = name in taken or (name == "sched_wakeup" and "sched_waking" in names.values())
        taken.add(name)
        if name in _TRACEPOINTS and not is_repeat and (row := _role_row(formats[number], *_TRACEPOINTS[name])):
            roles[number] = [*row, events[number].attr.has(SampleField.READ)]
            if name == "sched_switch":
                state_bits = formats[number].named_bits() or state_bits
        elif name.startswith(("sched_stat_", "sched_wak", "sched_switch")):
            roles[number, 0] = Role.IGNORED
    ticks, bpf_waits = _tick_events(events), [number for number, event in enumerate(events) if event.is_bpf_wait]
    roles[ticks, 0], roles[bpf_waits, 0] = Role.TICK, Role.IGNORED
    has_switch_records = any(event.attr.flag("context_switch") for event in events)
    return Evidence(roles, state_bits, has_switch_records, bpf_waits, _tick_ns(events[ticks[0]].attr) if ticks else 0)


def announces_all_switches(profile: ResolvedProfile, evidence: Evidence, side: SideRecords) -> bool:
    """Whether these records say that sched_switch was recorded for every thread, as with `-a`.

    perf starts a recording with the list of its threads, in which -1 stands for all.
    """
    for _, record in side.records(RecordType.THREAD_MAP):
        with suppress(ShortData):
            is_narrowed = any(word.startswith(_NARROWING) for word in _perf_words(profile))
            return record.reader().unpack("Qq") == (1, -1) and bool(evidence.events(Role.SWITCH)) and not is_narrowed
    return False


def _perf_words(profile: ResolvedProfile) -> Iterator[str]:
    return takewhile("--".__ne__, profile.recording.features.command_line)


def offered_events(profile: ResolvedProfile) -> list[str]:
    """The derived events that are worth offering. Without wake-ups, a critical path only repeats one thread's time."""
    evidence = evidence_of(profile)
    follows_wake_ups = evidence.has_switches and bool(evidence.events(Role.WAKE))
    return [name for name in TIME_EVENTS if evidence.has_waits and (name != CRITICAL_PATH or follows_wake_ups)]


def lacking(profile: ResolvedProfile, need: str, remedy: str = RECORD_WAITS_REMEDY) -> UsageError:
    """The error for a view that needs records which are not there. `need` ends with their name."""
    return UsageError(f"{need}, and the recording has none", path=profile.recording.path, remedy=remedy)


def _role_row(layout: "TraceFormat", role: Role, current: str, other: str, value: str | None) -> list[int] | None:
    fields = layout.fields
    if other not in fields or (value and value not in fields):
        return None
    value_size = 8 if value and fields[value].size == 8 else 4
    wanted = ((current, 4), ("common_flags", 1), (other, 4), (value, value_size), ("next_prio", 4))
    least_size = max(fields[name].offset + size for name, size in wanted if name in fields)
    offsets = [fields[name].offset if name in fields else _ABSENT for name, _ in wanted]
    return [role, *offsets, value_size, least_size] if least_size < _RECORD_LIMIT else None


def _tick_events(events: list[Event]) -> list[int]:
    """Those whose samples stand for running time: a clock if there is one. A hybrid CPU has one for each core type."""
    sampled = [(number, event.attr) for number, event in enumerate(events) if event.attr.sample_period]
    if clocks := [number for number, attr in sampled if attr.is_clock]:
        return clocks[:1]
    no_counters = (EventType.SOFTWARE, EventType.TRACEPOINT, EventType.BREAKPOINT)
    counters = [(number, attr.config & 0xFFFFFFFF) for number, attr in sampled if attr.type not in no_counters]
    return [number for number, config in counters if config == counters[0][1]]


def _tick_ns(attr: EventAttr) -> int:
    if attr.flag("freq"):
        return 1_000_000_000 // attr.sample_period
    return attr.sample_period if attr.is_clock else 0
