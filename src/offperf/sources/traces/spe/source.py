"""An Arm SPE trace as a source of samples.

They have the extra columns `addr` (the data's address, or a branch's target), `phys_addr`, `weight` (the total latency
in cycles), `data_src`, `flags` and `simd`, and on request `last_branches`.
"""

import heapq
from collections.abc import Iterator
from functools import partial

import numpy as np

from offperf.model import batch as batches
from offperf.model.batch import SampleBatch
from offperf.model.columns import U16
from offperf.model.tables import CpuMode
from offperf.perfdata.aux_trace import AuxTrace, TraceBuffer
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.interleave import among_records
from offperf.sources.traces.itrace import Itrace
from offperf.sources.traces.spe import findings
from offperf.sources.traces.spe.data_source import data_sources
from offperf.sources.traces.spe.events import chosen_events, described
from offperf.sources.traces.spe.operations import as_last_branches, branch_flags, vector_kinds
from offperf.sources.traces.spe.origins import BufferOrigins, ProcessIds, has_clock
from offperf.sources.traces.spe.records import Losses, Operation, Part, Records, has_part, records_in
from offperf.sources.traces.spe.setup import read_setup

_FIELDS = ("addr", "phys_addr", "weight", "data_src", "flags", "simd")
_OPERATION = np.dtype(
    [
        *((name, "u8") for name in ("time_ns", "pc", *_FIELDS)),
        *((name, "i4") for name in ("cpu", "tid", "epoch")),
        ("misc", "u2"),
        ("events", "u2"),  # A bit for each event that it is a sample of.
    ]
)
_USUAL_SAMPLES_OF_A_RECORD = 4


def with_spe_samples(profile: ResolvedProfile, trace: AuxTrace, itrace: Itrace) -> ResolvedProfile:
    decoder = _Decoder(profile, trace, itrace)
    findings.note_request(profile, itrace)
    findings.note_recording(profile, trace)
    recorded = profile.recording.events
    events = described(
        decoder.events, decoder.setup, len(recorded), timed=decoder.is_timed, with_branches=itrace.last_branches > 0
    )
    return profile.with_source(partial(_samples, decoder), [*recorded, *events])


def _samples(decoder: "_Decoder", profile: ResolvedProfile, stacks: bool) -> Iterator[SampleBatch]:
    return among_records(profile, decoder.batches(), stacks)


