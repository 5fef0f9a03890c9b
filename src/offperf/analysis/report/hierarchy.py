"""A table as a tree with one level for each sort key."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.figures import Figure
from offperf.analysis.report.table import Table
from offperf.model.columns import rows_by_id


class HierarchyLevel(NamedTuple):
    keys: list[str]
    table: Table
    below: dict[int, list[int]]
    """For each row of the level above, its rows here in order. The top level's are under 0."""


def split_into_levels(
    table: Table, levels: Sequence[list[str]], sorted_by: Sequence[Figure | str], sort_event: int = 0
) -> list[HierarchyLevel]:
    """Sums a table once for each level. The last holds the rows of `table` itself, with their call graphs."""
    result: list[HierarchyLevel] = []
    above = np.zeros(table.size, np.int32)
    for depth, keys in enumerate(levels, 1):
        if depth < len(levels):
            merged, of_row = table.merged_by([name for level in levels[:depth] for name in level])
        else:
            merged, of_row = table, np.arange(table.size, dtype=np.int32)
        parent = np.zeros(merged.size, np.int32)
        parent[of_row] = above
        order = merged.order(sorted_by, sort_event)
        result.append(
            HierarchyLevel(keys, merged, {row: order[rows].tolist() for row, rows in rows_by_id(parent[order])})
        )
        above = of_row
    return result


def walk(levels: Sequence[HierarchyLevel], depth: int = 0, parent: int = 0) -> Iterator[tuple[int, int]]:
    """The depth and row of every entry, each before those below it."""
    for row in levels[depth].below.get(parent, ()):
        yield depth, row
        if depth + 1 < len(levels):
            yield from walk(levels, depth + 1, row)
