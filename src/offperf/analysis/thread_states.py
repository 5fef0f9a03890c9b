"""What each thread was doing at each moment, for timelines and tables of waits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, U8, U64
from offperf.model.scheduling import WAITING_STATES, ThreadState
from offperf.query.filters import Filters, Scope, threads_match
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.evidence import evidence_of, lacking
from offperf.sources.scheduling.machine import Machine
from offperf.sources.scheduling.time_events import as_samples, bpf_stretches, waker_threads


class Stretches(NamedTuple):
    """Stretches of time in each of which one thread was in one state. Those of a thread come in order.

    A wait that a wake-up ended is two of them: asleep until the wake-up, then runnable. Both name the waker.
    """

    rows: SampleBatch
    """With `thread`, `cpu`, and the `location` and `stack` at which a waiting thread left its CPU. `StackShaper.shape`
    gives those frames. A running stretch, and a wait at an unknown place, have one frame: `[not sampled]`."""
    tid: I32
    start_ns: U64
    end_ns: U64
    state: U8
    """A ThreadState."""
    woken_by: U8
    """A WokenBy."""
    waker: I32
    """A row of `profile.threads`; -1 if no thread is known to have ended the wait."""

    @property
    def size(self) -> int:
        return self.rows.size

    def wake_ups(self) -> tuple[I64, SampleBatch]:
        """Which stretches have a recorded wake-up, and for each the waker's `location` and `stack`, to be shaped."""
        known = np.flatnonzero(self.rows.extra["waker_location"] >= 0)
        rows = self.rows.take(known)
        return known, rows._replace(location=rows.extra["waker_location"], stack=rows.extra["waker_stack"])


def has_thread_states(profile: ResolvedProfile) -> bool:
    """Whether the recording holds context switches. It reads only the header."""
    return evidence_of(profile.recorded).has_switches


def thread_states(
    profile: ResolvedProfile, filters: Filters | None = None, *, stacks: bool = True, only_waits: bool = False
) -> Iterator[Stretches]:
    """Makes one pass. Of the filters, those on threads and CPUs choose stretches, and time ranges cut them.

    The waits of `perf record --off-cpu` come without running stretches, and the short ones as sums at the very end.
    """
    profile, filters = profile.recorded, filters or Filters()
    evidence, stacks = evidence_of(profile), stacks and profile.has_stacks
    if not evidence.has_waits:
        raise lacking(profile, "thread states come from context switches")
    scope = Scope(profile, filters)
    if evidence.has_switches:
        found = Machine(profile, evidence, WAITING_STATES if only_waits else ThreadState).stretches(stacks=stacks)
    else:
        found = bpf_stretches(profile, evidence, running=False, stacks=stacks)
    for rows in map(scope.narrowed, as_samples(profile, found, stacks=stacks)):
        rows = rows.take(threads_match(profile, filters, rows.thread))
        start_ns = rows.time_ns - np.minimum(rows.period, rows.time_ns)
        state, woken_by = rows.extra["state"].copy(), rows.extra["woken_by"].copy()
        waker = waker_threads(profile, rows)
        yield Stretches(rows, profile.threads.tid[rows.thread], start_ns, rows.time_ns, state, woken_by, waker)
