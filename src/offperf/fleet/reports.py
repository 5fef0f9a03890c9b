"""Reports as plain data, and their sum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.build import build_report
from offperf.analysis.report.figures import WITH_CALLEES, Figure
from offperf.analysis.report.layout import DEFAULT_SORT, spelled_out
from offperf.analysis.report.matching import match_rows
from offperf.analysis.report.options import GraphOptions, GraphStyle, Mode, ReportOptions
from offperf.analysis.report.table import EventTotals, Layout, Report, Table
from offperf.fleet.exports import with_event
from offperf.fleet.graphs import RowStacks, merged_graphs, row_stacks, sum_row_stacks
from offperf.model.columns import U64, sum_by_id
from offperf.resolve.profile import ResolvedProfile


class EventSum(NamedTuple):
    table: Table
    """Without its graphs and places, which would keep the whole recording in memory."""
    stacks: RowStacks | None


class ReportSum(NamedTuple):
    events: list[EventSum]
    layout: Layout
    lost_samples: int


class ReportWork(NamedTuple):
    """Sums the reports of recordings, a table for each name of an event."""

    options: ReportOptions

    @classmethod
    def asking(cls, options: ReportOptions) -> "ReportWork":
        """Fills in what a single report would choose by looking at its recording."""
        mode, sort = options.mode or Mode.SAMPLES, options.sort
        if sort is None and (options.fields or "+").startswith("+"):
            sort = DEFAULT_SORT[mode]
        elif sort is not None:
            sort = spelled_out(sort, DEFAULT_SORT[mode])
        return cls(options._replace(mode=mode, sort=sort, group=False))

    def summarise(self, profile: ResolvedProfile, number: int) -> ReportSum:
        chosen = with_event(profile, self.options.query)
        # Without the event there are no rows, and the keys that need it would only get the recording left out.
        plain = ReportOptions(sort="comm", children=False, graph=GraphOptions(GraphStyle.NONE))
        report = build_report(chosen or profile, self.options if chosen else plain)
        events = [
            EventSum(
                table._replace(graphs=None, places=None), row_stacks(table, table.graphs) if table.graphs else None
            )
            for table in report.tables
            if chosen
        ]
        return ReportSum(events, report.layout, report.lost_samples)

    def combine(self, parts: Sequence[ReportSum]) -> ReportSum:
        by_name: dict[str, list[EventSum]] = {}
        for event in (event for part in parts for event in part.events):
            by_name.setdefault(event.table.title, []).append(event)
        # A recording without stacks has no column of Children.
        layout = max(parts, key=lambda part: (bool(part.events), len(part.layout.shown))).layout
        return ReportSum(list(map(_summed, by_name.values())), layout, sum(part.lost_samples for part in parts))

    def report(self, total: ReportSum) -> Report:
        """`total` comes from `combine`."""
        children = any(isinstance(column, Figure) and column.quantity == "children" for column in total.layout.shown)
        children &= any("children" in table.sums for table, _ in total.events)
        tables = []
        for table, stacks in total.events:
            if children:
                as_self = {name: table.sums[own] for name, own in WITH_CALLEES.items() if own in table.sums}
                table = table._replace(sums=as_self | table.sums)
            if stacks is not None:
                table = table._replace(
                    graphs=merged_graphs(stacks, table, outermost_first=self.options.outermost_first)
                )
            tables.append(table.take(table.order(total.layout.sorted_by)))
        return Report(tables, total.layout, self.options, total.lost_samples)


def _or_self(table: Table, quantity: str) -> U64:
    """Without stacks, nothing is known to be called, and Children is Self."""
    sums: U64 = table.sums.get(quantity, table.sums[WITH_CALLEES.get(quantity, "period")])[0]
    return sums


def _summed(events: list[EventSum]) -> EventSum:
    tables = [event.table for event in events]
    keys, row_of, size = match_rows(tables, by_label=True)
    rows = np.concatenate(row_of)
    sums = {
        quantity: sum_by_id(rows, np.concatenate([_or_self(table, quantity) for table in tables]), size)[None]
        for quantity in dict.fromkeys(quantity for table in tables for quantity in table.sums)
    }
    title, totals = tables[0].title, [table.events[0] for table in tables]
    total = EventTotals(0, title, sum(one.samples for one in totals), sum(one.period for one in totals))
    total = total._replace(latency=sum(one.latency for one in totals))
    merged = Table(title, [total], keys, sums, np.arange(size))
    stacks = [(event.stacks, own) for event, own in zip(events, row_of, strict=True) if event.stacks is not None]
    return EventSum(merged, sum_row_stacks(stacks, merged) if stacks else None)
