"""A report table as lines that fold: rows, the levels of a hierarchy, and each row's callees and callers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from offperf.analysis.report.call_graph import CallNode
from offperf.analysis.report.figures import Figure
from offperf.analysis.report.hierarchy import HierarchyLevel, split_into_levels
from offperf.analysis.report.options import GraphOrder, GraphStyle
from offperf.analysis.report.table import Report, Table
from offperf.model.columns import I64, NO_ID
from offperf.tui.cells import contains

_NAME_KEYS = ("symbol", "inline", "function", "symoff", "symbol_from", "symbol_to")
_SECTIONS = {GraphOrder.CALLER: "calls", GraphOrder.CALLEE: "called by"}
MAX_UNFOLDED_ROWS = 200


@dataclass(slots=True, eq=False)
class Row:
    depth: int
    row: int
    """In the table of its level."""
    below: "list[Entry] | None" = None
    is_open: bool = False


@dataclass(slots=True, eq=False)
class Call:
    """A frame in a row's tree, or with no frame the heading of a tree."""

    depth: int
    label: str
    frame: int = NO_ID
    node: CallNode | None = None
    """None where the frame just continues the one above, with the same cost."""
    base: int = 0
    """The period of which its percentage is a share."""
    below: "list[Entry] | None" = None
    is_open: bool = False


Entry = Row | Call


