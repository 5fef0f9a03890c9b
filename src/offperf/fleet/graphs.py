"""The call graphs of a report table as plain data, which can be sent, summed and grown into trees again."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.call_graph import CallGraphs, KeyedStacks, RowTree
from offperf.analysis.report.frame_names import PlaceNames
from offperf.analysis.report.keys import SORT_KEYS
from offperf.analysis.report.keys.code import dso_cells
from offperf.analysis.report.keys.key import ranks_of
from offperf.analysis.report.table import KeyColumn, Table
from offperf.model.call_tree import CallTree
from offperf.model.columns import I32, NO_ID, distinct_ids, distinct_values, group_rows, look_up


class FrameLabel(NamedTuple):
    text: str
    dso: str
    is_end_marker: bool


class RowStacks(NamedTuple):
    labels: list[FrameLabel]
    stacks: KeyedStacks
    """Its frames index `labels`, and a context or a key is given by a row of the table that has it."""


def row_stacks(table: Table, graphs: CallGraphs) -> RowStacks:
    assert isinstance(graphs.names, PlaceNames)
    items, rows, names = graphs.stacks, graphs.tree, graphs.names
    first_item, first_frame = rows.first_item[table.origin], look_up(items.tree.frame, rows.first_node[table.origin])
    keys = np.where(first_frame < 0, items.own_key[first_item], look_up(items.key_of_frame, first_frame))
    context_row = _rows_with(items.context, items.context[first_item])
    kept = np.flatnonzero((items.stack >= 0) & (context_row >= 0))
    tree, stack = items.tree.only(items.stack[kept])
    used = distinct_ids(tree.frame, len(items.key_of_frame))
    markers = [frame in names.end_markers for frame in used.tolist()]
    labels = list(map(FrameLabel, names.labels(used.tolist()), dso_cells(names.places.take(used)).labels, markers))
    tree = tree._replace(frame=np.searchsorted(used, tree.frame).astype(np.int32))
    row_of_frame, own_row = _rows_with(items.key_of_frame[used], keys), _rows_with(items.own_key[kept], keys)
    weights = items.period[kept], items.samples[kept]
    return RowStacks(labels, KeyedStacks(tree, row_of_frame, stack, context_row[kept], own_row, *weights))


def _rows_with(wanted: I32, of_row: I32) -> I32:
    """For each wanted id, a row that has it; -1 if none has."""
    row = np.full(max(wanted.max(initial=0), of_row.max(initial=0)) + 2, NO_ID, np.int32)
    row[of_row] = np.arange(len(of_row))
    return row[wanted]


def sum_row_stacks(parts: Sequence[tuple[RowStacks, I32]], merged: Table) -> RowStacks:
    """Each part comes with the row of `merged` that each of its own rows became."""
    context_row, key_row = _first_rows_alike(merged)

    def rows(field: str, first_alike: I32) -> I32:
        return np.concatenate([look_up(first_alike[row_of], getattr(part.stacks, field)) for part, row_of in parts])

    all_stacks = [part.stacks for part, _ in parts]
    labels = (label for part, _ in parts for label in part.labels)
    frames, frame_ids = distinct_values(zip(labels, rows("key_of_frame", key_row).tolist(), strict=True))
    own_ids = np.split(frame_ids, np.cumsum([len(part.labels) for part, _ in parts])[:-1])
    tree, stack = CallTree.side_by_side(
        [
            (own.tree._replace(frame=ids[own.tree.frame]), own.stack)
            for own, ids in zip(all_stacks, own_ids, strict=True)
        ]
    )
    tree, stack = tree.relabelled(stack, np.arange(len(frames)))
    columns = stack, rows("context", context_row), rows("own_key", key_row)
    groups = group_rows(*columns)
    stack, context, own_key = (column[groups.first_row] for column in columns)
    period = groups.sum(np.concatenate([own.period for own in all_stacks]))
    samples = groups.sum(np.concatenate([own.samples for own in all_stacks]))
    key_of_frame = np.array([row for _, row in frames], np.int32)
    return RowStacks(
        [label for label, _ in frames], KeyedStacks(tree, key_of_frame, stack, context, own_key, period, samples)
    )


def _first_rows_alike(table: Table) -> tuple[I32, I32]:
    """For each row, the first row with the same context, and the first with the same key.

    A row's context is its columns that describe a sample, such as `comm`. Its key is those that describe an address.
    """

    def first_alike(*, places: bool) -> I32:
        columns = [
            _place_ids(column) if places else column.ids
            for name, column in table.keys.items()
            if places == (name in SORT_KEYS and SORT_KEYS[name].describes_place)
        ]
        groups = group_rows(np.zeros(table.size, np.uint8), *columns)
        return groups.first_row[groups.of_row].astype(np.int32)

    return first_alike(places=False), first_alike(places=True)


def _place_ids(column: KeyColumn) -> I32:
    """An address in no mapping is marked [k] or [.] after the frame before it, yet is one place."""
    cells = zip(column.values, column.labels, strict=True)
    return distinct_values(re.sub(r"\[.\] ", "", label) if value is None else label for value, label in cells)[1]


def merged_graphs(summed: RowStacks, table: Table, *, outermost_first: bool) -> CallGraphs:
    # An item without weight for each row of the table says which row of the tree that is.
    stacks, nothing = summed.stacks, np.zeros(table.size, np.uint64)
    context, key = _first_rows_alike(table)
    stacks = stacks._replace(
        stack=np.append(stacks.stack, np.full(table.size, NO_ID, np.int32)),
        context=np.append(stacks.context, context),
        own_key=np.append(stacks.own_key, key),
        period=np.append(stacks.period, nothing),
        samples=np.append(stacks.samples, nothing),
    )
    names = _LabelNames(summed.labels)
    tree = RowTree(stacks, names)
    rows = tree.row_of_item[len(summed.stacks.stack) :]
    return CallGraphs(tree, stacks, names, rows, table.events[0].period, outermost_first)


class _LabelNames:
    """Equally heavy branches go in the order of their names."""

    def __init__(self, labels: list[FrameLabel]) -> None:
        self._labels = labels
        self.node_of_frame = self.function_of_frame = ranks_of(labels)
        self.end_markers = {frame for frame, label in enumerate(labels) if label.is_end_marker}

    def labels(self, frames: list[int]) -> list[str]:
        return [self._labels[frame].text for frame in frames]
