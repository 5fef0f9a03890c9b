"""Notices when the threads mostly waited, so that a profile of their running says little about why they were slow."""

from collections.abc import Iterator

import numpy as np

from offperf.analysis.doctor.commands import Commands
from offperf.analysis.doctor.result import Finding
from offperf.model.columns import I32, U64, U64_MASK, GrowingTable, RowGrouper
from offperf.model.scheduling import CRITICAL_PATH, OFF_CPU
from offperf.query.filters import Filters, threads_match
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.evidence import RECORD_WAITS, Evidence, Role, evidence_of, offered_events
from offperf.sources.scheduling.machine import Machine

_LEAST_SHARE_OF_RUNNING = 0.01
"""A thread that did less of the work is a spare in a pool, or a bystander, and its waiting holds nobody up."""
_LEAST_WAITING_NS = 50_000_000
_MOSTLY, _MOSTLY_BY_ESTIMATE = 0.5, 0.75


class _Lives(GrowingTable):
    tid: I32
    running_ns: U64
    first_ns: U64
    last_ns: U64


def mostly_waiting(profile: ResolvedProfile, filters: Filters, commands: Commands) -> Iterator[Finding]:
    """The note, if it applies. It judges threads' whole lives, so a filter on time or CPUs turns it off."""
    if profile is not profile.recorded:
        return
    evidence = evidence_of(profile)
    if filters.time or filters.cpus or not (evidence.has_switches or evidence.tick_ns):
        return
    if not profile.recording.stream.can_read_again():
        return
    if evidence.has_switches:
        totals = Machine(profile, evidence).totals()
        tids, running, waiting = totals["tid"], totals["running_ns"], totals["waiting_ns"]
    else:
        tids, running, waiting = _estimated_from_samples(profile, evidence)
    counts = np.isin(
        tids, profile.threads.tid[threads_match(profile, filters, np.arange(len(profile.threads), dtype=np.int32))]
    )
    counts &= (tids > 0) & (running >= _LEAST_SHARE_OF_RUNNING * running[counts].sum())
    running_ns, waiting_ns = int(running[counts].sum()), int(waiting[counts].sum())
    share = waiting_ns / max(running_ns + waiting_ns, 1)
    if waiting_ns < _LEAST_WAITING_NS or share <= (_MOSTLY if evidence.has_switches else _MOSTLY_BY_ESTIMATE):
        return
    if evidence.has_switches:
        message = f"The threads that did the work waited for {share:.0%} of their time"
    else:
        skips_kernel = profile.recording.events[evidence.events(Role.TICK)[0]].attr.flag("exclude_kernel")
        doing = "waited, or ran in the kernel," if skips_kernel else "waited"
        message = f"To judge by their samples, the threads {doing} for about {share:.0%} of their time"
    message += f" ({waiting_ns / 1e9:.2f} s against {running_ns / 1e9:.2f} s of running), which a CPU profile omits"
    remedy, steps = "", tuple[str, ...]()
    if evidence.has_waits:
        message += "; report --event wall shows where"
        views = [event for event in offered_events(profile) if event != OFF_CPU]
        remedy = "See where all their time went"
        remedy += ", and what the main thread was waiting for." if CRITICAL_PATH in views else "."
        steps = tuple(commands.offperf("report", "--event", event) for event in views)
    elif commands.recorded_by_perf:
        message += "; record with --switch-events for report --event wall"
        remedy, steps = "Record the context switches too.", (RECORD_WAITS,)
    # The harm puts it ahead of the other notes, of which only the first are shown unasked.
    yield Finding("mostly-waiting", "", f"{message}.", remedy, steps, is_problem=False, harm=100 * share)


def _estimated_from_samples(profile: ResolvedProfile, evidence: Evidence) -> tuple[I32, U64, U64]:
    """Each thread, its running time, and the rest of the time from its first sample to its last."""
    ticks, grouper = evidence.events(Role.TICK), RowGrouper()
    lives = _Lives(tid="i4", running_ns="u8", first_ns="u8", last_ns="u8")
    for batch in profile.batches():
        batch = batch.take(np.isin(batch.event, ticks))
        groups = grouper.add(tids := profile.threads.tid[batch.thread])
        lives.extend(groups.size, tid=tids[groups.first_row], first_ns=np.uint64(U64_MASK))
        is_clock = profile.recording.events[ticks[0]].attr.is_clock
        np.add.at(lives.running_ns, groups.of_row, batch.period if is_clock else np.uint64(evidence.tick_ns))
        np.minimum.at(lives.first_ns, groups.of_row, batch.time_ns)
        np.maximum.at(lives.last_ns, groups.of_row, batch.time_ns)
    elapsed = lives.last_ns - lives.first_ns
    return lives.tid, lives.running_ns, elapsed - np.minimum(lives.running_ns, elapsed)
