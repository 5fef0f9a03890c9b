"""What the side records say about each buffer: which thread it holds when, and in which epoch."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offperf.model.columns import U64, U64_MASK, rows_by_id
from offperf.perfdata.attr import SampleField
from offperf.perfdata.aux_trace import AuxFlag, AuxTrace, TraceBuffer
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import MISC_COMM_EXEC, MISC_SWITCH_OUT, RecordType, parse_comm, parse_task
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.intel_pt.segments import Part, Stretch, stretches_of
from offperf.sources.traces.intel_pt.setup import Setup

Rows: TypeAlias = NDArray[np.void]

# The structs of these names in native/intel_pt.
SWITCH = np.dtype([("out_ns", "u8"), ("in_ns", "u8"), ("pid", "i4"), ("tid", "i4")])
BIRTH = np.dtype([("tid", "i4"), ("epoch", "i4")])
PROBE = np.dtype([("time_ns", "u8"), ("pid", "i4"), ("tid", "i4"), ("cpu", "i4"), ("epoch", "i4")])


class Lane(NamedTuple):
    """The trace of one CPU or thread. See Schedule in native/intel_pt/context.hpp."""

    cpu: int
    stretches: list[Stretch]
    switches: Rows
    epoch_ends: U64

    @property
    def size(self) -> int:
        return sum(len(part.data) for stretch in self.stretches for part in stretch.parts)


def lanes_of(profile: ResolvedProfile, trace: AuxTrace, setup: Setup) -> list[Lane]:
    pid_of = _processes(profile, trace)
    marks = None if setup.has_times else _Marks(profile)
    truncated = trace.aux_records[trace.aux_records["flags"] & np.uint64(AuxFlag.TRUNCATED) != 0]
    rows_of_cpu, lanes = dict(rows_by_id(trace.switches["cpu"])), []
    for buffer in trace.buffers:
        full = truncated[truncated["cpu"] == buffer.cpu if buffer.cpu >= 0 else truncated["tid"] == buffer.tid]
        losses = [] if setup.is_snapshot else np.unique(full["offset"] + full["size"]).tolist()
        switches = _switches_of(trace.switches[rows_of_cpu.get(buffer.cpu, [])]) if buffer.cpu >= 0 else None
        if switches is None or not len(switches):
            switches = np.array([(0, 0, pid_of.get(buffer.tid, buffer.tid), buffer.tid)], SWITCH)
        elif marks:
            switches = _timeless(profile, switches)
        ends = marks.epoch_ends(buffer, setup) if marks else profile.timeline.epoch_ends_ns
        stretches = stretches_of(buffer.pieces, losses, is_snapshot=setup.is_snapshot)
        lanes.append(Lane(buffer.cpu, stretches, switches, ends))
    return lanes + list(_lanes_of_samples(profile, setup))


def births(profile: ResolvedProfile) -> Rows:
    """The epochs from which a tid is a new thread, or runs a new program."""
    side, found = profile.recording.side, []
    epochs = profile.timeline.epochs_after(side)
    for row, record in side.records(RecordType.FORK, RecordType.COMM):
        with suppress(ShortData):
            if record.type == RecordType.FORK:
                found.append((parse_task(record).tid, epochs[row]))
            elif record.misc & MISC_COMM_EXEC:
                found.append((parse_comm(record).tid, epochs[row]))
    return np.array(found, BIRTH)


def probes(profile: ResolvedProfile) -> Rows:
    """One for each recorded sample, in their order."""
    parts = [np.empty(0, PROBE)]
    for chunk in profile.chunks():
        parts.append(rows := np.empty(chunk.size, PROBE))
        for name in ("time_ns", "pid", "tid", "cpu"):
            rows[name] = chunk.samples[name]
        rows["epoch"] = profile.timeline.epochs_of_samples(chunk.first_sample, chunk.size)
    rows = np.concatenate(parts)
    rows["time_ns"] = np.maximum.accumulate(rows["time_ns"])
    return rows


def _processes(profile: ResolvedProfile, trace: AuxTrace) -> dict[int, int]:
    """By thread."""
    side = profile.recording.side
    starts = trace.switches[trace.switches["type"] == RecordType.ITRACE_START]
    pid_of = {}
    for _, record in side.records(RecordType.COMM):
        with suppress(ShortData):
            comm = parse_comm(record)
            pid_of[comm.tid] = comm.pid
    return pid_of | dict(zip(starts["other_tid"].tolist(), starts["other_pid"].tolist(), strict=True))


def _switches_of(records: Rows) -> Rows:
    """The record of a thread going out names the next one only if all of the CPU's switches are recorded."""
    goes_out = (records["misc"] & MISC_SWITCH_OUT != 0) & (records["type"] != RecordType.ITRACE_START)
    names_next = goes_out | (records["type"] == RecordType.ITRACE_START)
    rows = np.empty(len(records), SWITCH)
    rows["out_ns"] = rows["in_ns"] = records["time_ns"]
    for name in ("pid", "tid"):
        rows[name] = np.where(names_next, records[f"other_{name}"], records[name])
    is_known = ~goes_out | (records["type"] == RecordType.SWITCH_CPU_WIDE)
    rows, goes_out = rows[is_known], goes_out[is_known]
    is_repeat = np.append(False, rows["tid"][1:] == rows["tid"][:-1])[: len(rows)]
    comes_in = np.flatnonzero(is_repeat & np.roll(goes_out, 1) & ~goes_out)
    rows["in_ns"][comes_in - 1] = rows["in_ns"][comes_in]
    rows = rows[~is_repeat]
    if len(rows):
        # The first record also says who ran before it, if only that the same thread may have.
        first = records[0]
        is_wide_in = first["type"] == RecordType.SWITCH_CPU_WIDE and not first["misc"] & MISC_SWITCH_OUT
        before = (first["other_pid"], first["other_tid"]) if is_wide_in else (first["pid"], first["tid"])
        rows = np.append(np.array([(0, 0, *before)], SWITCH), rows)
    return rows


