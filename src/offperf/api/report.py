"""The rows that `Profile.report` returns."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from offperf.analysis.report.figures import LATENCIES
from offperf.analysis.report.options import GraphOptions, GraphOrder, Mode
from offperf.analysis.report.table import Table, value_columns
from offperf.api.tabular import TabularRows
from offperf.model.errors import unknown_name

ModeName: TypeAlias = Literal["samples", "branches", "memory"]


class Call(NamedTuple):
    """One function in a row's call tree."""

    name: str
    period: int
    samples: int
    calls: list["Call"]
    """Its own callers or callees, the heaviest first."""


class NamedRow:
    """A row whose cells are its attributes."""

    __slots__ = ("_columns", "_index")

    def __init__(self, columns: dict[str, list[Any]], index: int) -> None:
        self._columns = columns
        self._index = index

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        column = self._columns.get("symbol" if name == "sym" else name)
        if column is None:
            raise AttributeError(f"this row has no '{name}'; it has {', '.join(self._columns)}")
        return column[self._index]

    def __dir__(self) -> list[str]:
        return [*self._columns, *(name for name in dir(type(self)) if not name.startswith("_"))]

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"

    def as_dict(self) -> dict[str, Any]:
        return {name: column[self._index] for name, column in self._columns.items()}


class Row(NamedRow):
    """Has an attribute for each sort key, and `event`, `period`, `samples` and `overhead` (in percent).

    With call stacks there are also `children_period` and `children` (in percent), which include the callees.
    With `latency=True` there are `latency` and `latency_children`, in percent.
    """

    __slots__ = ("_table",)

    def __init__(self, table: Table, columns: dict[str, list[Any]], index: int) -> None:
        super().__init__(columns, index)
        self._table = table

    def callers(self, threshold: float = 0.0) -> list[Call]:
        """The tree of who called this row, without branches under `threshold` percent of the event."""
        return self._calls(GraphOptions(threshold=threshold, order=GraphOrder.CALLEE))

    def callees(self, threshold: float = 0.0) -> list[Call]:
        """The tree of what this row called. It needs a report with Children."""
        return self._calls(GraphOptions(threshold=threshold, order=GraphOrder.CALLER))

    def _calls(self, options: GraphOptions) -> list[Call]:
        graphs = self._table.graphs
        if graphs is None:
            return []
        top: list[Call] = []
        (root,) = graphs.trees(self._table.origin[[self._index]], options, rooted=True)
        pending = [(node, top) for node in reversed(root.children)]
        while pending:
            node, siblings = pending.pop()
            for name in graphs.labels(node.frames):
                siblings.append(Call(name, node.period, node.samples, []))
                siblings = siblings[-1].calls
            pending += [(child, siblings) for child in reversed(node.children)]
        # A row that is one function is the root of its own tree.
        is_one_function = graphs.begins_with_row and self._table.keys.keys() & {"symbol", "inline"}
        return top[0].calls if len(top) == 1 and is_one_function else top


class Report(TabularRows[Row]):
    """Rows in the order that the command prints them."""

    def __init__(self, tables: list[Table], percent_limit: float) -> None:
        self._tables = tables = [table.take(np.flatnonzero(table.reaches(percent_limit))) for table in tables]
        parts = [_columns(table) for table in tables]
        rows = [
            Row(table, columns, index)
            for table, columns in zip(tables, parts, strict=True)
            for index in range(table.size)
        ]
        super().__init__(parts, rows)

    def __repr__(self) -> str:
        return f"<offperf.Report: {len(self)} rows of {', '.join(self.total_period) or 'no event'}>"

    @property
    def total_period(self) -> dict[str, int]:
        """By event: what the percentages are shares of."""
        return {event.name: event.period for table in self._tables for event in table.events}

    @property
    def total_samples(self) -> dict[str, int]:
        return {event.name: event.samples for table in self._tables for event in table.events}


def _columns(table: Table) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"event": [table.events[0].name] * table.size} | value_columns(table.keys)
    columns["overhead"] = table.percent().tolist()
    columns["period"] = table.sums["period"][0].tolist()
    columns["samples"] = table.sums["samples"][0].tolist()
    if "children" in table.sums:
        columns["children"] = table.percent("children").tolist()
        columns["children_period"] = table.sums["children"][0].tolist()
    for quantity in LATENCIES:
        if quantity in table.sums:
            columns[quantity] = table.percent(quantity).tolist()
    return columns


def mode_of(name: str | None) -> Mode | None:
    modes = {mode.value: mode for mode in Mode}
    if name is not None and name not in modes:
        raise unknown_name("mode", name, modes)
    return None if name is None else modes[name]
