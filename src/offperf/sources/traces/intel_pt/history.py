"""Gives samples the stacks and last branches that the trace shows for them."""

from collections.abc import Callable

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID, U16, U64, starts_of
from offperf.model.tables import AddressKind
from offperf.model.traces import TraceEvent
from offperf.perfdata.attr import SampleField
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.intel_pt.decoding import SampleColumns
from offperf.sources.traces.itrace import Itrace


class History:
    """It serves one pass. Last branches become the extra column `last_branches`, which SampleFields reads."""

    def __init__(
        self, profile: ResolvedProfile, itrace: Itrace, modes_of: Callable[[U64], U16], *, stacks: bool
    ) -> None:
        self._profile, self._itrace, self._modes_of = profile, itrace, modes_of
        self._with_stacks = stacks
        most = max(itrace.last_branches, itrace.recorded_last_branches)
        self._branch_layout = np.dtype([("count", "u8"), ("words", "u8", (most, 3))])
        # What the probes have found for the recorded samples that are still to come.
        self._probed_callers: I32 = np.empty(0, np.int32)
        self._probed_branches = np.empty(0, self._branch_layout)

    def added_to(self, batch: SampleBatch, made: SampleColumns) -> SampleBatch:
        itrace, is_probe = self._itrace, made.kind == TraceEvent.PROBE
        if self._with_stacks:
            callers = np.full(batch.size, NO_ID, np.int32)
            if itrace.recorded_stack_depth:
                probed = self._lists_of_callers(made, itrace.recorded_stack_depth)[made.callers[is_probe]]
                self._probed_callers = np.append(self._probed_callers, probed)
            if itrace.stack_depth:
                rows = np.flatnonzero(made.callers >= 0)
                own = self._lists_of_callers(made, itrace.stack_depth)[made.callers[rows]]
                callers[rows] = self._profile.add_stacks(own, np.arange(len(rows) + 1), batch.location[rows])
            batch = batch._replace(stack=callers).with_extra(stack_end=np.zeros(batch.size, np.uint8))
        if itrace.last_branches or itrace.recorded_last_branches:
            branches = np.empty(batch.size, self._branch_layout)
            branches["words"] = made.branches.reshape(branches["words"].shape)
            limits = np.where(is_probe, itrace.recorded_last_branches, itrace.last_branches)
            branches["count"] = np.minimum(made.branch_count, limits)
            self._probed_branches = np.append(self._probed_branches, branches[is_probe])
            batch = batch.with_extra(last_branches=branches)
        return batch

    def added_to_recorded(self, batch: SampleBatch) -> SampleBatch:
        """For a batch that has both kinds of sample. What a sample has recorded itself is kept."""
        rows, events = np.flatnonzero(~batch.extra["is_decoded"]), self._profile.recorded.recording.events
        if self._with_stacks and self._itrace.recorded_stack_depth:
            callers, self._probed_callers = np.split(self._probed_callers, [len(rows)])
            lacks = np.array([not event.attr.has(SampleField.CALLCHAIN) for event in events])[batch.event[rows]]
            leaves = batch.location[rows[lacks]]
            batch.stack[rows[lacks]] = self._profile.add_stacks(callers[lacks], np.arange(len(leaves) + 1), leaves)
        if self._itrace.recorded_last_branches:
            branches = batch.extra.get("last_branches", np.zeros(batch.size, self._branch_layout))
            branches[rows], self._probed_branches = np.split(self._probed_branches, [len(rows)])
            batch = batch.with_extra(last_branches=branches)
        return batch

    def _lists_of_callers(self, made: SampleColumns, depth: int) -> I32:
        """Each as a stack, short enough that a sample's own frame makes it `depth` deep."""
        sizes = np.diff(made.caller_ends, prepend=0)
        list_of = np.repeat(np.arange(len(sizes)), sizes)
        kept = np.flatnonzero(np.arange(len(list_of)) - starts_of(sizes)[list_of] < depth - 1)
        rows, addresses = made.caller_rows[list_of[kept]], made.caller_addresses[kept]
        locations, is_interrupted = np.empty(len(kept), np.int32), made.caller_is_interrupted[kept] != 0
        for kind, part in ((AddressKind.RETURN, ~is_interrupted), (AddressKind.EXACT, is_interrupted)):
            place = made.epoch[rows[part]], made.pid[rows[part]], addresses[part]
            locations[part] = self._profile.locate_at(*place, self._modes_of(addresses[part]), kind)
        roots = np.full(len(sizes), NO_ID, np.int32)
        return self._profile.add_stacks(roots, starts_of(np.minimum(sizes, depth - 1)), locations)
