"""Why a row grew: the lines that took the cost, and the callers that brought it."""

from collections.abc import Iterator
from typing import NamedTuple

from offperf.analysis.annotate.source_view import FunctionKey
from offperf.analysis.diff.function_lines import LineChange
from offperf.analysis.diff.options import Gate
from offperf.analysis.diff.result import FUNCTION_KEYS, Comparison, DiffTable, Regression
from offperf.analysis.function_names import whole_function

_MOST_EXPLAINED = 10
_MOST_LINES, _MOST_CALLERS = 3, 2
_LEAST_PART = 0.1
_WITHOUT_A_GATE = 1.0


class Growth(NamedTuple):
    regression: Regression
    lines: list[tuple[LineChange, int]]
    """Each with how much it grew, the most first."""
    callers: list[tuple[str, int]]


class Judgement(NamedTuple):
    """What a gate is asked, and why rows fail it."""

    fail_above: float | None
    gate: Gate
    growths: list[Growth]

    def growths_in(self, table: DiffTable, side: int) -> list[Growth]:
        return [one for one in self.growths if one.regression.table is table and one.regression.side == side]


def explained(comparison: Comparison, percent: float | None) -> list[Growth]:
    """The largest rows that fail a gate at `percent`, where there is something to say."""
    return list(_growths(comparison, _WITHOUT_A_GATE if percent is None else percent))


def _growths(comparison: Comparison, percent: float) -> Iterator[Growth]:
    children = comparison.options.children
    for regression in comparison.grown_rows(percent)[:_MOST_EXPLAINED]:
        table, side, row, _ = regression
        if row is None or not (function := function_of_row(comparison, table, side, row)):
            continue
        # A row that a further key sets apart is only a part of its function, whose lines would mislead.
        names = table.function_names()
        if names.count(names[row]) > 1 and table.keys.keys() - {"dso", *FUNCTION_KEYS}:
            continue
        change = comparison.runs.function_change(function, table.recorded_event, side)
        lines = [
            (line, line.after.total - line.before.total if children else line.after.own - line.before.own)
            for line in change.lines
            if line.file and line.after_line
        ]
        callers = [
            (caller.function.name, caller.after - caller.before if children else caller.own_growth)
            for caller in change.callers
            if caller.function.name
        ]
        least = _LEAST_PART * (int(table.sides[side].period[row]) - int(table.sides[0].period[row]))
        lines = sorted((one for one in lines if one[1] >= least), key=lambda one: -one[1])
        callers = sorted((one for one in callers if one[1] >= least), key=lambda one: -one[1])
        if lines or callers:
            yield Growth(regression, lines[:_MOST_LINES], callers[:_MOST_CALLERS])


def function_of_row(comparison: Comparison, table: DiffTable, side: int, row: int) -> FunctionKey | None:
    if not (name := table.function_names()[row]):
        return None
    if "dso" in table.keys:
        return FunctionKey(table.keys["dso"].values[row], whole_function(name))
    runs = (run for one in (side, 0) for run in comparison.runs.with_lines(one, table.recorded_event))
    return next((key for run in runs for key in run.views.functions() if key.name == whole_function(name)), None)
