"""The frame that perf's diff puts around its tables, and its own columns."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offperf.analysis.diff.matches import Match
from offperf.analysis.diff.options import Compute, DiffOptions
from offperf.analysis.diff.result import Comparison, DiffTable
from offperf.model.escaping import one_line
from offperf.text.diff.changes import change_cells, change_summary, growth_parts, match_parts, table_matches
from offperf.text.report_table import TableStyle, TextColumn, key_column

if TYPE_CHECKING:
    from offperf.analysis.diff.growth import Growth

_TITLES = {
    Compute.DELTA: ("Delta", 7),
    Compute.DELTA_ABS: ("Delta Abs", 7),
    Compute.RATIO: ("Ratio", 14),
    Compute.WEIGHTED: ("Weighted diff", 14),
}
_PERIOD_WIDTH = 14
_FORMULA_WIDTH = 70
_MOST_MATCHES = 8
_MAX_SOURCE_LENGTH = 100


class DiffStyle(NamedTuple):
    table: TableStyle = TableStyle()
    periods: bool = False
    formula: bool = False
    in_units: bool = False
    """Whether changes read as in `+118 ms`."""


def diff_text(comparison: Comparison, style: DiffStyle, growths: Sequence["Growth"] = ()) -> Iterator[str]:
    """The text of a comparison. Each of `growths` becomes comment lines under its row."""
    options, quiet = comparison.options, style.table.quiet
    tables = comparison.tables
    if options.compute is Compute.CHANGE:
        tables = [table for table in tables if table.size]
    for number, table in enumerate(tables):
        if not quiet:
            yield ("\n" if number else "") + f"# Event '{one_line(table.event)}'\n#\n"
            if options.verbose or sum(map(len, comparison.paths)) > 2:
                yield _data_files(comparison.paths)
            if options.compute is Compute.CHANGE:
                yield "".join(f"# {line}\n" for line in change_summary(table, options, in_units=style.in_units)) + "#\n"
            if matches := table_matches(table, comparison.matches):
                yield _matches(matches, len(matches) if options.verbose else _MOST_MATCHES)
        columns = _Figures(table, options, style).columns() + _key_columns(table, options, style.table)
        gap = style.table.separator or "  "
        if not quiet:
            yield f"# {gap.join(column.header for column in columns)}\n"
            if not style.table.separator:
                yield f"# {gap.join('.' * column.width for column in columns)}\n#\n"
        margin = "" if style.table.separator else gap
        lines = [f"{margin}{gap.join(row)}\n" for row in zip(*(column.cells for column in columns), strict=True)]
        for growth in growths:
            if growth.regression.table is table and growth.regression.row is not None:
                lines[growth.regression.row] += _growth(growth, sum(column.width + 2 for column in columns[:2]), style)
        yield "".join(lines)


def _matches(matches: list[Match], limit: int) -> str:
    lines = ["{}: {} -> {}".format(*match_parts(match)) for match in matches[:limit]]
    lines += [f"{len(matches) - limit} more were matched; -v lists them."] if len(matches) > limit else []
    return "".join(f"# {line}\n" for line in lines) + "#\n"


def _growth(growth: "Growth", width: int, style: DiffStyle) -> str:
    """The amounts end at `width`, under their row's."""
    lead = f"[{growth.regression.side}] " if len(growth.regression.table.sides) > 2 else ""
    parts = growth_parts(growth, in_units=style.in_units)
    lines = (f"#{amount:>{width - 1}}  {lead}{where}  {text[:_MAX_SOURCE_LENGTH]}" for amount, where, text in parts)
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _data_files(paths: list[list[str]]) -> str:
    lines = (
        f"#  [{index}] {one_line(' '.join(side))} {'' if index else '(Baseline)'}\n" for index, side in enumerate(paths)
    )
    return f"# Data files:\n{''.join(lines)}#\n"


def _key_columns(table: DiffTable, options: DiffOptions, style: TableStyle) -> list[TextColumn]:
    """A key that a filter limits to one value is left out, unless all would be."""
    names = list(table.keys)
    shown = [name for name in names if name not in options.query.filters.single_values()] or names
    return [key_column(table.keys[name], np.arange(table.size), style, last=name == names[-1]) for name in shown]


