"""The columns of a report table as padded text, with perf's widths."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.figures import Figure, Form
from offperf.analysis.report.table import KeyColumn, Table
from offperf.model.columns import Integers
from offperf.model.escaping import one_line, table_cell
from offperf.model.strings import decode_name, encode_name
from offperf.text.colors import painted


class TableStyle(NamedTuple):
    percent_limit: float = 0.0
    separator: str | None = None
    widths: tuple[int, ...] = ()
    """For the first columns; 0 leaves one as it is."""
    quiet: bool = False
    color: bool = False

    def paint(self, text: str, percent: float) -> str:
        return painted(text, percent) if self.color else text


class TextColumn(NamedTuple):
    header: str
    """Padded to `width`."""
    width: int
    cells: list[str]


def byte_length(text: str) -> int:
    """The width of a name as perf measures it: in bytes."""
    return len(text) if text.isascii() else len(encode_name(text))


def _padded(text: str, width: int, align: str) -> str:
    fill = " " * (width - byte_length(text))
    return fill + text if align == ">" else text + fill


def _clipped(text: str, width: int) -> str:
    return text[:width] if text.isascii() else decode_name(encode_name(text)[:width])


def key_column(column: KeyColumn, rows: Integers, style: TableStyle, *, width: int = 0, last: bool) -> TextColumn:
    """`width` is the user's choice, if any. Every row counts towards the width, whether it is shown or not."""
    labels = list(map(column.labels.__getitem__, rows.tolist()))
    all_text = "".join(column.labels)
    fitting = max(column.width, len(column.header))
    if style.separator or not all_text.isprintable():
        cells = {label: cell for label in set(column.labels) if (cell := table_cell(label, style.separator)) != label}
        labels = [cells.get(label, label) for label in labels]
        # Escapes make a name longer, which must not get its end cut off.
        fitting = max([fitting, *(byte_length(cell) for label, cell in cells.items() if len(cell) > len(label))])
    is_padded = bool(column.align) or not last
    if width or column.clipped:
        width = width or fitting
        labels = _each_distinct(labels, lambda label: _clipped(label, width))
    else:
        lengths = map(len if all_text.isascii() else byte_length, column.labels if is_padded else ())
        width = max(fitting, max(lengths, default=0))
    if is_padded:
        labels = _each_distinct(labels, lambda label: _padded(label, width, column.align))
    return TextColumn(_padded(one_line(column.header)[:width], width, column.align), width, labels)


def _each_distinct(labels: list[str], change: Callable[[str], str]) -> list[str]:
    changed = {label: change(label) for label in set(labels)}
    return list(map(changed.__getitem__, labels))


def figure_column(
    figure: Figure, table: Table, rows: Integers, style: TableStyle, *, width: int = 0, last: bool
) -> TextColumn:
    """A group's events stand side by side under one header."""
    each = width or figure.width
    width = max(each, len(table.events) * figure.width, len(figure.header))
    if figure.quantity not in table.sums:
        parts = [[f" {'N/A':>{each - 1}}"] * len(rows)]
    else:
        digits = 1 if style.separator else max(each - (2 if figure.form is Form.PERCENT else 1), 1)
        parts = [_numbers(figure, table, event, rows, digits) for event in range(len(table.events))]
    cells = parts[0] if len(parts) == 1 else ["".join(row) for row in zip(*parts, strict=True)]
    fill_of = {cell: "" if last else " " * (width - len(cell)) for cell in set(cells)}
    fills = map(fill_of.__getitem__, cells)
    if style.color and figure.form is Form.PERCENT and figure.quantity in table.sums:
        painted = [
            map(style.paint, part, table.percent(figure.quantity, event)[rows].tolist())
            for event, part in enumerate(parts)
        ]
        cells = ["".join(row) for row in zip(*painted, strict=True)]
    return TextColumn(figure.header.rjust(width), width, list(map(str.__add__, cells, fills)))


def _numbers(figure: Figure, table: Table, event: int, rows: Integers, digits: int) -> list[str]:
    sums = table.sums[figure.quantity][event][rows]
    values: Sequence[float]
    if figure.form is Form.PERCENT:
        pattern, values = f" %{digits}.2f%%", table.percent(figure.quantity, event)[rows].tolist()
    elif figure.form is Form.AVERAGE:
        pattern, values = f" %{digits}.1f", (sums / np.maximum(table.sums["samples"][event][rows], 1)).tolist()
    elif figure.form is Form.DURATION:
        pattern, values = f" %{max(digits - 3, 1)}.3f ms", (sums / 1e6).tolist()
    else:
        pattern, values = f" %{digits}d", sums.tolist()
    texts = {value: pattern % value for value in set(values)}
    return [texts[value] for value in values]