class _Decoder:
    def __init__(self, profile: ResolvedProfile, trace: AuxTrace, itrace: Itrace) -> None:
        self._profile, self._trace, self._skip = profile, trace, itrace.skip
        self._with_branches = itrace.last_branches > 0
        self.setup = read_setup(profile.recording, trace)
        self.events = chosen_events(itrace, self.setup)
        firsts = (next(records_in(buffer.pieces, Losses()), None) for buffer in trace.buffers)
        has_timestamps = any(block is not None and has_part(block, Part.TIMESTAMP).any() for block in firsts)
        self.is_timed = has_timestamps and has_clock(profile, trace) and not itrace.timeless
        self._processes = ProcessIds(profile, trace)

    def batches(self) -> Iterator[SampleBatch]:
        losses, to_skip = Losses(), self._skip
        step = max(batches.BATCH_SAMPLES // _USUAL_SAMPLES_OF_A_RECORD, 1)
        for operations in _in_time_order([self._operations(buffer, losses) for buffer in self._trace.buffers], step):
            for start in range(0, len(operations), step):
                batch = self._batch(operations[start : start + step])
                for first in range(to_skip, batch.size, batches.BATCH_SAMPLES):
                    yield batch.take(slice(first, first + batches.BATCH_SAMPLES))
                to_skip = max(to_skip - batch.size, 0)
        findings.note_losses(self._profile, losses)

    def _operations(self, buffer: TraceBuffer, losses: Losses) -> Iterator[Records]:
        """Of _OPERATION: the records that give any sample."""
        origins = BufferOrigins(self._profile, self._trace, buffer, timed=self.is_timed)
        model, seen = self.setup.model_of(buffer.cpu), 0
        for block in records_in(buffer.pieces, losses):
            events, seen = self._events_of(block, seen), seen + len(block)
            if not len(wanted := np.flatnonzero(events)):
                continue
            records, found = block if events.all() else block.take(wanted), np.empty(len(wanted), _OPERATION)
            found["events"] = events[wanted]
            found["time_ns"], found["tid"], found["epoch"] = origins.of(records)
            found["cpu"], found["pc"] = buffer.cpu, records["pc"]
            found["misc"] = np.where(records["exception_level"] == 0, CpuMode.USER, CpuMode.KERNEL)
            is_branch = records["operation_class"] == Operation.BRANCH
            found["addr"] = np.where(is_branch, records["target"], records["address"])
            found["phys_addr"], found["weight"] = records["physical"], records["latency"]
            found["data_src"] = data_sources(records, model)
            found["flags"], found["simd"] = branch_flags(records), vector_kinds(records)
            findings.note_records(self._profile, records, found["tid"], model, timed=self.is_timed)
            yield found

    def _events_of(self, records: Records, seen: int) -> U16:
        """`seen` records of the buffer came before these."""
        events = np.zeros(len(records), np.uint16)
        for bit, event in enumerate(self.events):
            is_due = np.arange(seen + 1, seen + 1 + len(records)) % event.period == 0 if event.period > 1 else True
            events |= (event.shown_by(records) & is_due).astype(np.uint16) << bit
        return events

    def _batch(self, operations: Records) -> SampleBatch:
        profile = self._profile
        tid, epoch, pc, misc = (operations[name].copy() for name in ("tid", "epoch", "pc", "misc"))
        pid = self._processes.of(tid, epoch)
        shows = np.unpackbits(operations["events"].astype("<u2").view(np.uint8), bitorder="little")
        row, event = np.divmod(np.flatnonzero(shows.view(bool)), 16)
        extra = {name: operations[name][row] for name in _FIELDS}
        if self._with_branches:
            facts = pc[row], extra["addr"], extra["flags"], extra["weight"]
            extra["last_branches"] = as_last_branches(*facts, big_endian=profile.recording.big_endian)
        return SampleBatch.of(
            len(row),
            0,
            **{name: operations[name][row] for name in ("time_ns", "cpu", "misc", "epoch")},
            period=np.array([own.period for own in self.events], np.uint64)[event],
            event=(event + len(profile.recording.events)).astype(np.uint16),
            thread=profile.timeline.names.threads_at(pid, tid, epoch)[row],
            location=profile.locate_at(epoch, pid, pc, misc)[row],
            extra=extra,
        )


def _in_time_order(buffers: list[Iterator[Records]], worth_sorting: int) -> Iterator[Records]:
    """Always reads on in the buffer that is furthest behind. What is no later than where that one stands is final."""
    behind = [(0, index) for index in range(len(buffers))]
    waiting, held, fresh = [np.empty(0, _OPERATION)], 0, 0
    while behind:
        index = behind[0][1]
        if (block := next(buffers[index], None)) is None:
            heapq.heappop(behind)
        else:
            heapq.heapreplace(behind, (block["time_ns"].item(-1), index))
            waiting.append(block)
            fresh += len(block)
        if fresh >= max(worth_sorting, held) or not behind:
            rows = np.concatenate([own.view(f"V{_OPERATION.itemsize}") for own in waiting]).view(_OPERATION)
            if len(buffers) > 1:
                rows = rows.take(np.argsort(rows["time_ns"], kind="stable"))
            is_final = not behind or len(buffers) == 1
            ready = len(rows) if is_final else int(np.searchsorted(rows["time_ns"], np.uint64(behind[0][0]), "right"))
            yield rows[:ready]
            waiting, held, fresh = [rows[ready:]], len(rows) - ready, 0
