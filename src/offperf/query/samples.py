"""Reads the samples that a query is about: one batch after another, or folded into sums."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

import numpy as np

from offperf.model.aggregate import Aggregate, Fold
from offperf.model.batch import SampleBatch
from offperf.model.columns import U64
from offperf.model.parallel import meanwhile
from offperf.model.tables import CPU_MODE_MASK, CpuMode
from offperf.query.events import events_named
from offperf.query.filters import Filters, Scope, passing_rows
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile

MOST_TIMED_SAMPLES = 1_000_000
"""With more samples than this, those in one of at most TIME_SLICES slices of the recording share a time."""
TIME_SLICES = 2048
_MANY_SAMPLES = 1 << 15


def batches_in_scope(
    profile: ResolvedProfile, query: Query, *, stacks: bool, parallelism: bool = False, may_sum: bool = False
) -> Iterator[SampleBatch]:
    """The samples in the time ranges and on the CPUs asked for, with the periods asked for."""
    scope = Scope(profile, query.filters)
    stacks, may_sum = stacks or query.transforms.has_patterns, may_sum and not query.filters.time
    batches = profile.batches(stacks=stacks, may_sum=may_sum)
    if parallelism:
        from offperf.sources.scheduling.parallelism import with_parallelism

        batches = with_parallelism(profile, batches)
    batches = map(scope.narrowed, batches)
    if query.weight is None:
        return batches
    from offperf.query.weights import FieldWeights

    return map(FieldWeights(profile, query.weight).applied_to, batches)


def of_wanted_events(profile: ResolvedProfile, query: Query, rows: SampleBatch) -> SampleBatch:
    if query.event is None:
        return rows
    return rows.take(np.isin(rows.event, events_named(profile.recording.events, query.event)))


def folded(
    profile: ResolvedProfile,
    query: Query,
    *,
    stacks: bool,
    fold: Callable[[Iterable[SampleBatch]], SampleBatch] | None = None,
    fold_key: Hashable = None,
    parallelism: bool = False,
    may_sum: bool = False,
) -> SampleBatch:
    """The sums of the query's events. Their stacks are still the profile's, and only the scope has filtered them.

    What comes after this costs little, so the sums are kept for a next query that differs only in that. A view that
    tells more samples apart brings its own `fold`, and a `fold_key` that is equal whenever the sums would be.
    With `may_sum`, that fold minds neither the times nor the periods of single samples.
    """
    events_named(profile.recording.events, query.event)
    filters, stacks = query.filters, (stacks or query.transforms.has_patterns) and profile.has_stacks
    key = (filters.time, filters.time_is_relative, filters.cpus, query.weight, stacks, fold_key)
    if key not in profile.last_fold:
        profile.last_fold.clear()
        batches = batches_in_scope(
            profile, query, stacks=stacks, parallelism=parallelism, may_sum=may_sum or fold is None
        )
        if filters == Filters():  # Others may hide the kernel, whose symbols must then not be asked for.
            batches = _with_kernel_read_meanwhile(profile, batches)
        profile.last_fold[key] = (fold or _plain_fold)(batches)
    return of_wanted_events(profile, query, profile.last_fold[key])


def _with_kernel_read_meanwhile(profile: ResolvedProfile, batches: Iterator[SampleBatch]) -> Iterator[SampleBatch]:
    """Its symbols will be needed afterwards, and take longer to read than a million samples."""
    for batch in batches:
        kernel = profile.symbols.kernel if batch.size >= _MANY_SAMPLES else None
        is_hit = kernel and (batch.misc & CPU_MODE_MASK == CpuMode.KERNEL).any()
        if kernel and is_hit and not profile.symbols.locator.may_download:
            with profile.diagnostics.sorting_new_ones(), meanwhile(partial(getattr, kernel, "symbols")):
                yield batch
                yield from batches
            return
        yield batch


def shaped(profile: ResolvedProfile, query: Query, shaper: StackShaper, rows: SampleBatch) -> Aggregate:
    """Rows of the scope, with their stacks, less those that any other part of the query leaves out."""
    filters = query.filters
    rows = of_wanted_events(profile, query, rows)
    if query.transforms.has_patterns:
        found = shaper.shape(rows)
        return found.take(passing_rows(profile, filters, found.rows))
    return shaper.shape(rows.take(passing_rows(profile, filters, rows)))


def folded_with_ends(profile: ResolvedProfile, query: Query) -> SampleBatch:
    """With the extra column `last_time_ns`."""
    return folded(profile, query, stacks=True, fold=partial(_plain_fold, with_ends=True), fold_key="with ends")


def folded_by_time(profile: ResolvedProfile, query: Query) -> SampleBatch:
    """Samples of different times stay apart, unless there are very many."""
    return folded(profile, query, stacks=True, fold=_fold_by_time, fold_key="by time")


def every_sample(profile: ResolvedProfile, query: Query, *, stacks: bool) -> SampleBatch:
    """For the few views whose answer is all the samples."""
    batches = (of_wanted_events(profile, query, batch) for batch in batches_in_scope(profile, query, stacks=stacks))
    return SampleBatch.joined([batch._replace(extra={}, records=None, side=None) for batch in batches])


def _plain_fold(batches: Iterable[SampleBatch], *, with_ends: bool = False) -> SampleBatch:
    fold = Fold()
    for batch in batches:
        fold.add(batch, latest={"last_time_ns": batch.time_ns} if with_ends else {})
    return fold.rows()


def _fold_by_time(batches: Iterable[SampleBatch]) -> SampleBatch:
    """A slice's length is a power of two, so slices made early on merge exactly into the longer ones made later."""
    fold, count, first_ns, last_ns, shift = Fold(), 0, 0, 0, 0

    def sliced(rows: SampleBatch) -> tuple[SampleBatch, list[U64]]:
        times = rows.time_ns >> np.uint64(shift) << np.uint64(shift)
        return rows._replace(time_ns=times), [times]

    for batch in batches:
        count += batch.size
        if len(timed := batch.time_ns[batch.time_ns > 0]):
            first_ns, last_ns = min(first_ns or int(timed[0]), int(timed.min())), max(last_ns, int(timed.max()))
        if count > MOST_TIMED_SAMPLES and shift < (wanted := ((last_ns - first_ns) // TIME_SLICES).bit_length()):
            shift, earlier, fold = wanted, fold.rows(), Fold()
            fold.add(*sliced(earlier))
        fold.add(*sliced(batch))
    return fold.rows()
