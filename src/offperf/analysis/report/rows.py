"""Sums items into the rows of one table."""

from collections.abc import Sequence

import numpy as np

from offperf import _native
from offperf.analysis.report.call_graph import CallGraphs
from offperf.analysis.report.events import EventGroup
from offperf.analysis.report.figures import Figure
from offperf.analysis.report.items import Items
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.places import Places
from offperf.analysis.report.table import EventTotals, Layout, Table
from offperf.model.columns import F64, I32, I64, NO_ID, U64, group_rows, sum_by_id


class Rows:
    """Numbered as they first appear, which is what `Table.origin` refers to."""

    def __init__(self, found: Observations, items: Items, group: EventGroup) -> None:
        self._found, self._items, self._group, self._options = found, items, group, found.options
        self._member = np.searchsorted(group.events, items.first.of(found.profile.samples.event)).astype(np.int32)
        self._of_item, self._first_item, self._position, self._depth, self._children = _native.credit_rows(
            items.chains, self._options.outermost_first, self._member, len(group.events)
        )
        self.size = len(self._first_item)
        self.origins = items.first.take(self._first_item)
        """The observation that each row began with."""

    def table(self, keys: Sequence[SortKey], layout: Layout, *, children: bool, graphs: bool) -> Table:
        sums, places, totals = self._sums(layout), self._places(), self._totals()
        if children:
            sums["children"] = self._children.reshape(self.size, len(totals)).T
        columns = {key.name: key.column(self.origins, places, sums["samples"][0]) for key in keys}
        call_graphs = self._graphs(totals[0].period) if graphs else None
        table = Table(self._group.title, totals, columns, sums, np.arange(self.size), call_graphs, self._group.in_group)
        table = table._replace(places=places)
        if self._options.squares:
            table = table._replace(squares=self._squares())
        sort_event = self._options.group_sort_index
        order = table.order(layout.sorted_by, sort_event)
        if graphs and children and not sort_event and getattr(layout.sorted_by[0], "quantity", None) == "children":
            order = self._callers_beside_callees(table, order)
        return table.take(order)

    def _sums(self, layout: Layout) -> dict[str, U64]:
        chains, counted, events = self._items.chains, self._of_item >= 0, len(self._group.events)
        slots = (self._member * self.size + self._of_item)[counted]
        amounts = {"period": chains.period, "samples": chains.samples}
        for figure in layout.shown:
            if isinstance(figure, Figure) and figure.quantity not in (*amounts, "children"):
                amounts[figure.quantity] = self._items.groups.sum(self._found.quantity(figure.quantity))
        return {
            name: sum_by_id(slots, amount[counted], events * self.size).reshape(events, self.size)
            for name, amount in amounts.items()
        }

    def _squares(self) -> F64:
        """Squares overflow 64 bits, so they are credited as fractions of their total."""
        groups, periods = self._items.groups, self._found.period
        if len(periods) and periods.min() == periods.max():
            squares = self._items.chains.samples * float(periods[0]) ** 2
        else:
            squares = np.bincount(groups.of_row, np.square(periods, dtype=float), groups.size).astype(float)
        unit = max(float(squares.sum()) / 2**62, 1.0)
        chains = self._items.chains._replace(period=np.ceil(squares / unit).astype(np.uint64))
        credited = _native.credit_rows(chains, self._options.outermost_first, np.zeros_like(self._member), 1)[-1]
        return np.asarray(credited * unit, np.float64)

    def _totals(self) -> list[EventTotals]:
        def by_event(amounts: U64) -> list[int]:
            amounts = np.where(self._of_item >= 0, amounts, np.uint64(0)) if self._options.relative else amounts
            sums: list[int] = sum_by_id(self._member, amounts, len(self._group.events)).tolist()
            return sums

        group, chains = self._group, self._items.chains
        return list(map(EventTotals, group.events, group.names, by_event(chains.samples), by_event(chains.period)))

    def _places(self) -> Places:
        """The place that each row began with."""
        items, chains, from_frame = self._items, self._items.chains, self._position >= 0
        own = items.own_place[self._first_item]
        chosen = own.copy()
        chosen[from_frame] = items.first_frame_place + chains.frames[self._position[from_frame]]
        places = items.places.take(chosen)
        # A frame in no mapping is given the mode of the one before it, or its sample's (fill_callchain_info).
        rows = np.flatnonzero(from_frame & (places.binary < 0))
        places.cpu_mode[rows] = items.places.cpu_mode[own[rows]]
        at, stack = self._position[rows], chains.stack[self._first_item[rows]]
        while len(rows):
            at = at + (1 if self._options.outermost_first else -1)
            inside = (chains.starts[stack] <= at) & (at < chains.starts[stack + 1])
            rows, at, stack = rows[inside], at[inside], stack[inside]
            before = items.frames.take(chains.frames[at])
            mapped = before.binary >= 0
            places.cpu_mode[rows[mapped]] = before.cpu_mode[mapped]
            rows, at, stack = rows[~mapped], at[~mapped], stack[~mapped]
        return places

    def _graphs(self, total_period: int) -> CallGraphs:
        """A group's rows show the stacks of its leader."""
        chains, from_frame = self._items.chains, self._position >= 0
        row_key: I32 = chains.own_key[self._first_item]
        row_key[from_frame] = chains.key_of_frame[chains.frames[self._position[from_frame]]]
        leaders = chains._replace(stack=np.where(self._member == 0, chains.stack, NO_ID))
        return CallGraphs(leaders, self._items.frames, chains.context[self._first_item], row_key, total_period)

    def _callers_beside_callees(self, table: Table, order: I64) -> I64:
        """Of one thread's rows with equal Children, callers go above their callees, or below them in callee order."""
        threads = self.origins.of(self._found.profile.samples.thread)[order]
        depth = (-self._depth if self._options.outermost_first else self._depth)[order]
        tie = group_rows(table.sums["children"][0][order], threads).of_row
        arranged = np.empty_like(order)
        arranged[np.argsort(tie, kind="stable")] = order[np.lexsort((depth, tie))]
        return arranged
