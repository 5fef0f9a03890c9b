"""Sums a history's turns, for each thread and for each CPU's idle time."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from offperf.analysis.sched.history import History, Turns
from offperf.model.columns import I32, NO_ID, U64, U64_MASK, GrowingTable, Mask, RowGrouper, group_rows, rows_by_id
from offperf.model.scheduling import ThreadState
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import RecordType, parse_task
from offperf.sources.scheduling.evidence import Role
from offperf.sources.scheduling.machine import Rows

_WAITS = {
    "sleep_ns": ThreadState.SLEEPING,
    "disk_wait_ns": ThreadState.DISK_WAIT,
    "preempted_ns": ThreadState.PREEMPTED,
}
_SUMS = ("turns", "timed_turns", "total_ns", "delay_ns", "migrations", *_WAITS)


class ThreadSummary(NamedTuple):
    comm: str
    pid: int
    tid: int
    parent_tid: int
    turns: int
    total_ns: int
    min_ns: int
    mean_ns: int
    max_ns: int
    error_percent: float
    """The standard error of the mean, as a share of it."""
    migrations: int
    sleep_ns: int
    disk_wait_ns: int
    preempted_ns: int
    delay_ns: int


class CpuSummary:
    def __init__(self) -> None:
        self.idle_turns = self.idle_ns = 0
        self.idle_ns_after: Counter[int] = Counter()
        """By the stack of the thread that left the CPU idle."""
        self.idle_turns_after: Counter[int] = Counter()
        self.last_to_leave = (0, 0, NO_ID)
        """Its pid, tid and stack."""


class Summary:
    """With `of_idle_time`, a thread is credited with the idle time that followed its turns, in place of the turns."""

    def __init__(self, history: History, *, of_idle_time: bool) -> None:
        self._history, self.of_idle_time = history, of_idle_time
        self._tids = RowGrouper()
        self._table = GrowingTable(
            pid="i4", tid="i4", min_ns="u8", max_ns="u8", squares="f8", **dict.fromkeys(_SUMS, "u8")
        )
        self.cpus: dict[int, CpuSummary] = defaultdict(CpuSummary)
        self.first_ns, self.last_ns = U64_MASK, 0

    def add(self, found: Turns) -> None:
        switches = found.take(found.are(Role.SWITCH))
        if not self.of_idle_time:
            self._add_migrations(found, switches)
        if not switches.rows.size:
            return
        ends, turns = switches.rows.time_ns, switches.turns
        self.first_ns = min(self.first_ns, int((ends - turns["ran_ns"]).min()))
        self.last_ns = max(self.last_ns, int(ends.max()))
        for cpu, own in rows_by_id(switches.rows.cpu):
            self._add_idle_time(self.cpus[cpu], turns[own], switches.rows.stack[own], switches.is_wanted[own])
        if not self.of_idle_time:
            turns = turns[switches.is_wanted & ~switches.of_idle_cpus]
            ids = self._add_lengths(turns["pid"], turns["tid"], turns["ran_ns"])
            self._sum("delay_ns", ids, turns["delay_ns"])
            for name, state in _WAITS.items():
                self._sum(name, ids, turns["waited_ns"] * (turns["state_before"] == state))

    def threads(self) -> list[ThreadSummary]:
        """By process, and then by thread."""
        profile, table = self._history.profile, vars(self._table)
        parents = {}
        for _, record in profile.recording.side_records(RecordType.FORK):
            with suppress(ShortData):
                task = parse_task(record)
                parents[task.tid] = task.parent_tid
        timed = np.maximum(table["timed_turns"], 1)
        mean = table["total_ns"] / timed
        variance = np.maximum(table["squares"] / timed - mean**2, 0) / np.maximum(timed - 1, 1)
        columns = table | {
            "comm": np.array(profile.comms, object)[profile.timeline.names.last_comms(table["tid"])],
            "parent_tid": np.array([parents.get(tid, NO_ID) for tid in table["tid"].tolist()]),
            "min_ns": np.minimum(table["min_ns"], table["max_ns"]),
            "mean_ns": table["total_ns"] // timed,
            "error_percent": 100 * np.sqrt(variance) / np.maximum(mean, 1),
        }
        rows = map(ThreadSummary, *(columns[name].tolist() for name in ThreadSummary._fields))
        return sorted((row for row in rows if row.turns), key=lambda row: (row.pid, row.tid))

    def _add_migrations(self, found: Turns, switches: Turns) -> None:
        """Without the tracepoint, only the moves show after which a thread ran."""
        if self._history.evidence.events(Role.MIGRATE):
            moved = found.turns[found.are(Role.MIGRATE)][["other_pid", "other_tid"]]
        else:
            moved = switches.turns[switches.turns["has_moved"] != 0][["pid", "tid"]]
        ids = self._ids(*(moved[name] for name in moved.dtype.names or ()))
        self._sum("migrations", ids, np.ones(len(ids), np.uint64))

    def _add_idle_time(self, cpu: CpuSummary, turns: Rows, stacks: I32, is_wanted: Mask) -> None:
        is_idle = turns["tid"] == 0
        lengths = turns["ran_ns"][is_idle]
        cpu.idle_turns += len(lengths)
        cpu.idle_ns += int(lengths.sum())
        if not self.of_idle_time:
            return
        leavers = np.array([turns["pid"], np.where(is_wanted, turns["tid"], 0), stacks])
        pid, tid, stack = np.column_stack([cpu.last_to_leave, leavers[:, :-1]])[:, is_idle].astype(np.int32)
        cpu.last_to_leave = tuple(leavers[:, -1].tolist())
        known = (tid > 0) & (lengths > 0)
        self._add_lengths(pid[known], tid[known], lengths[known])
        groups = group_rows(stack[known])
        distinct = stack[known][groups.first_row].tolist()
        cpu.idle_ns_after.update(dict(zip(distinct, groups.sum(lengths[known]).tolist(), strict=True)))
        cpu.idle_turns_after.update(dict(zip(distinct, groups.row_counts().tolist(), strict=True)))

    def _add_lengths(self, pids: I32, tids: I32, lengths: U64) -> I32:
        ids, is_timed = self._ids(pids, tids), lengths > 0
        table = vars(self._table)
        table["pid"][ids] = pids
        self._sum("turns", ids, np.ones(len(ids), np.uint64))
        self._sum("timed_turns", ids, is_timed.astype(np.uint64))
        self._sum("total_ns", ids, lengths)
        np.add.at(table["squares"], ids, np.square(lengths, dtype=float))
        np.minimum.at(table["min_ns"], ids[is_timed], lengths[is_timed])
        np.maximum.at(table["max_ns"], ids, np.ascontiguousarray(lengths))
        return ids

    def _ids(self, pids: I32, tids: I32) -> I32:
        groups = self._tids.add(tids)
        self._table.extend(
            groups.size, pid=pids[groups.first_row], tid=tids[groups.first_row], min_ns=np.uint64(U64_MASK)
        )
        return groups.of_row

    def _sum(self, name: str, ids: I32, amounts: U64) -> None:
        np.add.at(getattr(self._table, name), ids, np.ascontiguousarray(amounts))
