"""The fields of a tracepoint's samples as NumPy columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from offperf.model.batch import SampleBatch
from offperf.model.columns import Integers, group_rows
from offperf.model.errors import RecordingError, UsageError, unknown_name
from offperf.model.strings import Strings, encode_name
from offperf.perfdata.attr import EventType, SampleField
from offperf.perfdata.tracepoints.fields import TraceField
from offperf.query.events import events_named
from offperf.resolve.profile import ResolvedProfile


def only_tracepoint(profile: ResolvedProfile, wanted: str | None) -> str:
    events, path = profile.recording.events, profile.recording.path
    if not any(event.attr.type == EventType.TRACEPOINT for event in events):
        raise UsageError("it holds no tracepoints", path=path, remedy="Record one with -e SYSTEM:EVENT.")
    names = {
        events[number].name for number in events_named(events, wanted) if wanted or not events[number].attr.is_dummy
    }
    if len(names) != 1:
        raise UsageError(
            "each tracepoint has its own fields", remedy=f"Give event= one of: {', '.join(sorted(names))}."
        )
    return min(names)


def trace_columns(profile: ResolvedProfile, name: str) -> dict[str, NDArray[Any]]:
    name = only_tracepoint(profile, name)
    has_name = np.array([event.name == name for event in profile.recording.events])
    samples = SampleBatch.joined(
        [batch.take(has_name[batch.event]).to_keep(records=True) for batch in profile.batches()]
    )
    return {field.name: field_column(field, column) for field, column in raw_trace_columns(profile, name, samples)}


def raw_trace_columns(
    profile: ResolvedProfile, name: str, samples: SampleBatch
) -> list[tuple[TraceField, Integers | Strings]]:
    """The samples are of the tracepoint."""
    recording = profile.recording
    tracepoints = {event.name: event.attr for event in recording.events if event.attr.type == EventType.TRACEPOINT}
    if name not in tracepoints:
        raise unknown_name("tracepoint", name, tracepoints)
    trace_format = recording.features.trace_formats.for_event(tracepoints[name].config)
    if trace_format is None or not tracepoints[name].has(SampleField.RAW):
        lacking = "format" if trace_format is None else "raw data"
        raise RecordingError(f"it lacks the {lacking} of {name}", path=recording.path, remedy="Record it again.")

    values = profile.fields(samples)
    return [
        (field, trace_format.column(field.name, values.data, *values.raw)) for field in trace_format.fields.values()
    ]


def field_column(field: TraceField, column: Integers | Strings) -> NDArray[Any]:
    """Text becomes `str`, and other runs of bytes `bytes`."""
    if not isinstance(column, Strings):
        return column
    distinct = group_rows(column.ids())
    texts = column.take(distinct.first_row).tolist()
    return np.array(texts if field.is_string else [encode_name(text) for text in texts], object)[distinct.of_row]
