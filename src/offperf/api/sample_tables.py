"""The tables of `Profile.to_arrow`."""

from typing import Any

import numpy as np

from offperf.analysis.tabulate import TableOptions, chosen_samples, events_named, stack_table
from offperf.api.arrow import Dictionary, SampleBatches, null_if, pa
from offperf.api.stack_query import StackQuery, table_options
from offperf.api.tracepoints import raw_trace_columns
from offperf.model.columns import group_rows
from offperf.model.errors import UsageError, unknown_name
from offperf.model.strings import Strings, valid_text
from offperf.resolve.profile import ResolvedProfile


def arrow_table(profile: ResolvedProfile, name: str, query: StackQuery) -> Any:
    makers = {"samples": _samples, "frames": _frames, "tracepoints": _tracepoints}
    if name not in makers:
        raise unknown_name("table", name, makers)
    return makers[name](profile, table_options(query, lines=name == "frames"))


def _samples(profile: ResolvedProfile, options: TableOptions) -> Any:
    table = pa.Table.from_batches(SampleBatches(stack_table(profile, options)))
    return table.add_column(0, "sample", pa.array(chosen_samples(profile, options)))


def _frames(profile: ResolvedProfile, options: TableOptions) -> Any:
    table = stack_table(profile, options)
    starts, frames = table.stacks.take(table.weights.stack)
    lengths, function, functions = np.diff(starts), table.frames.function[frames], table.functions
    return pa.table(
        {
            "sample": np.repeat(chosen_samples(profile, options), lengths),
            "depth": (np.arange(len(frames)) - np.repeat(starts[:-1], lengths)).astype(np.int32),
            "period": np.repeat(table.weights.period.view(np.int64), lengths),
            "dso": Dictionary([table.binaries[named.binary].name for named in functions]).at(function),
            "symbol": Dictionary([named.name if named.resolved else None for named in functions]).at(function),
            "inlined": np.array([named.inlined for named in functions], bool)[function],
            "kernel": np.array([named.in_kernel for named in functions], bool)[function],
            "file": Dictionary(table.files).at(table.frames.file[frames]),
            "line": null_if(table.frames.line[frames], 0),
            "offset": table.frames.file_offset[frames],
        }
    )


def _tracepoints(profile: ResolvedProfile, options: TableOptions) -> Any:
    events = profile.recording.events
    names = {event.name for event in events if not event.attr.is_dummy}
    if options.event is not None:
        names = {events[number].name for number in events_named(profile, options.event)}
    if len(names) != 1:
        raise UsageError(
            "each tracepoint has its own fields", remedy=f"Give event= one of: {', '.join(sorted(names))}."
        )
    options = options._replace(event=min(names))
    columns = raw_trace_columns(profile, min(names), chosen_samples(profile, options))
    table = _samples(profile, options)
    for field, column in columns:
        if isinstance(column, Strings):
            values = _texts(column) if field.is_string else _byte_strings(column)
        elif column.ndim > 1:
            values = pa.FixedSizeListArray.from_arrays(column.ravel(), column.shape[1])
        else:
            values = pa.array(column)
        table = table.append_column(f"trace_{valid_text(field.name)}", values)
    return table


def _texts(column: Strings) -> Any:
    distinct = group_rows(column.ids())
    return Dictionary([valid_text(text) for text in column.take(distinct.first_row).tolist()]).at(distinct.of_row)


def _byte_strings(column: Strings) -> Any:
    buffers = [None, pa.py_buffer(column.starts), pa.py_buffer(column.data)]
    return pa.Array.from_buffers(pa.large_binary(), len(column), buffers)