class Outline:
    """`entries` are the lines in sight. What lies below an entry is worked out when it is first opened."""

    def __init__(
        self, report: Report, table: Table, sort: Figure | str | None, search: str, percent_limit: float
    ) -> None:
        self.report, self.search = report, search
        self.sorted_by = [sort, *report.layout.sorted_by] if sort else report.layout.sorted_by
        names = [keys for level in report.layout.levels if (keys := [key for key in level if key in table.keys])]
        if report.options.hierarchy and names:
            table = table.take(_matching(table, search)) if search else table
            self.levels = split_into_levels(table, names, self.sorted_by, report.options.group_sort_index)
        else:
            order = table.order(self.sorted_by, report.options.group_sort_index) if sort else np.arange(table.size)
            order = order[np.isin(order, _matching(table, search))] if search else order
            keys = [key for key in report.layout.shown if isinstance(key, str) and key in table.keys]
            self.levels = [HierarchyLevel(keys, table, {0: order.tolist()})]
        self.table = table
        self._reaches = [level.table.reaches(percent_limit).tolist() for level in self.levels]
        self.roots = self._rows(0, 0)
        self.entries: list[Entry] = list(self.roots)

    def is_leaf_row(self, entry: Row) -> bool:
        return entry.depth == len(self.levels) - 1

    def can_open(self, entry: Entry) -> bool:
        if entry.below is not None:
            return bool(entry.below)
        if isinstance(entry, Row):
            return not self.is_leaf_row(entry) or self.table.graphs is not None
        return entry.node is not None and (len(entry.node.frames) > 1 or bool(entry.node.children))

    def row_above(self, index: int) -> Row:
        """The row that the line belongs to."""
        return next(entry for at in range(index, -1, -1) if isinstance(entry := self.entries[at], Row))

    def table_row(self, entry: Row) -> int:
        """The row of `table` that stands for it: for a level of a hierarchy, the first beneath."""
        row = entry.row
        for level in self.levels[entry.depth + 1 :]:
            row = level.below[row][0]
        return row

    def keys_of(self, entry: Row) -> list[str]:
        return [key for level in self.levels[: entry.depth + 1] for key in level.keys]

    def line_like(self, other: "Outline", index: int) -> int:
        """That of the row which reads as the one that a line of another outline belongs to; 0 if there is none."""
        row = other.row_above(index).row
        shared = [key for key in reversed(other.table.keys) if key in self.table.keys]
        wanted = [(self.table.keys[key].labels, other.table.keys[key].labels[row]) for key in shared]
        rows = ((at, entry.row) for at, entry in enumerate(self.entries) if isinstance(entry, Row))
        return next((at for at, own in rows if all(labels[own] == label for labels, label in wanted)), 0)

    def line_after_folding(self, index: int, entries: list[Entry]) -> int:
        """Where a line is among new `entries` or, if it is out of sight there, the line that it lies below."""
        depth = None
        for entry in self.entries[index::-1]:
            if depth is None or entry.depth < depth:
                if entry in entries:
                    return entries.index(entry)
                depth = entry.depth
        return 0

    def unfold(self, entries: Sequence[Entry], *, wholly: bool) -> list[Entry]:
        """Returns the new `entries`; this may run beside the drawing of the old ones."""
        to_do, rows = list(entries), 0
        for entry in to_do:
            rows += isinstance(entry, Row) and self.is_leaf_row(entry)
            if self.can_open(entry) and not (isinstance(entry, Row) and rows > MAX_UNFOLDED_ROWS):
                if entry.below is None:
                    entry.below = self._below(entry)
                entry.is_open = bool(entry.below)
                to_do += entry.below if wholly else []
        return self._in_sight()

    def fold(self, entries: Sequence[Entry]) -> list[Entry]:
        for entry in entries:
            entry.is_open = False
        return self._in_sight()

    def _in_sight(self) -> list[Entry]:
        lines: list[Entry] = []
        to_do = self.roots[::-1]
        while to_do:
            lines.append(entry := to_do.pop())
            if entry.is_open and entry.below:
                to_do += entry.below[::-1]
        return lines

    def _rows(self, depth: int, parent: int) -> list[Entry]:
        reaches = self._reaches[depth]
        return [Row(depth, row) for row in self.levels[depth].below.get(parent, ()) if reaches[row]]

    def _below(self, entry: Entry) -> list[Entry]:
        if isinstance(entry, Row):
            return list(self._trees(entry)) if self.is_leaf_row(entry) else self._rows(entry.depth + 1, entry.row)
        if entry.node is None or self.table.graphs is None:
            return []
        rest = entry.node.frames[1:]
        run = [Call(entry.depth + 1, *pair) for pair in zip(self.table.graphs.labels(rest), rest, strict=True)]
        return [*run, *self._branches(entry.node.children, entry.depth + 1, entry.node.period)]

    def _branches(self, nodes: list[CallNode], depth: int, parent_period: int) -> list[Entry]:
        graphs, is_fractal = self.table.graphs, self.report.options.graph.style is GraphStyle.FRACTAL
        base = parent_period if is_fractal else self.table.events[0].period
        labels = graphs.labels([node.frames[0] for node in nodes]) if graphs else []
        return [Call(depth, label, node.frames[0], node, base) for label, node in zip(labels, nodes, strict=True)]

    def _trees(self, entry: Row) -> Iterator[Entry]:
        table, options = self.table, self.report.options
        if table.graphs is None or table.places is None:
            return
        origin = table.origin[entry.row : entry.row + 1]
        # The threshold counts from the row, so that a small row has a tree too.
        share = table.percent("children" if "children" in table.sums else "period")[entry.row] / 100
        graph = options.graph._replace(style=GraphStyle.GRAPH, threshold=options.graph.threshold * share)
        own = table.places.function[origin[0]] if "symbol" in table.keys else None
        for order in _SECTIONS if options.outermost_first else reversed(_SECTIONS):
            if order is GraphOrder.CALLER and "children" not in table.sums:
                continue
            root = table.graphs.trees(origin, graph._replace(order=order), rooted=True)[0]
            nodes = []
            for node in root.children:
                if table.graphs.names.function_of_frame[node.frames[0]] != own:
                    nodes.append(node)
                else:  # The row itself, which needs no second line.
                    nodes += [node._replace(frames=node.frames[1:])] if node.frames[1:] else node.children
            if nodes:
                nodes.sort(key=lambda node: -node.period)
                below = self._branches(nodes, entry.depth + 2, root.period)
                yield Call(entry.depth + 1, _SECTIONS[order], below=below, is_open=True)


def _matching(table: Table, search: str) -> I64:
    """In the names of functions, or where there are none in every column."""
    columns = [table.keys[key] for key in _NAME_KEYS if key in table.keys] or list(table.keys.values())
    found = {row for column in columns for row, label in enumerate(column.labels) if contains(search, label)}
    return np.array(sorted(found), np.int64)
