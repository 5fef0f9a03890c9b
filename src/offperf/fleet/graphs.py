"""The call graphs of a report table as plain data, which can be sent, summed and grown into trees again."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.call_graph import CallGraphs, ChainItems
from offperf.analysis.report.frame_names import frame_labels
from offperf.analysis.report.keys import SORT_KEYS
from offperf.analysis.report.keys.code import dso_cells
from offperf.analysis.report.keys.key import ranks_of
from offperf.analysis.report.table import KeyColumn, Table
from offperf.model.columns import I32, NO_ID, U64, distinct_ids, distinct_values, group_rows
from offperf.model.runs import Runs


class NamedFrame(NamedTuple):
    label: str
    dso: str
    is_end_marker: bool


class NamedChains(NamedTuple):
    """As `ChainItems`, but a context or a key is given by a row of the table that has it."""

    frames: list[NamedFrame]
    row_of_frame: I32
    """-1 where the frame has no row."""
    stacks: Runs
    stack: I32
    context_row: I32
    own_row: I32
    period: U64
    samples: U64


def named_chains(table: Table, graphs: CallGraphs) -> NamedChains:
    items = graphs.items
    contexts, keys = graphs.row_context[table.origin], graphs.row_key[table.origin]
    context_row = _rows_with(items.context, contexts)
    kept = np.flatnonzero((items.stack >= 0) & (context_row >= 0))
    used_stacks = group_rows(items.stack[kept])
    stacks = Runs(items.starts, items.frames).take(items.stack[kept][used_stacks.first_row])
    used = distinct_ids(stacks.items, graphs.frames.size)
    places, markers = graphs.frames.take(used), [frame in graphs.end_markers for frame in used.tolist()]
    credited = len(items.key_of_frame) > 0
    return NamedChains(
        frames=list(map(NamedFrame, frame_labels(places), dso_cells(places).labels, markers)),
        row_of_frame=_rows_with(items.key_of_frame[used], keys) if credited else np.full(len(used), NO_ID, np.int32),
        stacks=Runs(stacks.starts, np.searchsorted(used, stacks.items).astype(np.int32)),
        stack=used_stacks.of_row,
        context_row=context_row[kept],
        own_row=_rows_with(items.own_key[kept], keys),
        period=items.period[kept],
        samples=items.samples[kept],
    )


def _rows_with(wanted: I32, of_row: I32) -> I32:
    row = np.full(max(wanted.max(initial=0), of_row.max(initial=0)) + 2, NO_ID, np.int32)
    row[of_row] = np.arange(len(of_row))
    return row[wanted]


def sum_chains(parts: Sequence[tuple[NamedChains, I32]], merged: Table) -> NamedChains:
    """Each part comes with the row of `merged` that each of its own rows became."""
    context_row, key_row = _first_rows_alike(merged)

    def rows(field: str, first_alike: I32) -> I32:
        new_rows = (np.append(first_alike[row_of], np.int32(NO_ID))[getattr(part, field)] for part, row_of in parts)
        return np.concatenate(list(new_rows))

    chains = [part for part, _ in parts]
    named = (frame for part in chains for frame in part.frames)
    frames, frame_ids = distinct_values(zip(named, rows("row_of_frame", key_row).tolist(), strict=True))
    own_ids = np.split(frame_ids, np.cumsum([len(part.frames) for part in chains])[:-1])
    stacks, stack = Runs.pooled(
        [(part.stacks.mapped(ids), part.stack) for part, ids in zip(chains, own_ids, strict=True)]
    )
    context, own = rows("context_row", context_row), rows("own_row", key_row)
    groups = group_rows(stack, context, own)
    return NamedChains(
        [frame for frame, _ in frames],
        np.array([row for _, row in frames], np.int32),
        stacks,
        stack[groups.first_row],
        context[groups.first_row],
        own[groups.first_row],
        period=groups.sum(np.concatenate([part.period for part in chains])),
        samples=groups.sum(np.concatenate([part.samples for part in chains])),
    )


def _first_rows_alike(table: Table) -> tuple[I32, I32]:
    """For each row, the first with its context (what a sample says) and the first with its key (what a place says)."""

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


class MergedGraphs(CallGraphs):
    """Its frames are only names, so it has no `frames`. Equally heavy branches go in the order of their names."""

    def __init__(self, chains: NamedChains, table: Table, *, outermost_first: bool) -> None:
        self._named = chains.frames
        self._outermost_first = outermost_first
        key_of_frame = chains.row_of_frame if "children" in table.sums else np.empty(0, np.int32)
        items = ChainItems(
            *chains.stacks,
            key_of_frame,
            chains.stack,
            chains.context_row,
            chains.own_row,
            chains.period,
            chains.samples,
        )
        self._begin(items, *_first_rows_alike(table), table.events[0].period)

    @cached_property
    def _node_of_frame(self) -> I32:
        return ranks_of(self._named)

    @cached_property
    def end_markers(self) -> set[int]:
        return {index for index, frame in enumerate(self._named) if frame.is_end_marker}

    def _function_of_frame(self) -> I32:
        return self._node_of_frame

    def _labels_of(self, frames: list[int]) -> list[str]:
        return [self._named[frame].label for frame in frames]
