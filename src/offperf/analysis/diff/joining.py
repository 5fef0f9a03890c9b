"""Joins the tables that one event has in each recording, and estimates how each row and the total changed."""

from itertools import islice

import numpy as np

from offperf.analysis.diff.options import DiffOptions
from offperf.analysis.diff.result import DiffTable, Side
from offperf.analysis.diff.runs import Runs
from offperf.analysis.diff.statistics import RunPeriods, estimate_change, estimate_total
from offperf.analysis.report.matching import match_rows
from offperf.analysis.report.table import Table
from offperf.model.columns import I32, Mask, sum_by_id
from offperf.perfdata.recording import Event


def joined(event: Event, tables: list[list[Table]], runs: Runs, options: DiffOptions, rate: float) -> DiffTable:
    """One event's table. `tables` has those of each side's runs, and `rate` is each side's false alarm rate."""
    every = [table for side in tables for table in side]
    matched = match_rows(every, by_label=False)
    is_filtered = any(int(table.sums["period"][0].sum()) != table.events[0].period for table in every)
    row_maps = iter(matched.row_of)
    sides: list[Side] = []
    periods: list[RunPeriods] = []
    for own in tables:
        side, measured = _side(own, list(islice(row_maps, len(own))), matched.size, options)
        if sides and own:
            total = estimate_total(_totals(tables[0], periods[0]), _totals(own, measured), rate)
            side = side._replace(change=estimate_change(periods[0], measured, rate), total_change=total)
        sides.append(side)
        periods.append(measured)
    in_nanoseconds = event.attr.is_clock and options.query.weight is None
    result = DiffTable(event.name, matched.keys, sides, sides[0].total, event, in_nanoseconds, is_filtered)
    for index, change in result.changes():
        if options.matches_names and result.regressed(change, 0).any():
            from offperf.analysis.diff.moved_cost import with_moves

            sides[index] = with_moves(
                result, index, runs, (periods[0], periods[index]), rate, children=options.children
            )
    return result


def _side(tables: list[Table], row_of: list[I32], size: int, options: DiffOptions) -> tuple[Side, RunPeriods]:
    period, own, samples = np.zeros((3, len(tables), size), np.uint64)
    squares = np.zeros((len(tables), size))
    for run, (table, rows) in enumerate(zip(tables, row_of, strict=True)):
        for sums, name in (
            (period, "children" if options.children else "period"),
            (own, "period"),
            (samples, "samples"),
        ):
            sums[run] = sum_by_id(rows, np.ascontiguousarray(table.sums[name][0]), size)
        squares[run] = np.bincount(rows, table.squares, size)
    count = max(len(tables), 1)
    total = (sum(table.events[0].period for table in tables) + count // 2) // count
    mean, own_mean = ((sums.sum(axis=0) + count // 2) // count for sums in (period, own))
    side = Side(len(tables), total, mean, own_mean, samples.sum(axis=0), _rows_present(row_of, size))
    return side, RunPeriods(period.astype(np.float64), squares)


def _totals(tables: list[Table], rows: RunPeriods) -> RunPeriods:
    """With Children the rows count a sample many times, so their squares are scaled down to count it once."""
    total = np.array([[table.sums["period"][0].sum()] for table in tables], np.float64)
    counted, squares = (values.sum(axis=1, keepdims=True) for values in rows)
    return RunPeriods(total, squares * total / np.maximum(counted, 1))


def _rows_present(row_of: list[I32], size: int) -> Mask:
    present = np.zeros(size, bool)
    for rows in row_of:
        present[rows] = True
    return present
