"""When each SPE record was made, by which thread, and which mappings that saw."""

from contextlib import suppress

import numpy as np

from offperf.model.columns import I32, U64, Integers
from offperf.perfdata.attr import SampleField
from offperf.perfdata.aux_trace import AuxTrace, TraceBuffer
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import MISC_SWITCH_OUT, RecordType, parse_comm, parse_task
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.spe.records import Part, Records, has_part

_NO_THREAD = -1


class BufferOrigins:
    """For the records of one buffer.

    A record without a timestamp is placed by the AUX record in which the kernel announced its bytes. The kernel sends
    one whenever a traced thread leaves the CPU, so that names the thread, and comes soon after.
    """

    def __init__(self, profile: ResolvedProfile, trace: AuxTrace, buffer: TraceBuffer, *, timed: bool) -> None:
        self._timeline, self._buffer = profile.timeline, buffer
        self._clock = trace.time if timed else None
        announced = trace.aux_records
        if len(trace.buffers) > 1:
            own = announced["cpu"] == buffer.cpu if buffer.cpu >= 0 else announced["tid"] == buffer.tid
            announced = announced[own]
        self._announced = announced[np.argsort(announced["offset"] + announced["size"], kind="stable")]
        self._ends = self._announced["offset"] + self._announced["size"]
        self._switch_times, self._running = _running_threads(trace, buffer.cpu)
        self._latest_ns = np.uint64(0)

    def of(self, records: Records) -> tuple[U64, I32, I32]:
        """The time, thread id and epoch of each. Blocks must come in order."""
        times, tids = np.zeros(len(records), np.uint64), np.full(len(records), self._buffer.tid, np.int32)
        epochs = np.full(len(records), self._timeline.last_epoch, np.int32)
        is_timed = has_part(records, Part.TIMESTAMP) & (self._clock is not None)
        if len(self._ends) and not (is_timed.all() and len(self._switch_times)):
            at = np.searchsorted(self._ends, records["offset"], "right")
            known = np.flatnonzero(at < len(self._ends))
            announced = self._announced[at[known]]
            epochs[known] = self._timeline.epochs_after_numbers(announced["number"])
            if self._buffer.cpu >= 0:
                tids[known] = np.where(announced["tid"] >= 0, announced["tid"], tids[known])
        if self._clock:
            times[is_timed] = self._clock.to_ns(records["timestamp"][is_timed])
            epochs[is_timed] = self._timeline.epochs_at(times[is_timed])
            if len(self._switch_times):
                tids[is_timed] = self._running[np.searchsorted(self._switch_times, times[is_timed], "right")]
            times = np.where(is_timed, times, np.maximum.accumulate(np.maximum(times, self._latest_ns)))
            self._latest_ns = times[-1]
        return times, np.where(has_part(records, Part.CONTEXT), records["context"], tids), epochs


def _running_threads(trace: AuxTrace, cpu: int) -> tuple[U64, I32]:
    """The times of a CPU's switches, and the thread that ran before the first and after each."""
    own = trace.switches[(trace.switches["cpu"] == cpu) & (cpu >= 0)]
    is_start = own["type"] == RecordType.ITRACE_START
    is_out = (own["misc"] & MISC_SWITCH_OUT != 0) & ~is_start
    names_other = own["type"] == RecordType.SWITCH_CPU_WIDE
    after = np.where(is_start | (is_out & names_other), own["other_tid"], own["tid"])
    before = np.where(is_start | (~is_out & names_other), own["other_tid"], own["tid"])
    return own["time_ns"].copy(), np.append(before[:1], after)


def has_clock(profile: ResolvedProfile, trace: AuxTrace) -> bool:
    """Whether timestamps can be set beside the times of the recording's other records."""
    return trace.time is not None and trace.time.has_zero and profile.recording.has(SampleField.TIME)


class ProcessIds:
    """A record names only its thread. Ids are used again, so the process is looked up as of an epoch."""

    def __init__(self, profile: ResolvedProfile, trace: AuxTrace) -> None:
        side, switches = profile.recording.side, trace.switches
        seen = [(rows["pid"], rows["tid"]) for rows in (switches, trace.aux_records)]
        seen += [(side.pid, side.tid), (switches["other_pid"], switches["other_tid"])]
        pids, tids = (np.concatenate(column) for column in zip(*seen, strict=True))
        is_real = (pids >= 0) & (tids >= 0)
        keys, first = np.unique(_key(tids[is_real], np.int32(0)), return_index=True)
        pid_of = {_key(np.int32(_NO_THREAD), np.int32(0)).item(): _NO_THREAD}
        pid_of |= zip(keys.tolist(), pids[is_real][first].tolist(), strict=True)
        epochs = profile.timeline.epochs_after(side)
        for row, record in side.records(RecordType.COMM, RecordType.FORK):
            with suppress(ShortData):
                task = parse_comm(record) if record.type == RecordType.COMM else parse_task(record)
                pid_of[task.tid << 32 | epochs.item(row)] = task.pid
                pid_of.setdefault(task.tid << 32, task.pid)
        self._keys, self._pids = np.array(sorted(pid_of.items()), np.int64).T.copy()

    def of(self, tids: I32, epochs: I32) -> I32:
        """A thread that no record mentions is taken for a process of its own."""
        at = np.searchsorted(self._keys, _key(tids, epochs), "right") - 1
        return np.where(self._keys[at] >> 32 == tids, self._pids[at], tids).astype(np.int32)


def _key(tids: Integers | np.int32, epochs: Integers | np.int32) -> Integers:
    return np.asarray(tids, np.int64) << 32 | epochs
