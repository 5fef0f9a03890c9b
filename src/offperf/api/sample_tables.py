"""The tables of `Profile.to_arrow`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from offperf.analysis.named_stacks import named_batches
from offperf.api.tracepoints import only_tracepoint, raw_trace_columns
from offperf.export.arrow import Dictionary, function_columns, null_if, pa, sample_batch
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.columns import group_rows
from offperf.model.errors import UsageError, unknown_name
from offperf.model.strings import Strings, valid_text
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile

_TABLES = ("samples", "frames", "tracepoints", "spans", "waits", "turns", "delays", "blocks", "branches")


def arrow_batches(profile: ResolvedProfile, name: str, query: Query, pairs: Sequence[str]) -> Iterator[Any]:
    """There is always one, so that there is a schema."""
    if name not in _TABLES:
        raise unknown_name("table", name, _TABLES)
    if name == "spans":
        from offperf.api.span_table import span_record_batches

        return span_record_batches(profile, query, pairs)
    if pairs:
        raise UsageError("pairs are for the table 'spans'")
    if name in ("waits", "turns", "delays"):
        from offperf.api.scheduling_tables import TABLES

        return TABLES[name](profile, query)
    if name == "branches":
        from offperf.api.branch_table import branch_record_batches

        return branch_record_batches(profile, query)
    profile = query.samples_of(profile)
    if name == "blocks":
        from offperf.api.block_table import block_record_batch

        return iter([block_record_batch(profile, query)])
    if name == "tracepoints":
        event = only_tracepoint(profile, query.event)
        batches = named_batches(profile, query._replace(event=event))
        return (_with_fields(_samples(table), profile, event, rows) for table, rows in batches)
    make = _frames if name == "frames" else _samples
    return (make(table) for table, _ in named_batches(profile, query, detailed=name == "frames"))


def arrow_table(profile: ResolvedProfile, name: str, query: Query, pairs: Sequence[str] = ()) -> Any:
    return pa.Table.from_batches(arrow_batches(profile, name, query, pairs)).unify_dictionaries()


def arrow_stream(profile: ResolvedProfile, name: str, query: Query, pairs: Sequence[str] = ()) -> Any:
    first = next(others := arrow_batches(profile, name, query, pairs))
    return pa.RecordBatchReader.from_batches(first.schema, chain([first], others))


def _samples(table: Aggregate) -> Any:
    return sample_batch(table).add_column(0, "sample", pa.array(table.rows.number))


def _frames(table: Aggregate) -> Any:
    catalog, known, (starts, frames) = table.catalog, table.catalog.frames, table.tree.flatten(table.rows.stack)
    lengths, function = np.diff(starts), known.function[frames]
    dsos, symbols = function_columns(catalog, function)
    return pa.record_batch(
        {
            "sample": np.repeat(table.rows.number, lengths),
            "depth": (np.arange(len(frames)) - np.repeat(starts[:-1], lengths)).astype(np.int32),
            "period": np.repeat(table.rows.period.view(np.int64), lengths),
            "dso": dsos,
            "symbol": symbols,
            "inlined": known.inlined[frames],
            "kernel": np.array([named.in_kernel for named in catalog.functions], bool)[function],
            "file": Dictionary(catalog.source_files).at(known.file[frames]),
            "line": null_if(known.line[frames], 0),
            "offset": known.file_offset[frames],
        }
    )


def _with_fields(table: Any, profile: ResolvedProfile, event: str, rows: SampleBatch) -> Any:
    for field, column in raw_trace_columns(profile, event, rows):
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