def _timeless(profile: ResolvedProfile, switches: Rows) -> Rows:
    """Without times, switches cannot be placed in the trace. The mappings are still known if one process ran."""
    ran = switches[switches["tid"] > 0]
    pid, tid = (ids.item() if len(ids := np.unique(ran[name])) == 1 else -1 for name in ("pid", "tid"))
    if tid < 0:
        message = "its trace has no usable timestamps, so the threads that shared a CPU cannot be told apart"
        remedy = "Record with tsc=1 and without -k, or with --per-thread."
        profile.diagnostics.add("trace-threads-unknown", message, path=profile.recording.path, remedy=remedy)
    return np.array([(0, 0, pid, tid)], SWITCH)


class _Marks:
    """For a trace without times: the epoch at each AUX record, which comes after the bytes that it covers."""

    def __init__(self, profile: ResolvedProfile) -> None:
        self._last_epoch = profile.timeline.last_epoch
        parts = []
        for chunk in profile.chunks():
            side = chunk.side.take(chunk.side.rows_of(RecordType.AUX))
            side = side.take(side.buffer.sizes_at(side.record_offset) >= 24)
            offset, size = (side.buffer.integers_at(side.record_offset + np.uint64(at)) for at in (8, 16))
            parts.append((side.cpu, side.tid, offset + size, profile.timeline.epochs_after(side)))
        self._cpu, self._tid, self._end, self._epoch = map(np.concatenate, zip(*parts, strict=True))

    def epoch_ends(self, buffer: TraceBuffer, setup: Setup) -> U64:
        """As positions in the buffer. Each stretch gets the latest epoch that it can have seen."""
        is_own = (self._cpu == buffer.cpu if buffer.cpu >= 0 else self._tid == buffer.tid) & (not setup.is_snapshot)
        ends = np.maximum.accumulate(np.append(np.uint64(0), self._end[is_own]))
        return ends[np.searchsorted(self._epoch[is_own], np.arange(self._last_epoch), "right")]


def _lanes_of_samples(profile: ResolvedProfile, setup: Setup) -> Iterator[Lane]:
    """With `perf record --aux-sample`, each sample brings the trace that led up to it."""
    if not profile.recording.has(SampleField.AUX):
        return
    found: dict[tuple[int, int], tuple[list[Stretch], list[tuple[int, int, int, int]]]] = {}
    for chunk in profile.chunks():
        columns = [chunk.samples[name].tolist() for name in ("time_ns", "pid", "tid", "cpu")]
        extents = chunk.buffer.parser.sample_fields(chunk.samples["record_offset"], ["aux_at", "aux_size"])
        for time_ns, pid, tid, cpu, at, size in zip(*columns, *(part.tolist() for part in extents), strict=True):
            if size:
                tsc = setup.ticks_of_ns((time_ns - setup.zero_ns) & U64_MASK) & U64_MASK
                part = Part(chunk.buffer.data[at : at + size], 0, 0, tsc)
                stretches, switches = found.setdefault((cpu, tid if cpu < 0 else 0), ([], []))
                stretches.append(Stretch([part], fixed_time=time_ns or len(stretches) + 1))
                switches.append((stretches[-1].fixed_time, stretches[-1].fixed_time, pid, tid))
    for (cpu, _), (stretches, switches) in found.items():
        yield Lane(cpu, stretches, np.array(switches, SWITCH), profile.timeline.epoch_ends_ns)
