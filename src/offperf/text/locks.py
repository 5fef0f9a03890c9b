"""The text of `offperf lock contention`, which is perf's."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from offperf.analysis.spans.lengths import Lengths
from offperf.analysis.spans.locks import LockGrouping, LockRow
from offperf.model.escaping import one_line, table_cell


class LockField(NamedTuple):
    title: str
    value: Callable[[Lengths], int]


FIELDS = {
    "contended": LockField("contended", lambda lengths: lengths.count),
    "wait_total": LockField("total wait", lambda lengths: lengths.total),
    "wait_max": LockField("max wait", lambda lengths: lengths.longest),
    "wait_min": LockField("min wait", lambda lengths: lengths.shortest),
    "avg_wait": LockField("avg wait", lambda lengths: lengths.total // lengths.count),
}
_LAST_TITLES = {
    LockGrouping.CALLER: ("type", "caller"),
    LockGrouping.THREAD: ("pid", "comm"),
    LockGrouping.ADDRESS: ("address", "symbol"),
}
_UNITS = ((3600e9, "h "), (60e9, "m "), (1e9, "s "), (1e6, "ms"), (1e3, "us"))


def _time(ns: int) -> str:
    return next((f"{ns / size:9.2f} {unit}" for size, unit in _UNITS if ns >= size), f"{ns:9} ns")


def _last_cells(row: LockRow, grouping: LockGrouping) -> tuple[str, str]:
    if grouping is LockGrouping.CALLER:
        return row.type, row.name
    return (str(row.number) if grouping is LockGrouping.THREAD else f"{row.number:016x}"), row.name


def table_lines(
    rows: Sequence[LockRow], fields: Sequence[str], grouping: LockGrouping, *, header: bool, depth: int
) -> Iterator[str]:
    """`depth` frames of a caller's stack follow its row."""
    width = 16 if grouping is LockGrouping.ADDRESS else 10
    if header:
        titles = "".join(f"{FIELDS[name].title:>{10 if name == 'contended' else 12}} " for name in fields)
        yield "{}  {:>{width}}   {}\n\n".format(titles, *_LAST_TITLES[grouping], width=width)
    for row in rows:
        values = ((name, FIELDS[name].value(row.lengths)) for name in fields)
        cells = "".join(f"{value:10} " if name == "contended" else f"{_time(value)} " for name, value in values)
        key, name = _last_cells(row, grouping)
        suffix = f" ({row.type})" if grouping is LockGrouping.ADDRESS else ""
        yield f"{cells}  {key:>{width}}   {one_line(name)}{suffix}\n"
        yield from (f"\t\t\t{address:#x}  {one_line(name)}\n" for address, name in row.stack[:depth])


def separated_lines(
    rows: Sequence[LockRow], fields: Sequence[str], grouping: LockGrouping, separator: str, *, header: bool, depth: int
) -> Iterator[str]:
    has_type, has_stack = grouping is LockGrouping.ADDRESS, depth and grouping is LockGrouping.CALLER
    if header:
        titles = [*(FIELDS[name].title for name in fields), *_LAST_TITLES[grouping]]
        titles += ["type"] if has_type else ["stacktrace"] if has_stack else []
        yield "# output: " + f"{separator} ".join(titles) + "\n"
    for row in rows:
        cells = [*(str(FIELDS[name].value(row.lengths)) for name in fields), *_last_cells(row, grouping)]
        stack = " : ".join(f"{address:#x} {name}" for address, name in row.stack[:depth])
        cells += [row.type] if has_type else [stack] if has_stack else []
        yield f"{separator} ".join(table_cell(cell, separator) for cell in cells) + "\n"
