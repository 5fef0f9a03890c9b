"""Sums items into the rows of one table."""

from collections.abc import Sequence

import numpy as np

from offperf.analysis.report.call_graph import CallGraphs, RowTree
from offperf.analysis.report.events import EventGroup
from offperf.analysis.report.figures import WITH_CALLEES, own_quantities
from offperf.analysis.report.frame_names import PlaceNames
from offperf.analysis.report.items import Items
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.places import Places
from offperf.analysis.report.table import EventTotals, Layout, Table
from offperf.model.columns import F64, I64, U64, group_rows, look_up, sum_by_id


class Rows:
    """Builds one table. Rows are numbered as they first appear; `Table.origin` keeps those numbers after sorting."""

    def __init__(self, found: Observations, items: Items, group: EventGroup, names: PlaceNames | None) -> None:
        """`names` are for call graphs, if the table is to have them."""
        self._found, self._items, self._group, self._options = found, items, group, found.options
        self._names = names
        self._member = np.searchsorted(group.events, items.first.rows.event).astype(np.int32)
        self._tree = RowTree(items.stacks, names)
        self.size = len(self._tree.first_item)
        self.origins = items.first.take(self._tree.first_item)
        """The observation that each row began with."""

    def table(self, keys: Sequence[SortKey], layout: Layout, *, children: bool) -> Table:
        amounts = self._amounts(layout)
        sums, places, totals = self._sums(amounts), self._places(), self._totals(amounts)
        for quantity, own in WITH_CALLEES.items():
            if children and own in amounts:
                members = range(len(totals))
                sums[quantity] = np.array([self._tree.credit(self._of_member(amounts[own], at)) for at in members])
        columns = {key.name: key.column(self.origins, places, sums["samples"][0]) for key in keys}
        graphs = self._graphs(totals[0].period)
        table = Table(self._group.title, totals, columns, sums, np.arange(self.size), graphs, self._group.in_group)
        table = table._replace(places=places, squares=self._squares() if self._options.squares else None)
        sort_event = self._options.group_sort_index
        order = table.order(layout.sorted_by, sort_event)
        leading = getattr(layout.sorted_by[0], "quantity", "")
        if graphs and children and not sort_event and leading in WITH_CALLEES:
            order = self._callers_beside_callees(table.sums[leading][0], order)
        return table.take(order)

    def _of_member(self, amounts: U64, member: int) -> U64:
        return np.where(self._member == member, amounts, np.uint64(0))

    def _amounts(self, layout: Layout) -> dict[str, U64]:
        """By quantity, what each item has of it."""
        amounts = {"period": self._items.stacks.period, "samples": self._items.stacks.samples}
        for name in own_quantities(layout.shown) - amounts.keys():
            amounts[name] = self._items.groups.sum(self._found.rows.extra[name])
        return amounts

    def _sums(self, amounts: dict[str, U64]) -> dict[str, U64]:
        counted, events = self._tree.row_of_item >= 0, len(self._group.events)
        slots = (self._member * self.size + self._tree.row_of_item)[counted]
        return {
            name: sum_by_id(slots, amount[counted], events * self.size).reshape(events, self.size)
            for name, amount in amounts.items()
        }

    def _squares(self) -> F64:
        """Squares overflow 64 bits, so they are credited as fractions of their total."""
        groups = self._items.groups
        squares = np.bincount(groups.of_row, self._found.rows.extra["squares"], groups.size).astype(float)
        unit = max(float(squares.sum()) / 2**62, 1.0)
        return np.asarray(self._tree.credit(np.ceil(squares / unit).astype(np.uint64)) * unit, np.float64)

    def _totals(self, of_items: dict[str, U64]) -> list[EventTotals]:
        def by_event(amounts: U64) -> list[int]:
            amounts = (
                np.where(self._tree.row_of_item >= 0, amounts, np.uint64(0)) if self._options.relative else amounts
            )
            sums: list[int] = sum_by_id(self._member, amounts, len(self._group.events)).tolist()
            return sums

        totals = (by_event(of_items[name]) for name in ("samples", "period", "latency") if name in of_items)
        return list(map(EventTotals, self._group.events, self._group.names, *totals))

    def _places(self) -> Places:
        """The place that each row began with."""
        items, frame = self._items, look_up(self._items.stacks.tree.frame, self._tree.first_node)
        return items.places.take(np.where(frame < 0, items.own_place[self._tree.first_item], items.own_places + frame))

    def _graphs(self, total_period: int) -> CallGraphs | None:
        """A group's rows show the stacks of its leader."""
        if self._names is None:
            return None
        stacks = self._items.stacks
        leaders = stacks._replace(period=self._of_member(stacks.period, 0), samples=self._of_member(stacks.samples, 0))
        rows = np.arange(self.size, dtype=np.int32)
        return CallGraphs(self._tree, leaders, self._names, rows, total_period, self._options.outermost_first)

    def _callers_beside_callees(self, children: U64, order: I64) -> I64:
        """Of one thread's rows with equal Children, callers go above their callees, or below them in callee order."""
        threads = self._found.profile.threads.tid[self.origins.rows.thread[order]]
        depth = (-self._tree.height if self._options.outermost_first else self._tree.depth)[order]
        tie = group_rows(children[order], threads).of_row
        arranged = np.empty_like(order)
        arranged[np.argsort(tie, kind="stable")] = order[np.lexsort((depth, tie))]
        return arranged
