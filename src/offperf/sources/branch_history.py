"""Samples whose stacks are the branches that led to them: each branch's target, then its source, the newest first.

Any recorded callers follow. A sample has the extra column `history`, under which `Histories` has its branches' figures.
"""

from collections.abc import Callable, Iterator

import numpy as np

from offperf import _native
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, NO_ID, U64, GrowingTable, RowGrouper, group_rows, look_up, starts_of
from offperf.model.errors import UsageError
from offperf.perfdata.attr import SampleField
from offperf.perfdata.branch_types import EXTENDED_TYPE
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.branches import branches_of, events_with_branches

SUMS = ("predicted", "mispredicted", "aborted", "cycles", "rounds", "round_cycles")
_SAMPLES_AT_ONCE = 1024
_LONGEST_CALL = 8


class _Distinct(GrowingTable):
    first: I64
    """Its first row of `branches`."""
    length: I64
    samples: U64


class Histories:
    """The sums for each distinct history, from the latest pass."""

    def __init__(self, samples: ResolvedProfile, narrowed: Callable[[SampleBatch], SampleBatch]) -> None:
        """`narrowed` leaves out the samples that are not to be counted."""
        if not (events := events_with_branches(samples)):
            raise UsageError("the samples hold no branches", path=samples.recording.path, remedy="Record with -b.")
        self._samples, self._narrowed, self._events = samples, narrowed, events
        self._start_over()

    def as_profile(self) -> ResolvedProfile:
        events = [
            event._replace(attr=event.attr._replace(sample_type=event.attr.sample_type | SampleField.CALLCHAIN))
            for event in self._samples.recording.events
        ]
        return self._samples.with_source(self._batches, events)

    def _start_over(self) -> None:
        self._grouper = RowGrouper()
        self.distinct = _Distinct(first="i8", length="i8", samples="u8")
        self.branches = GrowingTable(source="u8", target="u8", type="u1", **dict.fromkeys(SUMS, "u8"))
        """`type` counts on from the plain types to the extended ones."""

    def _batches(self, profile: ResolvedProfile, stacks: bool) -> Iterator[SampleBatch]:
        if not stacks:
            yield from self._samples.batches()
            return
        self._start_over()
        for batch in map(self._narrowed, self._samples.batches(stacks=True)):
            for first in range(0, batch.size, _SAMPLES_AT_ONCE):
                yield self._with_histories(batch.take(slice(first, first + _SAMPLES_AT_ONCE)))

    def _with_histories(self, batch: SampleBatch) -> SampleBatch:
        profile, every = self._samples, np.arange(batch.size + 1)
        rows = branches_of(profile, batch.with_extra(sample=every[:-1]).take(np.isin(batch.event, self._events)))
        rows = rows.take((rows.extra["branch_source"] != 0) | (rows.extra["branch_target"] != 0))
        callers = self._callers(batch, rows)
        is_kept, rounds, round_cycles = _native.fold_loops(
            np.searchsorted(rows.extra["sample"], every),
            group_rows(rows.extra["source"], rows.location).of_row,
            rows.extra["branch_cycles"].astype(np.uint64),
        )
        rows = rows.with_extra(branch_rounds=rounds, branch_round_cycles=round_cycles).take(is_kept.view(bool))
        starts = np.searchsorted(rows.extra["sample"], every)
        lengths = np.diff(starts)
        ends = np.column_stack([rows.location, rows.extra["source"]]).ravel()
        stack = profile.add_stacks(np.where(lengths > 0, callers, batch.stack), 2 * starts, ends)
        history, new = self._grouper.add(batch.thread, batch.event.astype(np.int32), batch.location, stack, lengths)
        self._add_sums(rows, history, new, starts)
        return batch._replace(stack=stack).with_extra(history=history)

    def _callers(self, batch: SampleBatch, rows: SampleBatch) -> I32:
        """The recorded stack without the sample's own frame, and without the calls that are among the branches."""
        tree, addresses = self._samples.stacks, self._samples.locations.runtime_addr
        callers, sample = look_up(tree.parent, batch.stack), rows.extra["sample"]
        if callers.max(initial=NO_ID) < 0:
            return callers
        position = np.arange(rows.size) - np.searchsorted(sample, np.arange(batch.size))[sample]
        for at in range(position.max(initial=-1) + 1):
            own = np.flatnonzero((position == at) & (callers[sample] >= 0))
            node = callers[sample[own]]
            is_that_call = addresses[tree.frame[node]] - rows.extra["branch_source"][own] - np.uint64(1) < _LONGEST_CALL
            callers[sample[own[is_that_call]]] = tree.parent[node[is_that_call]]
        return callers

    def _add_sums(self, rows: SampleBatch, history: I32, new: I64, starts: I64) -> None:
        lengths, extra, sample = np.diff(starts)[new], rows.extra, rows.extra["sample"]
        self.distinct.extend(len(new), first=len(self.branches) + starts_of(lengths)[:-1], length=lengths)
        _native.count_by_group(self.distinct.samples, history)
        kind = extra["branch_type"] + np.where(extra["branch_type"] == EXTENDED_TYPE, extra["branch_new_type"], 0)
        is_new = np.isin(np.arange(len(history)), new)[sample]
        facts = {name: extra[f"branch_{name}"][is_new] for name in ("source", "target")}
        self.branches.extend(int(lengths.sum()), type=kind[is_new], **facts)
        slots = group_rows(slot := self.distinct.first[history[sample]] + np.arange(rows.size) - starts[sample])
        for name in SUMS:
            getattr(self.branches, name)[slot[slots.first_row]] += slots.sum(extra[f"branch_{name}"].astype(np.uint64))
