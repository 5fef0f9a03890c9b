"""How much of a profile some addresses account for."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offperf.model.aggregate import Fold
from offperf.model.batch import SampleBatch
from offperf.model.columns import (
    I32,
    I64,
    NO_ID,
    U8,
    U64_MASK,
    Integers,
    Mask,
    distinct_ids,
    group_rows,
    sorted_distinct,
)
from offperf.model.tables import AddressKind, CpuMode
from offperf.query.filters import Filters, passing_rows
from offperf.query.query import Query
from offperf.query.samples import folded
from offperf.resolve.profile import ResolvedProfile


class Share(NamedTuple):
    samples: int
    self_percent: float
    percent: float


class Shares:
    """Samples that agree in location, stack and the stack's end form a *case*. An *entry* is one address of a case."""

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
        self.entry_case, self.entry_location = self._entries(stack[first])
        self.locations = distinct_ids(self.entry_location, len(profile.locations))

    def by_group(self, group_of_location: Integers) -> dict[int, Share]:
        """The groups come in the order of `locations`; -1 is in none. A case counts once for each of its groups."""
        group = np.full(len(self._profile.locations), NO_ID, np.int32)
        group[self.locations] = group_of_location
        size = int(group.max(initial=NO_ID)) + 1
        anywhere = self.percent_by_id(group[self.entry_location], size)
        own = group[self.case_location] + 1
        samples, percent = (np.bincount(own, part, size + 1)[1:] for part in (self.case_samples, self.case_percent))
        present = sorted_distinct(group_of_location[group_of_location >= 0]).tolist()
        return {at: Share(int(samples[at]), float(percent[at]), float(anywhere[at])) for at in present}

    def of_locations(self, chosen: Mask) -> Share:
        """`chosen` is in the order of `locations`."""
        return self.by_group(chosen.astype(np.int32) - 1).get(0, Share(0, 0.0, 0.0))

    def percent_by_id(self, id_of_entry: I32, id_count: int) -> NDArray[np.float64]:
        # Neighbouring frames mostly share their binary, and dropping those repeats is much cheaper than grouping them.
        is_new = np.ones(len(id_of_entry), bool)
        is_new[1:] = (id_of_entry[1:] != id_of_entry[:-1]) | (self.entry_case[1:] != self.entry_case[:-1])
        rows = np.flatnonzero(is_new & (id_of_entry >= 0))
        rows = rows[group_rows(self.entry_case[rows], id_of_entry[rows]).first_row]
        percent = np.bincount(id_of_entry[rows], self.case_percent[self.entry_case[rows]], id_count)
        return np.asarray(percent, np.float64)

    def cases_with(self, entries: Mask) -> Mask:
        """For each case, whether it has one of the chosen entries."""
        return np.bincount(self.entry_case[entries], minlength=len(self.case_end)) > 0

    def outermost_locations(self) -> I32:
        """For each case."""
        return self.entry_location[np.searchsorted(self.entry_case, np.arange(len(self.case_end)), "right") - 1]

    def recorded_depths(self) -> I64:
        """For each case, how many frames the kernel's own walk gave."""
        walked = self._profile.locations.kind[self.entry_location] != AddressKind.UNWOUND
        return np.bincount(self.entry_case[walked], minlength=len(self.case_end)) - 1

    def first_user_entries(self) -> I64:
        rows = np.flatnonzero(self._profile.locations.cpu_mode[self.entry_location] == CpuMode.USER)
        return rows[np.flatnonzero(np.diff(self.entry_case[rows], prepend=NO_ID))]

    def _entries(self, stacks: I32) -> tuple[I32, I32]:
        """Case by case: the sampled address, and then the stack from the innermost frame."""
        cases = np.arange(len(stacks), dtype=np.int32)
        if not self._profile.has_stacks:
            return cases, self.case_location
        starts, locations = self._profile.stacks.flatten(stacks)
        locations = np.insert(locations, starts[:-1], self.case_location)
        cases = np.repeat(cases, np.diff(starts) + 1)
        table = self._profile.locations
        marks_a_cut = (table.runtime_addr == U64_MASK) & (table.kind == AddressKind.UNWOUND)
        kept = ~marks_a_cut[locations]
        return cases[kept], locations[kept]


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
