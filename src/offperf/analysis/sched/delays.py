"""How long threads that were ready to run had to wait for a CPU."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from offperf.model.errors import UsageError, unknown_name
from offperf.perfdata.attr import SampleField
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.evidence import RECORD_SCHEDULER_REMEDY, Role, evidence_of, lacking
from offperf.sources.scheduling.machine import Machine


class Delays(NamedTuple):
    """Those of one thread, or of all the threads of one name."""

    comm: str
    tid: int
    threads: int
    runtime_ns: int
    delays: int
    total_delay_ns: int
    max_delay_ns: int
    max_delay_end_ns: int

    @property
    def mean_delay_ns(self) -> int:
        return self.total_delay_ns // self.delays


SORT_KEYS: dict[str, Callable[[Delays], int]] = {
    "avg": lambda row: row.mean_delay_ns,
    "max": lambda row: row.max_delay_ns,
    "switch": lambda row: row.delays,
    "runtime": lambda row: row.runtime_ns,
    "pid": lambda row: row.tid,
}


def scheduling_delays(
    profile: ResolvedProfile, *, by_name: bool, sort: Sequence[str] = (), cpu: int | None = None
) -> list[Delays]:
    """The largest first, by `sort` and then by the other keys. Threads that were never seen delayed have no row."""
    if unknown := [name for name in sort if name not in SORT_KEYS]:
        raise unknown_name("sort key", unknown[0], SORT_KEYS)
    evidence, path = evidence_of(profile), profile.recording.path
    if not evidence.has_switches:
        raise lacking(profile, "delays come from context switches", RECORD_SCHEDULER_REMEDY)
    if cpu is not None and not all(event.attr.has(SampleField.CPU) for event in profile.recording.events):
        raise UsageError("not all records say which CPU they are from", path=path, remedy="Record with --sample-cpu.")
    if not evidence.events(Role.WAKE):
        message = "it holds no wake-ups, so only the delays of preempted threads are known"
        profile.diagnostics.add("wake-ups-missing", message, path=path, remedy=RECORD_SCHEDULER_REMEDY)
    totals = Machine(profile, evidence, only_cpu=-1 if cpu is None else cpu).totals()
    runtime = "accounted_ns" if evidence.events(Role.RUNTIME) else "running_ns"
    figures = totals[[runtime, "delays", "delay_ns", "longest_delay_ns", "longest_delay_end_ns"]].tolist()
    comms = profile.timeline.names.last_comms(totals["tid"]).tolist()
    groups: dict[int, list[Delays]] = {}
    for comm, tid, own in zip(comms, totals["tid"].tolist(), figures, strict=True):
        groups.setdefault(comm if by_name else tid, []).append(Delays(profile.comms[comm], tid, 1, *own))
    rows = [row for row in map(_summed, groups.values()) if row.delays]
    return sorted(rows, key=lambda row: [SORT_KEYS[name](row) for name in (*sort, *SORT_KEYS)], reverse=True)


def _summed(rows: list[Delays]) -> Delays:
    return max(rows, key=lambda row: row.max_delay_ns)._replace(
        threads=len(rows),
        runtime_ns=sum(row.runtime_ns for row in rows),
        delays=sum(row.delays for row in rows),
        total_delay_ns=sum(row.total_delay_ns for row in rows),
    )
