"""Keys that come from a tracepoint's payload."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from offperf.analysis.report.keys.key import Cells, SortKey, ranks_of
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.places import Places
from offperf.model.columns import U8, U64, Integers, group_rows, rows_by_id
from offperf.model.errors import UsageError, unknown_name
from offperf.model.strings import Strings, interleave
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.tracepoints import kernel_names, trace_format

if TYPE_CHECKING:
    from offperf.perfdata.tracepoints.event_format import TraceFormat
    from offperf.perfdata.tracepoints.fields import TraceField

_ALL_FIELDS = "trace_fields"
_NOT_APPLICABLE = "N/A"


def _texts(found: Observations, spell: "Callable[[TraceFormat, U8, U64, U64], Strings]", only: int | None) -> Strings:
    """What `spell` makes of each tracepoint sample, or of those of the event `only`."""
    profile, fields = found.profile, found.fields
    offsets, sizes = fields.raw
    sources: list[Strings] = []
    source_of_row = np.zeros(found.size, np.int32)
    for event, rows in rows_by_id(found.rows.event):
        source_of_row[rows] = len(sources)
        if only in (None, event) and (layout := trace_format(profile, event)):
            sources.append(spell(layout, fields.data, offsets[rows], sizes[rows]))
        else:
            sources.append(Strings.of([_NOT_APPLICABLE]).take(np.zeros(len(rows), np.int64)))
    return interleave(sources, source_of_row)


def _lasting_ids(found: Observations, texts: Strings) -> list[Integers]:
    distinct, known = group_rows(texts.ids()), found.text_ids
    ids = [known.setdefault(text, len(known)) for text in texts.take(distinct.first_row).tolist()]
    return [np.array(ids, np.int32)[distinct.of_row]]


def _trace_texts(found: Observations) -> Strings:
    if found.options.raw_trace:
        return _texts(found, lambda layout, *payloads: layout.raw_text(*payloads), None)
    namer = partial(kernel_names, found.profile, int(found.rows.epoch.max(initial=0)))
    return _texts(found, lambda layout, data, offsets, sizes: layout.text(data, offsets, sizes, namer), None)


def _trace_cells(found: Observations, places: Places) -> Cells:
    texts = _trace_texts(found).tolist()
    return Cells(texts, texts, [ranks_of(texts)], max(map(len, texts), default=0))


TRACE = SortKey(
    "trace",
    "Trace output",
    "a tracepoint's text",
    _trace_cells,
    lambda found: [_trace_texts(found).ids()],
    reads=lambda found: _lasting_ids(found, _trace_texts(found)),
    align="",
)


def _field_key(
    profile: ResolvedProfile, event: int, layout: "TraceFormat", field: "TraceField", *, raw: bool
) -> SortKey:
    def plain(found: Observations) -> Strings:
        return _texts(found, lambda _, *payloads: layout.field_text(field.name, *payloads), event)

    def cells(found: Observations, places: Places) -> Cells:
        labels = plain(found).tolist()
        if not raw:
            # The event's own text is nicer, as in `prev_state=S`. Only a string's value may hold a blank.
            printed = map(re.compile(rf"(?:^| ){re.escape(field.name)}=(\S*)").search, _trace_texts(found).tolist())
            labels = [m[1] if m and not field.is_string else x for m, x in zip(printed, labels, strict=True)]
        values = layout.column(field.name, found.fields.data, *found.fields.raw)
        # perf compares the fields' bytes.
        order: Integers = ranks_of(labels)
        if not isinstance(values, Strings) and values.ndim == 1:
            order = values.view(f"u{values.itemsize}")
            order = order if profile.recording.big_endian else order.byteswap()
        is_text = field.is_string or field.is_dynamic
        return Cells(values.tolist(), labels, [~order], field.size if is_text else 2 * field.size + 2)

    name = f"{profile.recording.events[event].name}.{field.name}"
    return SortKey(
        name,
        field.name,
        "",
        cells,
        lambda found: [plain(found).ids()],
        reads=lambda found: _lasting_ids(found, plain(found)),
        align=">",
        event=event,
    )


def _formats(profile: ResolvedProfile) -> "Iterator[tuple[int, TraceFormat]]":
    for event in range(len(profile.recording.events)):
        if layout := trace_format(profile, event):
            yield event, layout


def field_names(profile: ResolvedProfile) -> list[str]:
    return [name for _, layout in _formats(profile) for name in layout.fields]


def field_keys(profile: ResolvedProfile, text: str, *, raw: bool) -> list[SortKey]:
    """The keys for `[EVENT.]FIELD[/raw]`, `EVENT.*` or `trace_fields`; none if no tracepoint has that field."""
    event_name, _, name = text.removesuffix("/raw").rpartition(".")
    formats = dict(_formats(profile))
    if event_name:
        event = _find_event(profile, event_name, list(formats))
        formats = {event: formats[event]}
        if name not in ("*", _ALL_FIELDS, *formats[event].fields):
            raise unknown_name(f"field of {formats[event].name}", name, formats[event].fields)
    return [
        _field_key(profile, event, layout, field, raw=raw or text.endswith("/raw"))
        for event, layout in formats.items()
        for field in layout.fields.values()
        if field.name == name or (name in ("*", _ALL_FIELDS) and not field.is_common)
    ]


def _find_event(profile: ResolvedProfile, text: str, tracepoints: list[int]) -> int:
    """By its name, a part of it, or its number as in `%1`."""
    names = {event: profile.recording.events[event].name for event in tracepoints}
    found = [event for event, name in names.items() if text in (name, name.partition(":")[2], f"%{event + 1}")]
    found = found or [event for event, name in names.items() if text in name]
    if not names:
        raise UsageError(f"'{text}' is not a recorded tracepoint", path=profile.recording.path)
    if not found:
        raise unknown_name("tracepoint", text, names.values())
    if len(found) > 1:
        raise UsageError(
            f"'{text}' names several events", remedy=f"Choose from: {', '.join(map(names.__getitem__, found))}."
        )
    return found[0]
