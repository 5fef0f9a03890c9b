"""The branches that samples recorded, as samples of their own."""

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import NO_ID
from offperf.perfdata.attr import BRANCH_ANY, BRANCH_CALL_STACK, SampleField
from offperf.perfdata.sample_fields import Branches
from offperf.resolve.profile import ResolvedProfile


def events_with_branches(profile: ResolvedProfile, *, unfiltered: bool = False) -> list[int]:
    """Only if they are `unfiltered` is the code between two branches a straight line. Decoded ones name no filter."""
    return [
        number
        for number, (_, attr, *_) in enumerate(profile.recording.events)
        if attr.has(SampleField.BRANCH_STACK) and not attr.branch_sample_type & BRANCH_CALL_STACK
        if not unfiltered or attr.branch_sample_type & BRANCH_ANY or not attr.branch_sample_type
    ]


def branches_of(profile: ResolvedProfile, batch: SampleBatch) -> SampleBatch:
    """Each counts once, at its target. The extra columns are those of `Branches` with `branch_` in front, and two
    locations: `source`, and `block_start`, where the code that ran up to the branch began (-1 if not known).
    """
    branches = profile.fields(batch).branches
    rows = batch.take(np.repeat(np.arange(batch.size), np.diff(branches.starts)))
    target = profile.locate(rows, branches.target)
    # Branches are newest first, so a block starts at the next one's target.
    block_start = np.append(target[1:], np.int32(NO_ID))[: rows.size]
    block_start[branches.starts[1:][np.diff(branches.starts) > 0] - 1] = NO_ID
    columns = {f"branch_{name}": getattr(branches, name) for name in Branches._fields[1:]}
    rows = rows.with_extra(source=profile.locate(rows, branches.source), block_start=block_start, **columns)
    return rows._replace(location=target, period=np.ones(rows.size, np.uint64))
