"""The counter readings that `perf stat record` writes in place of samples."""

from contextlib import suppress
from typing import NamedTuple

from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Event, Recording
from offperf.perfdata.records import RecordType


class Count(NamedTuple):
    """One event's total over all CPUs and threads."""

    event: Event
    value: int
    """Scaled up where the event had to share its counter with others."""
    enabled_ns: int
    running_ns: int


def event_counts(recording: Recording) -> list[Count]:
    latest: dict[tuple[int, int, int], tuple[int, int, int]] = {}
    for _, record in recording.side_records(RecordType.STAT):
        with suppress(ShortData):
            event_id, cpu, thread, value, enabled_ns, running_ns = record.reader().unpack("QIIQQQ")
            latest[event_id, cpu, thread] = value, enabled_ns, running_ns  # Each interval repeats the running total.
    counts = []
    for event in recording.events:
        own = [reading for (event_id, _, _), reading in latest.items() if event_id in event.ids]
        total = sum(value * enabled // running for value, enabled, running in own if running)
        counts.append(Count(event, total, sum(reading[1] for reading in own), sum(reading[2] for reading in own)))
    return counts
