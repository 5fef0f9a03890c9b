"""The list of a recording's events."""

from typing import NamedTuple

from offperf.model.escaping import one_line
from offperf.perfdata.attr import EventType
from offperf.perfdata.recording import Event, Recording
from offperf.text.attr import attr_settings
from offperf.text.header import event_groups


class EvlistDetails(NamedTuple):
    attr: bool = False
    frequency: bool = False
    groups: bool = False
    trace_fields: bool = False


def evlist_text(recording: Recording, details: EvlistDetails) -> str:
    events = recording.events
    if details.groups:
        lines = [group for group, _ in event_groups(recording)]
    else:
        lines = [_event_line(event, recording, details) for event in events]
    if not details.trace_fields and any(event.attr.type == EventType.TRACEPOINT for event in events):
        lines.append("# Tip: use 'offperf evlist --trace-fields' to show fields for tracepoint events")
    if not details.groups and any(event.leader != index for index, event in enumerate(events)):
        lines.append("# Tip: use 'offperf evlist -g' to show group information")
    return "".join(f"{one_line(line)}\n" for line in lines)


def _event_line(event: Event, recording: Recording, details: EvlistDetails) -> str:
    facts = []
    if details.attr:
        facts = [f"{name}: {value}" for name, value in attr_settings(event.attr, recording)]
    elif details.frequency:
        facts = [f"sample_{'freq' if event.attr.flag('freq') else 'period'}={event.attr.sample_period}"]
    if details.trace_fields:
        facts.append(_trace_fields(event, recording))
    return f"{event.name}: {', '.join(facts)}" if facts else event.name


def _trace_fields(event: Event, recording: Recording) -> str:
    if event.attr.type != EventType.TRACEPOINT:
        return "(not a tracepoint)"
    trace_format = recording.features.trace_formats.for_event(event.attr.config)
    if trace_format is None:
        return "(format not recorded)"
    names = [field.name for field in trace_format.fields.values() if not field.is_common]
    return f"trace_fields: {','.join(names)}" if names else "(no trace field)"
