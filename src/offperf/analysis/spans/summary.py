"""For each name of span: how many there were, how long they took, and which were the slowest."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.spans.lengths import LengthCounter, Lengths
from offperf.analysis.spans.reading import span_batches
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.catalog import ThreadName
from offperf.model.errors import unknown_name
from offperf.query.names import by_name
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.spans.kernel import BLOCK_REQUESTS
from offperf.sources.spans.kind import SpanKind
from offperf.sources.spans.pairing import Seen, SpanName, SpanNames


class SpanRow(NamedTuple):
    name: SpanName
    lengths: Lengths
    partial: int
    """How many more had only their start or only their end recorded."""


class SlowSpan(NamedTuple):
    name: SpanName
    start_ns: int
    length_ns: int
    thread: ThreadName
    cpu: int
    subject: int
    result: int
    stack: list[tuple[str, str]]
    """Functions with their binaries, innermost first. Empty if none was recorded."""


class SpanSummary(NamedTuple):
    rows: list[SpanRow]
    """The greatest total first."""
    slowest: list[SlowSpan]


def summarize_spans(
    profile: ResolvedProfile, query: Query, kinds: Sequence[SpanKind], *, only: Sequence[str] = (), slowest: int = 0
) -> SpanSummary:
    """`only` limits it to the spans with these names."""
    names, counter, partial = SpanNames(), LengthCounter(), Counter[int]()
    slow = SampleBatch.of(0)
    for spans in span_batches(profile, query, kinds, names, stacks=slowest > 0):
        if only:
            spans = spans.take(np.array([row.name in only for row in names.rows])[spans.extra["name"]])
        is_whole = spans.extra["seen"] == Seen.WHOLE
        partial.update(dict(enumerate(np.bincount(spans.extra["name"][~is_whole]).tolist())))
        spans = spans.take(is_whole)
        counter.add(spans.extra["name"], spans.period)
        if slowest:
            slow = _slowest_of(slow, spans, slowest)
    known = {row.name for row in names.rows}
    for name in only:
        if known and name not in known:
            raise unknown_name("span", name, known)
    lengths = counter.by_group()
    rows = [SpanRow(names.rows[name], lengths.get(name, Lengths()), partial[name]) for name in {*lengths, *+partial}]
    if any(row.name.kind == BLOCK_REQUESTS.name and row.partial > row.lengths.count for row in rows):
        message = "most block requests lack their start or their end, which comes in whatever thread is running"
        remedy = f"Record all threads: perf record {BLOCK_REQUESTS.record_with}"
        profile.diagnostics.add("partial-spans", message, path=profile.recording.path, remedy=remedy)
    rows.sort(key=lambda row: (-row.lengths.total, row.name))
    return SpanSummary(rows, _described(profile, query, slow, names) if slow.size else [])


def _slowest_of(so_far: SampleBatch, more: SampleBatch, limit: int) -> SampleBatch:
    if so_far.size == limit:
        more = more.take(more.period >= so_far.period[-1])
    both = SampleBatch.joined([so_far, more])
    return both.take(np.lexsort((both.number, ~both.period))[:limit])


def _described(profile: ResolvedProfile, query: Query, spans: SampleBatch, names: SpanNames) -> list[SlowSpan]:
    found = by_name(profile, StackShaper(profile, query).shape(spans.with_extra(has_stack=spans.stack >= 0)))
    rows, threads = found.rows, found.catalog.thread_names()
    extra = rows.extra
    columns = (extra["name"], rows.time_ns, rows.period, rows.thread, rows.cpu, extra["subject"], extra["result"])
    return [
        SlowSpan(names.rows[name], start, length, threads[thread], cpu, subject, result, stack if known else [])
        for name, start, length, thread, cpu, subject, result, known, stack in zip(
            *(column.tolist() for column in columns), extra["has_stack"], _stacks(found), strict=True
        )
    ]


def _stacks(found: Aggregate) -> list[list[tuple[str, str]]]:
    catalog = found.catalog
    starts, frames = found.tree.flatten(found.rows.stack)
    labels = [(function.name, catalog.binaries[function.binary].name) for function in catalog.functions]
    return [
        [labels[own] for own in stack.tolist()] for stack in np.split(catalog.frames.function[frames], starts[1:-1])
    ]
