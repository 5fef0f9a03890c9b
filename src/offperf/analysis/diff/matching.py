"""Finds the same event, and the same row, in several recordings."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from offperf.analysis.report.keys.key import ranks_of
from offperf.analysis.report.table import KeyColumn, Table
from offperf.model.columns import I32, Mask
from offperf.perfdata.attr import EventType
from offperf.perfdata.recording import Event

_AS_WIDE_AS_THEIR_ROWS = ("symbol", "inline", "srcline", "srcfile")


def matching_event(wanted: Event, events: Sequence[Event]) -> int | None:
    """By name, or else as in perf by what is counted. A tracepoint's number means nothing on another boot."""
    candidates = [index for index, event in enumerate(events) if event.name == wanted.name]
    if not candidates and wanted.attr.type != EventType.TRACEPOINT:
        counted = wanted.attr.type, wanted.attr.config
        candidates = [index for index, event in enumerate(events) if (event.attr.type, event.attr.config) == counted]
    return min(candidates, key=lambda index: (events[index].attr.flags ^ wanted.attr.flags).bit_count(), default=None)


class MatchedRows(NamedTuple):
    keys: dict[str, KeyColumn]
    """A row for each distinct set of names."""
    row_of: list[I32]
    """Where each table's rows went."""
    size: int


def match_rows(tables: Sequence[Table]) -> MatchedRows:
    """As in perf, addresses without a symbol have one name, and the first table's lowest stands for them all."""
    names = [name for name in tables[0].keys if all(name in table.keys for table in tables)]
    found: dict[Hashable, int] = {}
    sources: list[tuple[Table, int]] = []
    row_of = []
    for table in tables:
        columns = [column for name in names for column in _identity(table.keys[name])]
        identities = list(zip(*columns, strict=True)) if columns else [()] * table.size
        matched = [0] * table.size
        for row in np.lexsort([np.zeros(table.size), *(table.keys[name].ids for name in names)]).tolist():
            matched[row] = found.setdefault(identities[row], len(found))
            if len(found) > len(sources):
                sources.append((table, row))
        row_of.append(np.array(matched, np.int32))
    return MatchedRows({name: _gathered(name, tables[0], sources) for name in names}, row_of, len(found))


def _identity(column: KeyColumn) -> list[list[Any]]:
    return [column.values, column.details["inlined"]] if "inlined" in column.details else [column.values]


def _gathered(name: str, first: Table, sources: list[tuple[Table, int]]) -> KeyColumn:
    cells = [(table.keys[name], row) for table, row in sources]
    values = [column.values[row] for column, row in cells]
    ranks = ranks_of([(value is None, value) for value in values]).astype(np.int64)
    return first.keys[name]._replace(
        values=values,
        labels=[column.labels[row] for column, row in cells],
        ids=ranks,
        ranks=ranks,
        width=max((column.width for column, _ in cells), default=0),
        details={detail: [column.details[detail][row] for column, row in cells] for detail in first.keys[name].details},
    )


def narrowed(keys: dict[str, KeyColumn]) -> dict[str, KeyColumn]:
    """Gives up the room that was kept for rows that are gone."""
    all_named = "symbol" in keys and None not in keys["symbol"].values
    return {
        name: column._replace(width=min(column.width, max(map(len, column.labels), default=0)))
        if name in _AS_WIDE_AS_THEIR_ROWS or (name == "dso" and all_named)
        else column
        for name, column in keys.items()
    }


def rows_present(row_of: Sequence[I32], size: int) -> Mask:
    present = np.zeros(size, bool)
    for rows in row_of:
        present[rows] = True
    return present
