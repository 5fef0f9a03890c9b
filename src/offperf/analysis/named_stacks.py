"""A query's weighted stacks with everything named: what exports, the page and data frames are made from."""

import copy
from collections.abc import Iterator
from enum import Enum

from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.query import samples
from offperf.query.frames import Detail
from offperf.query.names import by_name
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile


class Timing(Enum):
    """How much a view needs to know of when things happened."""

    SUMS = "sums"
    EACH_SAMPLE = "each sample"


def named_stacks(
    profile: ResolvedProfile, query: Query, timing: Timing = Timing.SUMS, *, detailed: bool = False
) -> Aggregate:
    """`detailed` keeps the lines and addresses of frames. No stack is empty."""
    shaper = StackShaper(profile, query, Detail.LINES if detailed else Detail.NAMES)
    if timing is Timing.EACH_SAMPLE:
        rows = samples.every_sample(profile, query, stacks=True)
    else:
        rows = samples.folded_with_ends(profile, query)
    return by_name(profile, samples.shaped(profile, query, shaper, rows), detailed=detailed)


def of_first_event(table: Aggregate) -> Aggregate:
    catalog = copy.copy(table.catalog)
    catalog.events = catalog.events[:1]
    return table.take(table.rows.event == 0)._replace(catalog=catalog)


def named_batches(
    profile: ResolvedProfile, query: Query, *, detailed: bool = False
) -> Iterator[tuple[Aggregate, SampleBatch]]:
    """A row for each sample, in one batch or more. Each comes with the same rows as the profile has them."""
    shaper = StackShaper(profile, query, Detail.LINES if detailed else Detail.NAMES)
    samples.of_wanted_events(profile, query, nothing := SampleBatch.joined([]))
    is_first = True
    for batch in samples.batches_in_scope(profile, query, stacks=True):
        if (found := samples.shaped(profile, query, shaper, batch)).rows.size:
            is_first = False
            yield by_name(profile, found, detailed=detailed, join_cores=False), found.rows
    if is_first:
        yield by_name(profile, shaper.shape(nothing)), nothing
