"""Narrows a comparison to the rows that `--baseline-only` keeps."""

import numpy as np

from offperf.analysis.diff.result import DiffTable
from offperf.analysis.report.table import KeyColumn

_AS_WIDE_AS_THEIR_ROWS = ("comm", "symbol", "inline", "function", "srcline", "srcfile")


def common_rows(table: DiffTable) -> DiffTable:
    base, *others = table.sides
    common = table.take(np.flatnonzero(base.present & np.any([side.present for side in others], axis=0)))
    return common._replace(keys=_narrowed(common.keys))


def _narrowed(keys: dict[str, KeyColumn]) -> dict[str, KeyColumn]:
    """Gives up the room that was kept for rows that are gone."""
    all_named = "symbol" in keys and None not in keys["symbol"].values
    return {
        name: column._replace(width=min(column.width, max(map(len, column.labels), default=0)))
        if name in _AS_WIDE_AS_THEIR_ROWS or (name == "dso" and all_named)
        else column
        for name, column in keys.items()
    }
