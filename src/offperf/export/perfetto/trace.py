"""Writes samples, thread states, wake-ups and spans, each in a pass of its own and a batch at a time."""

from collections.abc import Sequence
from typing import IO

import numpy as np

from offperf.analysis.spans.reading import recorded_kinds, spans_by_kind
from offperf.analysis.thread_states import Stretches, has_thread_states, thread_states
from offperf.export.formats import no_samples
from offperf.export.perfetto import packets
from offperf.export.perfetto.packets import Mark
from offperf.export.perfetto.tracks import Tracks
from offperf.export.protobuf import only_where
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, U64, Mask, group_rows, rows_by_id
from offperf.model.errors import UsageError
from offperf.model.scheduling import ThreadState, WokenBy
from offperf.model.strings import Part, Strings, decimal, render
from offperf.model.tables import CPU_MODE_MASK
from offperf.model.traces import SYNTH_TYPE
from offperf.perfdata.attr import SampleField
from offperf.query import samples
from offperf.query.names import by_name
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.evidence import Role, evidence_of
from offperf.sources.spans.calls import FUNCTIONS, has_timed_calls
from offperf.sources.spans.kind import SpanKind, recorded_tracepoints
from offperf.sources.spans.pairing import SecondStart, Seen, SpanNames
from offperf.sources.traces.itrace import NO_DECODING

_TITLES = {
    "syscall": "system calls",
    "lock": "lock waits",
    "probe": "probes",
    "function": "calls",
    "block": "block I/O",
    "irq": "interrupts on CPU {}",
}
_WAKE_UP = len(ThreadState)
_STATE_NAMES = (*(state.label for state in ThreadState), "wake-up")


def write(profile: ResolvedProfile, query: Query, file: IO[bytes]) -> None:
    recorded = profile.recorded
    recorded.recording.stream.can_read_again()
    writer, kinds, names = _Writer(recorded, query, file), recorded_kinds(recorded), SpanNames()
    if FUNCTIONS in kinds and query.source.itrace == NO_DECODING:
        kinds.remove(FUNCTIONS)
    if not profile.recording.has(SampleField.TIME) or (FUNCTIONS in kinds and not has_timed_calls(recorded)):
        remedy = "Record without --no-timestamp or tsc=0, or choose another format."
        raise UsageError("a trace needs times, and the samples have none", path=profile.recording.path, remedy=remedy)
    writer.add_samples(profile, [] if query.event else _events_left_out(profile, kinds))
    if has_thread_states(recorded):
        for stretches in thread_states(recorded, query.filters):
            writer.add_states(stretches)
    # The calls around a traced call are drawn above it, so it needs no stack.
    for own, stacks in (([kind for kind in kinds if kind is not FUNCTIONS], True), ({FUNCTIONS} & set(kinds), False)):
        for kind, spans in spans_by_kind(recorded, query, list(own), names, stacks=stacks, announce=True):
            writer.add_spans(kind, spans, names)
    if writer.is_empty:
        raise no_samples()


def _events_left_out(profile: ResolvedProfile, kinds: list[SpanKind]) -> list[int]:
    """The tracepoints that become states and spans, which as samples would double the trace, and a decoder's notes."""
    recorded = profile.recorded
    edges = {name for kind in kinds for name in kind.readers(recorded_tracepoints(recorded))}
    if has_thread_states(recorded):
        switches = evidence_of(recorded).events(Role.SWITCH, Role.WAKE, Role.WAKE_NEW, Role.RUNTIME)
        edges |= {recorded.recording.events[number].name for number in switches}
    events = enumerate(profile.recording.events)
    return [number for number, event in events if event.name in edges or event.attr.type == SYNTH_TYPE]


