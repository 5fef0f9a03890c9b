"""Puts together what the header and the records say about each event."""

from contextlib import suppress

from offperf.perfdata.attr import EventAttr, EventType
from offperf.perfdata.container import Container
from offperf.perfdata.event_names import default_event_name
from offperf.perfdata.features import Features, MobileFeature
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Event

_UPDATE_NAME = 2


def describe_events(container: Container, features: Features) -> list[Event]:
    event_of_id = {event_id: index for index, (_, ids) in enumerate(container.attrs) for event_id in ids}
    names: dict[int | None, str] = {}
    for index, description in enumerate(features.event_descriptions):
        # hiperf has its own words for the standard events, such as hw-cpu-cycles; perf shows perf's.
        if MobileFeature.HIPERF_SYMBOLS in features and description.attr.type != EventType.TRACEPOINT:
            continue
        names.setdefault(event_of_id.get(description.ids[0]) if description.ids else index, description.name)
    for update in container.event_updates:
        reader = update.reader()
        with suppress(ShortData):
            kind, event_id = reader.words(2)
            if kind == _UPDATE_NAME:
                names[event_of_id.get(event_id)] = reader.rest_as_string()

    events = [
        Event(names.get(index) or _name_from_attr(attr, features), attr, ids, index)
        for index, (attr, ids) in enumerate(container.attrs)
    ]
    for group in features.groups:
        for index in range(group.leader, min(group.leader + group.size, len(events))):
            events[index] = events[index]._replace(
                leader=group.leader, group_name=group.name.removeprefix("{anon_group}")
            )
    return events


def _name_from_attr(attr: EventAttr, features: Features) -> str:
    if attr.type != EventType.TRACEPOINT:
        return default_event_name(attr)
    listed = features.simpleperf_event_names.get((attr.type, attr.config))
    return features.trace_formats.name_of(attr.config) or listed or default_event_name(attr)
