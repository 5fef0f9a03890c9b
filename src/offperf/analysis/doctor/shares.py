"""How much of a profile some addresses account for."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.report.call_graph import KeyedStacks, RowTree
from offperf.model.aggregate import Fold
from offperf.model.batch import SampleBatch
from offperf.model.call_tree import CallTree
from offperf.model.columns import (
    F64,
    I32,
    I64,
    NO_ID,
    U8,
    U64,
    U64_MASK,
    Integers,
    Mask,
    distinct_ids,
    group_rows,
    look_up,
    sorted_distinct,
)
from offperf.model.tables import AddressKind, CpuMode
from offperf.query.filters import Filters, passing_rows
from offperf.query.query import Query
from offperf.query.samples import folded
from offperf.resolve.profile import ResolvedProfile

_Value = TypeVar("_Value", bound=np.generic)
_UNITS_PER_PERCENT = 2.0**56
"""Trees sum whole numbers."""


class Share(NamedTuple):
    samples: int
    self_percent: float
    percent: float


class Shares:
    """Samples that agree in location, stack and the stack's end form a *case*.

    A case's path in `tree` ends in its sampled address. Arrays that are *by location* have an entry for every location
    of the profile, and the others go by case or follow `locations`.
    """

    def __init__(self, profile: ResolvedProfile, filters: Filters) -> None:
        self._profile = profile
        rows = folded(profile, Query(filters=filters), stacks=True, fold=_fold_by_stack_end, fold_key="by stack end")
        rows = rows.take(passing_rows(profile, filters, rows))
        self.sample_count = int(rows.count.sum())
        stack, end = rows.stack, rows.extra.get("stack_end", np.zeros(rows.size, np.uint8))
        cases = group_rows(rows.location, stack, end, rows.event)
        first = cases.first_row
        self.case_event = rows.event[first]
        self.case_end: U8 = end[first]
        self.case_location: I32 = rows.location[first]
        self.case_samples = cases.sum(rows.count).view(np.int64)
        self.case_percent: NDArray[np.float64] = np.asarray(
            np.bincount(cases.of_row, _percent_of_rows(rows), cases.size), np.float64
        )
        self.tree, self.case_node = self._tree_of(stack[first])
        self.locations = distinct_ids(self.tree.frame, len(profile.locations))
        """Those that are in any case."""

    def by_location(self, values: NDArray[_Value], missing: int | bool) -> NDArray[_Value]:
        """Spreads values that follow `locations`."""
        spread = np.full(len(self._profile.locations), missing, values.dtype)
        spread[self.locations] = values
        return spread

    def by_group(self, group_of_location: Integers) -> dict[int, Share]:
        """The groups come in the order of `locations`; -1 is in none. A case counts once for each of its groups."""
        group = self.by_location(group_of_location.astype(np.int32), NO_ID)
        size = int(group.max(initial=NO_ID)) + 1
        anywhere = self.percent_by_id(group, size)
        own = group[self.case_location] + 1
        samples, percent = (np.bincount(own, part, size + 1)[1:] for part in (self.case_samples, self.case_percent))
        present = sorted_distinct(group_of_location[group_of_location >= 0]).tolist()
        return {at: Share(int(samples[at]), float(percent[at]), float(anywhere[at])) for at in present}

    def of_locations(self, chosen: Mask) -> Share:
        """`chosen` is in the order of `locations`."""
        return self.by_group(chosen.astype(np.int32) - 1).get(0, Share(0, 0.0, 0.0))

    def percent_by_id(self, id_by_location: I32, id_count: int, cases: Mask | bool = True) -> F64:
        """The share of those of the `cases` that have the id anywhere. -1 is no id."""
        tree, nodes = self.tree.relabelled(self.case_node, id_by_location)
        units, no_key = self._case_units() * cases, np.full(len(nodes), NO_ID, np.int32)
        keys, one_context = np.arange(id_count, dtype=np.int32), np.zeros(len(nodes), np.int32)
        rows = RowTree(KeyedStacks(tree, keys, nodes, one_context, no_key, units, units), None)
        percent = np.zeros(id_count)
        percent[tree.frame[rows.first_node]] = rows.credit(units) / _UNITS_PER_PERCENT
        return percent

    def hottest_locations(self) -> I32:
        """`locations`, with those first that most cases pass through."""
        weights = np.bincount(self.tree.frame, self.tree.inclusive(self.case_node, self._case_units()))
        return self.locations[np.argsort(-weights[self.locations], kind="stable")]

    def innermost(self, chosen_by_location: Mask) -> I32:
        """For each case, the innermost of its locations that is chosen, or -1."""
        return look_up(self.tree.frame, self.tree.nearest(chosen_by_location[self.tree.frame])[self.case_node])

    def outermost(self, chosen_by_location: Mask) -> I32:
        return look_up(self.tree.frame, self.tree.outermost(chosen_by_location[self.tree.frame])[self.case_node])

    def cases_with(self, chosen_by_location: Mask) -> Mask:
        return self.innermost(chosen_by_location) >= 0

    def outermost_locations(self) -> I32:
        return self.outermost(np.ones(len(self._profile.locations), bool))

    def first_user_locations(self) -> I32:
        return self.innermost(self._profile.locations.cpu_mode == CpuMode.USER)

    def recorded_depths(self) -> I64:
        """For each case, how many frames the kernel's own walk gave."""
        walked = self._profile.locations.kind[self.tree.frame] != AddressKind.UNWOUND
        return self.tree.sums_from_roots(walked)[self.case_node].view(np.int64) - 1

    def _case_units(self) -> U64:
        return np.rint(self.case_percent * _UNITS_PER_PERCENT).astype(np.uint64)

    def _tree_of(self, stacks: I32) -> tuple[CallTree, I32]:
        table = self._profile.locations
        marks_a_cut = (table.runtime_addr == U64_MASK) & (table.kind == AddressKind.UNWOUND)
        tree, stacks = self._profile.stacks.only(stacks)
        tree, stacks = tree.relabelled(stacks, np.where(marks_a_cut, NO_ID, np.arange(len(table))))
        return tree.with_leaves(stacks, self.case_location)


def _fold_by_stack_end(batches: Iterable[SampleBatch]) -> SampleBatch:
    fold = Fold()
    for batch in batches:
        fold.add(batch, [batch.extra.get("stack_end", np.zeros(batch.size, np.uint8))])
    return fold.rows()


def _percent_of_rows(rows: SampleBatch) -> NDArray[np.float64]:
    """By period, as in a report. Events count in different units, so each weighs as much as its number of samples."""
    event, period, count = rows.event, rows.period.astype(np.float64), rows.count.astype(np.float64)
    totals = np.bincount(event, period)[event]
    within_event = np.divide(period * np.bincount(event, count)[event], totals, out=count.copy(), where=totals > 0)
    return np.asarray(100 * within_event / max(count.sum(), 1), np.float64)