class _Writer:
    def __init__(self, profile: ResolvedProfile, query: Query, file: IO[bytes]) -> None:
        self._profile, self._query, self._file = profile, query, file
        self._shaper = StackShaper(profile, query)
        self._tracks = Tracks(profile, self._emit)
        self._wake_ups = 0
        self._counters: dict[tuple[int, int], int] = {}
        self.is_empty = True

    def _emit(self, *columns: Strings) -> None:
        for column in columns:
            self._file.write(column.data.data)
            self.is_empty &= not len(column)

    def add_samples(self, profile: ResolvedProfile, left_out: list[int]) -> None:
        query, threads, sampled = self._query, profile.threads, np.empty(0, np.int32)
        shaper = StackShaper(profile, query)
        for batch in samples.batches_in_scope(profile, query, stacks=True):
            found = samples.shaped(profile, query, shaper, batch.take(~np.isin(batch.event, left_out)))
            sampled = np.append(sampled, found.rows.thread)
            sampled = sampled[group_rows(sampled).first_row]
            for event, own in rows_by_id(found.rows.event):
                rows = found.rows.take(own)
                tables, stacks = packets.stack_tables(by_name(profile, found.take(own)))
                self._emit(
                    packets.sample_definitions(event, profile.recording.events[event].name, tables),
                    packets.samples(
                        event,
                        rows.time_ns,
                        cpu=rows.cpu,
                        pid=threads.pid[rows.thread],
                        tid=threads.tid[rows.thread],
                        stack=stacks,
                        cpu_mode=rows.misc & np.uint16(CPU_MODE_MASK),
                        counter=self._counted(event, rows),
                    ),
                )
        self._tracks.of_threads(sampled)

    def _counted(self, event: int, rows: SampleBatch) -> U64:
        counter = np.zeros(rows.size, np.uint64)
        for cpu, own in rows_by_id(np.maximum(rows.cpu, 0)):
            counter[own] = np.cumsum(rows.period[own]) + np.uint64(self._counters.get((event, cpu), 0))
            self._counters[event, cpu] = counter.item(own[-1])
        return counter

    def _define(self, names: Sequence[str], rows: SampleBatch, has_stack: Mask) -> I32:
        """Gives the id of each row's stack, or 0."""
        ids, wanted = np.zeros(rows.size, np.int32), np.flatnonzero(has_stack & (rows.stack >= 0))
        found = by_name(self._profile, self._shaper.shape(rows.take(wanted)._replace(extra={"row": wanted})))
        tables, ids[found.rows.extra["row"]] = packets.stack_tables(found)
        self._emit(packets.mark_definitions(names, tables))
        return ids

    def add_states(self, stretches: Stretches) -> None:
        """Each wake-up is an instant in the waker, with an arrow to the woken thread's wait for a CPU."""
        rows, tracks, state, waker = stretches.rows, self._tracks, stretches.state, stretches.waker
        if not rows.size:
            return
        woken = np.flatnonzero((state == ThreadState.RUNNABLE) & (waker >= 0))
        wakers = rows.take(woken)
        wakers = wakers._replace(location=wakers.extra["waker_location"], stack=wakers.extra["waker_stack"])
        has_stack = np.append(state != ThreadState.RUNNING, wakers.location >= 0)
        stacks = self._define(_STATE_NAMES, SampleBatch.joined([rows, wakers]), has_stack)
        flow = np.zeros(rows.size, np.int64)
        flow[woken] = np.arange(len(woken)) + self._wake_ups + 1
        self._wake_ups += len(woken)
        wake_ups = packets.marks(
            stretches.start_ns[woken],
            tracks.under(tracks.of_threads(waker[woken]), "wake-ups", np.zeros(len(woken), np.int32)),
            Mark.INSTANT,
            packets.named(np.full(len(woken), _WAKE_UP)),
            packets.with_stack(stacks[rows.size :]),
            packets.arrow_from(flow[woken]),
            packets.argument("thread", self._labels(rows.thread[woken])),
        )
        self._emit(wake_ups)
        self._add_slices(
            tracks.with_room_for(tracks.of_threads(rows.thread), "state", stretches.start_ns, stretches.end_ns),
            (stretches.start_ns, stretches.end_ns),
            packets.named(state.astype(np.int32)),
            packets.with_stack(stacks[: rows.size]),
            packets.arrow_to(flow),
            only_where((rows.cpu >= 0) & (state == ThreadState.RUNNING), packets.argument("cpu", rows.cpu)),
            only_where(waker >= 0, packets.argument("woken by", self._labels(np.maximum(waker, 0)))),
            only_where(
                stretches.woken_by == WokenBy.INTERRUPT,
                packets.argument("woken by", render([b"an interrupt"], rows.size)),
            ),
        )

    def _labels(self, threads: I32) -> Strings:
        tid = self._profile.threads.tid[threads]
        return render([self._tracks.thread_names(tid), b" ", decimal(tid)], len(tid))

    def _add_slices(self, track: I64, times: tuple[U64, U64], *details: list[Part]) -> None:
        ends = packets.marks(times[1], track, Mark.END)
        self._emit(render([packets.marks(times[0], track, Mark.BEGIN, *details), ends], len(track)))

    def add_spans(self, kind: SpanKind, spans: SampleBatch, names: SpanNames) -> None:
        nests, seen = kind.second_start is SecondStart.NESTS, spans.extra["seen"]
        spans = spans.take(seen != Seen.ONLY_END if nests else seen == Seen.WHOLE)
        if not spans.size:
            return
        seen, result, title = spans.extra["seen"], spans.extra["result"], _TITLES[kind.name]
        begins = (seen == Seen.BEGUN) | (not nests)
        used, start_ns, end_ns = group_rows(spans.extra["name"]), spans.time_ns, spans.time_ns + spans.period
        stacks = self._define([names.rows[row].name for row in spans.extra["name"][used.first_row]], spans, begins)
        details = [
            packets.named(np.where(begins, used.of_row, -1)),
            packets.with_stack(stacks),
            only_where((seen == Seen.WHOLE) & (result != 0), packets.argument("result", result)),
        ]
        if kind.subjects_overlap:
            subject = spans.extra["subject"]
            is_lock = kind.name == "lock"
            details.append(packets.argument(*(("lock", subject) if is_lock else ("sector", subject.view(np.int64)))))
        is_in_thread = kind.owner == "thread"
        parent = self._tracks.of_threads(spans.thread) if is_in_thread else np.zeros(spans.size, np.int64)
        if nests:
            note = render([b"its end was not recorded"], spans.size)
            details.append(only_where(seen == Seen.ONLY_START, packets.argument("partial", note)))
            track = self._tracks.under(parent, title, spans.extra["owner"])
            self._emit(packets.marks(end_ns, track, np.where(begins, Mark.BEGIN, Mark.END), *details))
        else:
            self._add_slices(self._tracks.with_room_for(parent, title, start_ns, end_ns), (start_ns, end_ns), *details)
