"""Draws the lines of an outline."""

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from offperf.analysis.report.figures import Figure, Form
from offperf.analysis.report.frame_names import frame_places
from offperf.analysis.report.options import GraphValue
from offperf.analysis.report.table import KeyColumn, Table
from offperf.model.tables import CpuMode
from offperf.tui import cells
from offperf.tui.cells import fitted, piece
from offperf.tui.outline import Call, Entry, Outline, Row
from offperf.tui.widgets import Line

_BAR_WIDTH = 10
_BAR_FROM_COLUMNS = 100
_ROWS_MEASURED = 2000
_WIDEST_KEY = 60


class OutlineLines:
    def __init__(self, outline: Outline, screen_width: int) -> None:
        self._outline = outline
        table, shown = outline.table, outline.report.layout.shown
        self._figures = [column for column in shown if isinstance(column, Figure) and column.quantity in table.sums]
        self._digits = {figure: self._figure_digits(figure) for figure in self._figures}
        shares = [figure for figure in self._figures if figure.form is Form.PERCENT]
        sorted_shares = [figure for it in outline.sorted_by for figure in shares if _name(it) == figure.name]
        self._barred = sorted_shares[0] if sorted_shares and screen_width >= _BAR_FROM_COLUMNS else None
        self._is_nested = len(outline.levels) > 1
        keys = [] if self._is_nested else outline.levels[0].keys
        widest = min(max(screen_width // (len(keys) + 2), 12), _WIDEST_KEY)
        self._widths = {key: min(_natural_width(table.keys[key]), widest) for key in keys[:-1]}
        self.columns: list[Figure | str] = [*self._figures, *(key for level in outline.levels for key in level.keys)]
        """Those by which it can be sorted, from left to right."""

    def header(self) -> Line:
        fixed = [self._heading(figure, figure.header, self._figure_width(figure), ">") for figure in self._figures]
        fixed.append(piece(" " * (3 + (_BAR_WIDTH + 1) * bool(self._barred))))
        keys = [self._outline.table.keys[key] for key in self.columns if isinstance(key, str)]
        widths = [self._widths.get(key.name, cell_len(key.header) + 1) + 2 for key in keys]
        return fixed, [self._heading(key.name, key.header, width, "<") for key, width in zip(keys, widths, strict=True)]

    def column_at(self, x: int, shift: int) -> Figure | str | None:
        fixed, rest = self.header()
        x += shift if x >= Segment.get_line_length(fixed) else 0
        at = int(np.searchsorted(np.cumsum([part.cell_length for part in fixed + rest]), x, "right"))
        return [*self.columns[: len(self._figures)], None, *self.columns[len(self._figures) :], None][at]

    def line(self, entry: Entry) -> Line:
        fold = "▾ " if entry.is_open else "▸ " if self._outline.can_open(entry) else "  "
        return self._row(entry, fold) if isinstance(entry, Row) else self._call(entry, fold)

    def _heading(self, column: Figure | str, text: str, width: int, align: str) -> Segment:
        if _name(column) != _name(self._outline.sorted_by[0]):
            return piece(fitted(text, width, align), cells.DIM + Style(bold=True))
        return piece(fitted(f"↓{text}" if align == ">" else f"{text}↑", width, align), cells.MARKED)

    def _row(self, entry: Row, fold: str) -> Line:
        level = self._outline.levels[entry.depth]
        table, fixed = level.table, []
        for figure in self._figures:
            fixed.append(piece(" " * (self._figure_width(figure) - len(table.events) * self._digits[figure])))
            fixed += (self._number(figure, table, event, entry.row) for event in range(len(table.events)))
        fixed += self._bar(_percent(table, self._barred.quantity, 0, entry.row) if self._barred else 0, cells.MARKED)
        rest = [piece("  " * entry.depth + fold, cells.DIM)]
        for key in level.keys:
            column = table.keys[key]
            label = column.labels[entry.row]
            text = fitted(label, self._widths[key], column.align) if key in self._widths else label
            rest.append(piece(text + "  " * (key != level.keys[-1]), _label_style(label, key in self._widths)))
        return (fixed, rest) if self._is_nested else ([*fixed, rest[0]], rest[1:])

    def _call(self, entry: Call, fold: str) -> Line:
        width = sum(map(self._figure_width, self._figures))
        indent = piece("  " * entry.depth)
        if entry.frame < 0:
            return [piece(" " * width), *self._bar(0, cells.DIM)], [
                indent,
                piece(fold, cells.DIM),
                piece(entry.label, cells.SOURCE),
            ]
        graphs = self._outline.table.graphs
        in_kernel = graphs is not None and frame_places(graphs).cpu_mode[entry.frame] == CpuMode.KERNEL
        name = piece(entry.label, _label_style("[k] " * int(in_kernel) + entry.label, False))
        if entry.node is None:
            return [piece(" " * width), *self._bar(0, cells.DIM)], [indent, piece("↳ ", cells.FAINT), name]
        percent = 100 * entry.node.period / max(entry.base, 1)
        values = {GraphValue.PERIOD: str(entry.node.period), GraphValue.COUNT: str(entry.node.samples)}
        text = values.get(self._outline.report.options.graph.value, f"{percent:.2f}%")
        first = self._figure_width(self._figures[0]) if self._figures else 8
        figure = piece(text.rjust(first).ljust(width), cells.heat(percent) + Style(bold=False))
        return [figure, *self._bar(percent, cells.FAINT)], [indent, piece(fold, cells.DIM), name]

    def _bar(self, percent: float, style: Style) -> list[Segment]:
        return [piece(f" {cells.bar(percent, _BAR_WIDTH)} " if self._barred else " ", style)]

    def _number(self, figure: Figure, table: Table, event: int, row: int) -> Segment:
        digits, amount = self._digits[figure], int(table.sums[figure.quantity][event][row])
        if figure.form is Form.PERCENT:
            percent = _percent(table, figure.quantity, event, row)
            return piece(f"{percent:{digits - 1}.2f}%", cells.heat(percent))
        if figure.form is Form.DURATION:
            return piece(f"{amount / 1e6:.3f} ms".rjust(digits))
        if figure.form is Form.AVERAGE:
            return piece(f"{amount / max(int(table.sums['samples'][event][row]), 1):{digits}.1f}")
        return piece(f"{amount:{digits}}")

    def _figure_digits(self, figure: Figure) -> int:
        if figure.form is Form.PERCENT:
            return 8
        largest = max(int(level.table.sums[figure.quantity].max(initial=0)) for level in self._outline.levels)
        if figure.form is Form.DURATION:
            return len(f"  {largest / 1e6:.3f} ms")
        return len(str(largest)) + (4 if figure.form is Form.AVERAGE else 2)

    def _figure_width(self, figure: Figure) -> int:
        return max(len(self._outline.table.events) * self._digits[figure], len(figure.header) + 2)


def _name(column: Figure | str) -> str:
    return column if isinstance(column, str) else column.name


def _percent(table: Table, quantity: str, event: int, row: int) -> float:
    return 100 * int(table.sums[quantity][event][row]) / max(table.events[event].total_of(quantity), 1)


def _natural_width(column: KeyColumn) -> int:
    labels = set(column.labels[:_ROWS_MEASURED])
    return max([len(column.header) + 1, *(cell_len(cells.printable(label)) for label in labels)])


def _label_style(label: str, is_context: bool) -> Style:
    if label.endswith(" (inlined)"):
        return cells.INLINED
    return cells.KERNEL if label.startswith("[k] ") else cells.DIM if is_context else cells.PLAIN
