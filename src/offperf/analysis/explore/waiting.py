"""The derived events and the states of threads, in a bounded number of rows."""

from collections.abc import Iterable

import numpy as np

from offperf.analysis.thread_states import thread_states
from offperf.model.aggregate import Fold
from offperf.model.batch import SampleBatch
from offperf.query.filters import Filters
from offperf.query.query import Query
from offperf.query.samples import TIME_SLICES, batches_in_scope
from offperf.query.time_ranges import sampled_range
from offperf.resolve.profile import ResolvedProfile

MOST_STRETCHES = 200_000


def timed_stretches(profile: ResolvedProfile, query: Query) -> SampleBatch:
    """The samples of a derived event, with their `state`.

    When there are very many, those that are shorter than a slice of the recording are summed within their slice.
    """
    first_ns, last_ns = sampled_range(profile.recorded)
    slice_ns = np.uint64((last_ns - first_ns) // TIME_SLICES + 1)
    fold, held, count = Fold(), [], 0
    for batch in batches_in_scope(profile, query, stacks=True):
        held.append(batch._replace(extra={"state": batch.extra["state"].astype(np.uint8)}))
        if (count := count + batch.size) > MOST_STRETCHES:
            while held:
                rows = held.pop()
                is_short = rows.period < slice_ns
                times = np.where(is_short, rows.time_ns // slice_ns, rows.time_ns)
                fold.add(rows, [times, rows.extra["state"].astype(np.int32)])
    rows = fold.rows() if count > MOST_STRETCHES else SampleBatch.joined(held)
    return rows if rows.size else rows.with_extra(state=np.zeros(0, np.uint8))


def longest_states(profile: ResolvedProfile, filters: Filters) -> tuple[SampleBatch, bool]:
    """The longest stretches that threads spent in one state, and whether those are all.

    They have the columns `state`, `woken_by`, `waker`, `waker_location` and `waker_stack`.
    """
    kept, count = SampleBatch.joined([]), 0
    for found in thread_states(profile, filters):
        extra = {name: found.rows.extra[name].copy() for name in ("waker_location", "waker_stack")}
        extra |= {"state": found.state, "woken_by": found.woken_by, "waker": found.waker}
        kept, count = _longest([kept, found.rows._replace(extra=extra)]), count + found.size
    return kept, kept.size == count


def _longest(parts: Iterable[SampleBatch]) -> SampleBatch:
    rows = SampleBatch.joined(list(parts))
    if rows.size <= MOST_STRETCHES:
        return rows
    return rows.take(np.sort(np.argpartition(rows.period, -MOST_STRETCHES)[-MOST_STRETCHES:]))
