"""Finds the same event in several recordings, and tidies the rows that they share."""

from collections.abc import Sequence

import numpy as np

from offperf.analysis.report.table import KeyColumn
from offperf.model.columns import I32, Mask
from offperf.perfdata.attr import EventType
from offperf.perfdata.recording import Event

_AS_WIDE_AS_THEIR_ROWS = ("comm", "symbol", "inline", "function", "srcline", "srcfile")


def matching_event(wanted: Event, events: Sequence[Event]) -> int | None:
    """By name, or else as in perf by what is counted. A tracepoint's number means nothing on another boot."""
    candidates = [index for index, event in enumerate(events) if event.name == wanted.name]
    if not candidates and wanted.attr.type != EventType.TRACEPOINT:
        counted = wanted.attr.type, wanted.attr.config
        candidates = [index for index, event in enumerate(events) if (event.attr.type, event.attr.config) == counted]
    return min(candidates, key=lambda index: (events[index].attr.flags ^ wanted.attr.flags).bit_count(), default=None)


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
