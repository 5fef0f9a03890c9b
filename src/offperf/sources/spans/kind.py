"""What a kind of span has to provide, and the one pass that reads all the kinds that come from samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I64, Integers, rows_by_id
from offperf.model.errors import RecordingError
from offperf.model.strings import Strings
from offperf.perfdata.records import MISC_LOST_TO_BPF, RecordType
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.tracepoints import trace_format
from offperf.sources.spans.pairing import Pairer, Role, SecondStart, SpanNames, as_edges

if TYPE_CHECKING:
    from offperf.perfdata.tracepoints.event_format import TraceFormat


def task_of(profile: ResolvedProfile, rows: SampleBatch) -> I64:
    """The thread as an owner. Every CPU has an idle task of its own, though all have the id 0."""
    tid = profile.threads.tid[rows.thread].astype(np.int64)
    return np.where(tid > 0, tid, -2 - rows.cpu)


class Hits:
    """Some samples of one tracepoint, whose fields can be read as columns."""

    def __init__(self, profile: ResolvedProfile, rows: SampleBatch, names: SpanNames) -> None:
        self.profile, self.rows, self.names = profile, rows, names
        self._fields = profile.fields(rows)
        layout = trace_format(profile, rows.event.item(0))
        assert layout
        self.layout = layout

    def _column(self, field: str) -> Integers | Strings:
        return self.layout.column(field, self._fields.data, *self._fields.raw)

    def number(self, field: str) -> Integers:
        column = self._column(field)
        if isinstance(column, Strings) or column.ndim != 1:
            raise self._unexpected(field, "a number")
        return column

    def text(self, field: str) -> tuple[list[str], Integers]:
        """The distinct values, and which each sample has."""
        if not isinstance(column := self._column(field), Strings):
            raise self._unexpected(field, "text")
        ids = column.ids()
        return column.take(np.unique(ids, return_index=True)[1]).tolist(), ids

    def _unexpected(self, field: str, wanted: str) -> RecordingError:
        cause = f"the field {field} of {self.layout.name} is not {wanted}"
        return RecordingError(cause, path=self.profile.recording.path)

    @property
    def task(self) -> I64:
        return task_of(self.profile, self.rows)


EdgeReader: TypeAlias = Callable[[Hits], SampleBatch]
Tracepoints: TypeAlias = Mapping[str, "TraceFormat"]
"""Those that were recorded, by name."""


class SpanKind(NamedTuple):
    """How to read one kind of span from tracepoints. `Pairer` explains `second_start` and `subjects_overlap`."""

    name: str
    record_with: str
    """The options of `perf record` that give such spans."""
    readers: Callable[[Tracepoints], Mapping[str, EdgeReader]]
    """By name, the tracepoints that are its edges; none unless there are both starts and ends."""
    second_start: SecondStart = SecondStart.NESTS
    subjects_overlap: bool = False
    owner: Literal["thread", "cpu", "other"] = "thread"


def recorded_tracepoints(profile: ResolvedProfile) -> Tracepoints:
    formats = (trace_format(profile, event) for event in range(len(profile.recording.events)))
    return {layout.name: layout for layout in formats if layout}


def sampled_spans(
    profile: ResolvedProfile, kinds: Sequence[SpanKind], names: SpanNames, *, stacks: bool, announce: bool
) -> Iterator[tuple[SpanKind, SampleBatch]]:
    """One pass. Each batch holds spans of one kind. `announce` is for the `Pairer`."""
    tracepoints = recorded_tracepoints(profile)
    event_of: dict[str, int] = {}
    for event in range(len(profile.recording.events)):
        # A tracepoint that was recorded twice would start everything twice.
        if layout := trace_format(profile, event):
            event_of.setdefault(layout.name, event)
    readers = [{event_of[name]: read for name, read in kind.readers(tracepoints).items()} for kind in kinds]
    pairers = [Pairer(kind.second_start, subjects_overlap=kind.subjects_overlap, announces=announce) for kind in kinds]
    last_ns = 0
    for batch in profile.batches(stacks=stacks):
        last_ns = max(last_ns, int(batch.time_ns.max(initial=0)))
        losses, of_event = _losses(batch), rows_by_id(batch.event)
        for kind, own, pairer in zip(kinds, readers, pairers, strict=True):
            edges = _edges(profile, batch, [(own[event], rows) for event, rows in of_event if event in own], names)
            if losses.size:
                edges = SampleBatch.joined([losses, edges])
                edges = edges.take(np.argsort(edges.number, kind="stable"))
            if edges.size:
                yield kind, pairer.add(edges)
    for kind, pairer in zip(kinds, pairers, strict=True):
        yield kind, pairer.finish(last_ns)


def _edges(
    profile: ResolvedProfile, batch: SampleBatch, parts: list[tuple[EdgeReader, I64]], names: SpanNames
) -> SampleBatch:
    """Each reader gets its rows of the batch."""
    blank = as_edges(batch, 0, 0, 0)
    columns, is_edge = {name: column.copy() for name, column in blank.extra.items()}, np.zeros(batch.size, bool)
    for read, rows in parts:
        is_edge[rows] = True
        for name, column in read(Hits(profile, batch.take(rows), names)).extra.items():
            columns[name][rows] = column
    return blank._replace(extra=columns).take(is_edge)


def _losses(batch: SampleBatch) -> SampleBatch:
    """Among lost records may be one span's end and the next one's start, which would make one long span of the two."""
    if batch.side is None:
        return as_edges(SampleBatch.of(0), 0, 0, 0)
    lost = batch.side.take(batch.side.rows_of(RecordType.LOST, RecordType.LOST_SAMPLES))
    lost = lost.take((lost.type == RecordType.LOST) | ((lost.time_ns > 0) & (lost.misc & MISC_LOST_TO_BPF == 0)))
    return as_edges(
        SampleBatch.of(lost.size, time_ns=lost.time_ns)._replace(number=lost.position), Role.BREAK_OF_ALL, 0, 0
    )
