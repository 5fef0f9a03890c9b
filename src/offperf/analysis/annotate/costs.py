"""How the samples fall on functions, and on the addresses inside them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.binaries import lie_in, named_binaries
from offperf.analysis.annotate.result import Cost
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, U16, U64, Mask, group_rows, rows_by_id, sum_by_id
from offperf.query.filters import passing_rows
from offperf.query.query import Query
from offperf.query.samples import folded
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile


class LocationHits(NamedTuple):
    """One row for each location and event that has samples."""

    location: I32
    event: U16
    samples: U64
    period: U64

    def take(self, rows: I64 | Mask) -> "LocationHits":
        return LocationHits(self.location[rows], self.event[rows], self.samples[rows], self.period[rows])

    def total(self, events: tuple[int, ...]) -> Cost:
        return self.by_id(np.zeros(len(self.event), np.int32), 1, events)[0]

    def by_id(self, ids: I32, id_count: int, events: tuple[int, ...]) -> list[Cost]:
        """The cost of each id, given one for each row."""

        def sums(values: U64) -> "zip[tuple[int, ...]]":
            columns = (sum_by_id(ids[rows], values[rows], id_count).tolist() for rows in of_event)
            return zip(*columns, strict=True)

        of_event = [self.event == event for event in events]
        return [*map(cache(Cost), sums(self.samples), sums(self.period))]


def count_hits(profile: ResolvedProfile, query: Query) -> LocationHits:
    """Sums the samples that a query keeps by location. Its filters may name binaries loosely."""
    rows, filters = folded(profile, query, stacks=False), query.filters
    if query.transforms.has_patterns:
        rows = StackShaper(profile, query).shape(rows).rows
    return hits_of(profile, rows.take(passing_rows(profile, filters._replace(dsos=()), rows)), filters.dsos)


def hits_of(profile: ResolvedProfile, rows: SampleBatch, dsos: tuple[str, ...] = ()) -> LocationHits:
    groups = group_rows(rows.location, rows.event)
    first = groups.first_row
    hits = LocationHits(rows.location[first], rows.event[first], groups.sum(rows.count), groups.sum(rows.period))
    return hits.take(lie_in(profile, hits.location, named_binaries(profile, dsos))) if dsos else hits


def rows_of_functions(profile: ResolvedProfile, hits: LocationHits) -> dict[int, I64]:
    return {
        function: rows for function, rows in rows_by_id(profile.symbols.function_of(hits.location)) if function >= 0
    }


def event_columns(profile: ResolvedProfile, group: bool | None) -> list[tuple[int, ...]]:
    """The events that are shown side by side."""
    columns: dict[int, list[int]] = {}
    for index, event in enumerate(profile.recording.events):
        if not event.attr.is_dummy or len(profile.recording.events) == 1:
            columns.setdefault(0 if group else event.leader if group is None else index, []).append(index)
    return [*map(tuple, columns.values())]
