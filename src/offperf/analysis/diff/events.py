"""Finds the same event in several recordings."""

from collections.abc import Sequence

from offperf.perfdata.attr import EventType
from offperf.perfdata.recording import Event


def matching_event(wanted: Event, events: Sequence[Event]) -> int | None:
    """The index of the event that is `wanted`: by name, or else as in perf by what is counted.

    A tracepoint's number means nothing on another boot, so it matches only by name.
    """
    candidates = [index for index, event in enumerate(events) if event.name == wanted.name]
    if not candidates and wanted.attr.type != EventType.TRACEPOINT:
        counted = wanted.attr.type, wanted.attr.config
        candidates = [index for index, event in enumerate(events) if (event.attr.type, event.attr.config) == counted]
    return min(candidates, key=lambda index: (events[index].attr.flags ^ wanted.attr.flags).bit_count(), default=None)