class _Figures:
    """The columns of numbers. With a separator, perf formats them differently and pads them on the right."""

    def __init__(self, table: DiffTable, options: DiffOptions, style: DiffStyle) -> None:
        self._table, self._options, self._style = table, options, style
        self._separated = bool(style.table.separator)
        self._base = table.sides[0]

    def columns(self) -> list[TextColumn]:
        columns = [self._baseline()]
        if self._style.periods:
            columns.append(self._column("Base period", 0, _PERIOD_WIDTH, list(map(str, self._base.period.tolist()))))
        for index, side in enumerate(self._table.sides[1:], 1):
            if self._options.compute is Compute.CHANGE:
                columns += self._changes(index)
            else:
                columns.append(self._compared(index))
            if self._style.formula:
                columns.append(
                    self._column("Formula", index, _FORMULA_WIDTH, self._if_in(index, self._formulas(index)))
                )
            if self._style.periods:
                periods = self._if_in(index, list(map(str, side.period.tolist())))
                columns.append(self._column("Period", index, _PERIOD_WIDTH, periods))
        return columns

    def _title(self, title: str, index: int) -> str:
        return f"{title}/{index}" if len(self._table.sides) > 2 else title

    def _column(self, title: str, index: int, width: int, cells: list[str], heat: Sequence[float] = ()) -> TextColumn:
        title = self._title(title, index)
        width = max(width, len(title))
        cells = [cell.ljust(width) if self._separated else cell.rjust(width) for cell in cells]
        if heat and not self._separated:
            cells = [
                self._style.table.paint(cell, abs(value)) if cell.strip() not in ("", "N/A") else cell
                for cell, value in zip(cells, heat, strict=True)
            ]
        return TextColumn(title.rjust(width), width, cells)

    def _if_in(self, index: int, cells: list[str], otherwise: str = "") -> list[str]:
        present = self._table.sides[index].present.tolist()
        return [cell if there else otherwise for cell, there in zip(cells, present, strict=True)]

    def _baseline(self) -> TextColumn:
        shares = self._base._replace(total=self._table.listed_total).percent().tolist()
        cells = [f"{share:.2f}" if self._separated else f"{share:.2f}%" for share in shares]
        return self._column("Baseline", 0, 0, self._if_in(0, cells), shares)

    def _compared(self, index: int) -> TextColumn:
        title, width = _TITLES[self._options.compute]
        figures = self._table.figures(index, self._options).tolist()
        if self._options.compute is Compute.RATIO:
            cells = self._if_in(0, ["" if self._separated and not x else f"{x:14.6f}" for x in figures], "N/A")
        elif self._options.compute is Compute.WEIGHTED:
            old, new = self._options.weights
            room = 0 if self._separated else len(self._title(title, index))
            amounts = [after * new - before * old for before, after in self._periods(index)]
            cells = self._if_in(0, ["" if self._separated and not x else f"{x:14}".ljust(room) for x in amounts], "N/A")
        else:
            cells = [f"{delta:+.2f}%" for delta in figures]
        return self._column(title, index, width, self._if_in(index, cells), figures)

    def _changes(self, index: int) -> list[TextColumn]:
        change = self._table.sides[index].change
        if change is None:
            return []
        heat = np.where(self._table.regressed(change, 0), 100.0, change.significant).tolist()
        return [
            self._column(title, index, max(map(len, cells), default=0), cells, heat)
            for title, cells in change_cells(
                self._table, change, for_programs=self._separated, in_units=self._style.in_units
            ).items()
        ]

    def _periods(self, index: int) -> Iterator[tuple[int, int]]:
        return zip(self._base.period.tolist(), self._table.sides[index].period.tolist(), strict=True)

    def _formulas(self, index: int) -> list[str]:
        old, new = self._options.weights
        pattern = {
            Compute.RATIO: "{1} / {0}",
            Compute.WEIGHTED: f"({{1}} * {new}) - ({{0}} * {old})",
            Compute.CHANGE: "{1} - {0}",
        }.get(
            self._options.compute,
            f"({{1}} * 100 / {self._table.sides[index].total}) - ({{0}} * 100 / {self._table.listed_total})",
        )
        return [pattern.format(*periods) for periods in self._periods(index)]
