"""Finds the same row, by its names, in the tables of several recordings."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from offperf.analysis.report.keys.key import ranks_of
from offperf.analysis.report.table import KeyColumn, Table
from offperf.model.columns import I32


class MatchedRows(NamedTuple):
    keys: dict[str, KeyColumn]
    """A row for each distinct set of names."""
    row_of: list[I32]
    """Where each table's rows went."""
    size: int


def match_rows(tables: Sequence[Table], *, by_label: bool) -> MatchedRows:
    """Lines up the rows of several tables.

    With `by_label`, rows match if they print alike. Otherwise their values decide, as in perf's diff: addresses without
    a symbol are then one row, which shows the lowest address in the first table that has any.
    """
    names = [name for name in tables[0].keys if all(name in table.keys for table in tables)]
    found: dict[Hashable, int] = {}
    sources: list[tuple[Table, int]] = []
    row_of = []
    for table in tables:
        columns = [column for name in names for column in _identity(table.keys[name], by_label=by_label)]
        identities = list(zip(*columns, strict=True)) if columns else [()] * table.size
        matched = [0] * table.size
        for row in np.lexsort([np.zeros(table.size), *(table.keys[name].ids for name in names)]).tolist():
            matched[row] = found.setdefault(identities[row], len(found))
            if len(found) > len(sources):
                sources.append((table, row))
        row_of.append(np.array(matched, np.int32))
    keys = {name: _gathered(tables[0].keys[name], sources, by_label=by_label) for name in names}
    return MatchedRows(keys, row_of, len(found))


def _identity(column: KeyColumn, *, by_label: bool) -> list[list[Any]]:
    if by_label:
        return [column.values, column.labels]
    return [column.values, column.details["inlined"]] if "inlined" in column.details else [column.values]


def _gathered(first: KeyColumn, sources: list[tuple[Table, int]], *, by_label: bool) -> KeyColumn:
    cells = [(table.keys[first.name], row) for table, row in sources]
    gathered = first._replace(
        values=[column.values[row] for column, row in cells],
        labels=[column.labels[row] for column, row in cells],
        width=max((column.width for column, _ in cells), default=0),
        details={detail: [column.details[detail][row] for column, row in cells] for detail in first.details},
    )
    identities = zip(*_identity(gathered, by_label=by_label), strict=True)
    ranks = ranks_of([(value is None, _order(first.name, value), *rest) for value, *rest in identities])
    return gathered._replace(ids=ranks.astype(np.int64), ranks=ranks.astype(np.int64))


def _order(key: str, value: Any) -> Any:
    if key != "symoff":
        return value
    symbol, plus, offset = value.rpartition("+")
    return (False, symbol, -int(offset, 16)) if plus else (True, value, 0)
