"""What a recording's events mean for a report: its mode, and which events share a table."""

from collections.abc import Container
from contextlib import suppress
from typing import NamedTuple

from offperf.analysis.report.options import Mode, ReportOptions
from offperf.model.errors import UsageError
from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import MISC_LOST_TO_BPF, RecordType, parse_lost_count
from offperf.query.events import events_named
from offperf.resolve.profile import ResolvedProfile


class EventGroup(NamedTuple):
    events: list[int]
    names: list[str]
    pattern: str = "{}"
    """The title, with `{}` for the names."""
    in_group: bool = False

    @property
    def title(self) -> str:
        return ", ".join(self.names).join(self.pattern.rsplit("{}", 1))

    def with_only(self, events: Container[int]) -> "EventGroup":
        kept = [member for member, event in enumerate(self.events) if event in events]
        return self._replace(events=[self.events[i] for i in kept], names=[self.names[i] for i in kept])


def settle_mode(profile: ResolvedProfile, wanted: Mode | None) -> Mode:
    recording = profile.recording

    if wanted is None:
        branches = Feature.BRANCH_STACK in recording.features and recording.has(SampleField.BRANCH_STACK)
        return Mode.BRANCHES if branches and not recording.has(SampleField.STACK_USER) else Mode.SAMPLES
    if wanted is Mode.BRANCHES and not recording.has(SampleField.BRANCH_STACK):
        raise UsageError("the samples hold no branches", path=recording.path, remedy="Record with -b or -j.")
    if wanted is Mode.MEMORY and not recording.has(SampleField.DATA_SRC):
        remedy = "Record with perf mem record, or with -d."
        raise UsageError("the samples hold no memory accesses", path=recording.path, remedy=remedy)
    return wanted


def event_groups(profile: ResolvedProfile, options: ReportOptions) -> list[EventGroup]:
    events = profile.recording.events
    members = profile.recording.event_groups()
    forced = bool(options.group) and len(members) == len(events)
    if forced:
        members = {0: list(range(len(events)))}
    if options.group_sort_index and len(members) == len(events):
        remedy = "Add --group to put all events in one."
        raise UsageError("--group-sort-idx needs a group of events", path=profile.recording.path, remedy=remedy)
    groups = []
    for leader, indexes in members.items():
        names = [events[index].name for index in indexes]
        # Some Intel CPUs need this event to lead mem-loads, but it has nothing to show of its own.
        if len(indexes) == 1 or options.group is False or "mem-loads-aux" in names[0]:
            leads = len(indexes) > 1 and options.group is False
            groups += [EventGroup([i], [events[i].name], in_group=leads and i == leader) for i in indexes]
        else:
            pattern = "{}" if forced else events[leader].group_title + " { {} }"
            groups.append(EventGroup(indexes, names, pattern, in_group=True))
    wanted = events_named(events, options.query.event)
    return [kept for group in groups if (kept := group.with_only(wanted)).events]


def lost_samples(recording: Recording) -> int:
    total = 0
    for _, record in recording.side_records(RecordType.LOST_SAMPLES):
        with suppress(ShortData):
            total += 0 if record.misc & MISC_LOST_TO_BPF else parse_lost_count(record)
    return total
