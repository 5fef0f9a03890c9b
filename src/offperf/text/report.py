"""The text of `report --stdio`."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from offperf.analysis.report.figures import Figure
from offperf.analysis.report.hierarchy import split_into_levels, walk
from offperf.analysis.report.options import GraphStyle, Mode
from offperf.analysis.report.table import Report, Table
from offperf.model.columns import I64
from offperf.model.escaping import one_line
from offperf.model.scheduling import TIME_EVENTS
from offperf.text.call_graph import GraphWriter
from offperf.text.report_table import TableStyle, TextColumn, figure_column, key_column

HEADER_HINT = "# To display the perf.data header info, please use --header/--header-only options.\n#\n"

_INDENT = 3
_PLAIN_ROWS_PER_BATCH = 4096
_ROWS_PER_BATCH = 16
"""How many rows' call graphs are in memory at once."""


def report_text(report: Report, style: TableStyle) -> Iterator[str]:
    """Everything that follows the recording's header or `HEADER_HINT`."""
    constants = _constant_keys(report)
    yield "".join(f"# {name}: {one_line(value)}\n" for name, value in constants.items())
    keys = [column for column in report.layout.shown if isinstance(column, str)]
    hidden = set(constants) if len(constants) < len(keys) else set()
    if not report.tables:
        return
    if not style.quiet:
        yield f"#\n# Total Lost Samples: {report.lost_samples}\n#\n"
    for table in report.tables:
        if not style.quiet:
            yield _totals(report, table)
        nested = report.options.hierarchy and table.keys
        yield from _hierarchy(report, table, style) if nested else _rows(report, table, style, hidden)
        yield "\n\n"
    if report.branch_kinds:
        yield "\n#\n# Branch Statistics:\n#"
        yield "".join(f"\n{name:>8}: {percent:5.1f}%" for name, percent in report.branch_kinds) + "\n"


def _constant_keys(report: Report) -> dict[str, str]:
    """Keys that a filter limits to one value. They are named once, above the tables."""
    single = report.options.query.filters.single_values()
    return {key: single[key] for key in report.layout.shown if isinstance(key, str) and key in single}


def rounded_count(count: float) -> str:
    unit = " "
    for larger in "KMG":
        if count > 1000:
            count, unit = count / 1000, larger
    return f"{int(count)}{unit}"


def _totals(report: Report, table: Table) -> str:
    options = report.options
    samples = rounded_count(sum(event.samples for event in table.events))
    period = sum(event.period for event in table.events)
    text = f"# Samples: {samples} of event{'s' * table.in_group} '{one_line(table.title)}'"
    if options.query.filters.time:
        text += f" (time slices: {options.query.filters.time})"
    if options.mode is Mode.MEMORY:
        text += f"\n# Total weight : {period}\n# Sort order   : {report.layout.sort}"
    else:
        text += f"\n# Event count (approx.): {period}"
    if options.query.event in TIME_EVENTS:
        text += f"\n# Total time: {period / 1e6:.3f} ms"
    if options.socket is not None:
        text += f"\n# Processor Socket: {options.socket}"
    return text + "\n#\n"


def _graph_texts(report: Report, table: Table, rows: I64, style: TableStyle) -> Iterator[str]:
    options = report.options
    if table.graphs is None or options.graph.style is GraphStyle.NONE:
        yield from [""] * len(rows)
        return
    writer = GraphWriter(
        table.graphs,
        options.graph,
        table.events[0].period,
        skip_first=options.fields is None and (options.sort or "").startswith("sym"),
        separator=style.separator,
        paint=style.paint,
    )
    periods = table.sums.get("children", table.sums["period"])[0][rows]
    smallest = 0 if options.graph.style is GraphStyle.FRACTAL else table.graphs.min_period(options.graph)
    drawn = periods >= smallest
    chosen = table.origin[rows[drawn]]
    roots = (
        root
        for start in range(0, len(chosen), _ROWS_PER_BATCH)
        for root in table.graphs.trees(chosen[start : start + _ROWS_PER_BATCH], options.graph)
    )
    for has_graph, period in zip(drawn.tolist(), periods.tolist(), strict=True):
        yield writer.text(next(roots), period) if has_graph else ""


def _rows(report: Report, table: Table, style: TableStyle, hidden: set[str]) -> Iterator[str]:
    rows = np.flatnonzero(table.reaches(style.percent_limit))
    shown = report.layout.shown
    columns: list[TextColumn] = []
    for index, column in enumerate(shown):
        width = style.widths[index] if index < len(style.widths) else 0
        last = index == len(shown) - 1
        if isinstance(column, Figure):
            columns.append(figure_column(column, table, rows, style, width=width, last=last))
        elif column in table.keys and column not in hidden:
            columns.append(key_column(table.keys[column], rows, style, width=width, last=last))
    gap = style.separator or "  "
    if not style.quiet:
        yield f"# {gap.join(column.header for column in columns)}\n"
        if not style.separator:
            yield f"# {gap.join('.' * column.width for column in columns)}\n#\n"
    margin = "" if style.separator else gap
    lines = map(gap.join, zip(*(column.cells for column in columns), strict=True))
    if table.graphs is None or report.options.graph.style is GraphStyle.NONE:
        while plain := list(islice(lines, _PLAIN_ROWS_PER_BATCH)):
            yield margin + f"\n{margin}".join(plain) + "\n"
        return
    texts = map((margin + "{}\n{}").format, lines, _graph_texts(report, table, rows, style))
    while block := "".join(islice(texts, _ROWS_PER_BATCH)):
        yield block


def _hierarchy(report: Report, table: Table, style: TableStyle) -> Iterator[str]:
    layout = report.layout
    names = [[key for key in level if key in table.keys] for level in layout.levels]
    levels = split_into_levels(table, list(filter(None, names)), layout.sorted_by, report.options.group_sort_index)
    figures = [column for column in layout.sorted_by if isinstance(column, Figure)]
    numbers: list[list[TextColumn]] = []
    keys: list[list[TextColumn]] = []
    for level in levels:
        rows = np.arange(level.table.size)
        numbers.append([figure_column(figure, level.table, rows, style, last=False) for figure in figures])
        keys.append([key_column(level.table.keys[key], rows, style, last=True) for key in level.keys])
    gap = style.separator or "  "
    indent = 0 if style.separator else _INDENT * (len(levels) - 1)
    if not style.quiet:
        yield _hierarchy_header(numbers[0], keys, style, indent)

    reaches = [level.table.reaches(style.percent_limit).tolist() for level in levels]
    entries = [(depth, row) for depth, row in walk(levels) if reaches[depth][row]]
    leaves = np.array([row for depth, row in entries if depth == len(levels) - 1], np.int64)
    graphs = _graph_texts(report, table, leaves, style)
    margin = "" if style.separator else gap
    numbers_width = sum(column.width + 2 for column in numbers[0]) + 2
    for depth, row in entries:
        line = " " * (depth * _INDENT) + margin + gap.join(column.cells[row] for column in numbers[depth])
        yield line + " " * indent + "".join(gap + column.cells[row].lstrip() for column in keys[depth]) + "\n"
        if depth == len(levels) - 1:
            yield next(graphs)
        elif not any(reaches[depth + 1][below] for below in levels[depth + 1].below[row]):
            lead = 0 if style.separator else indent + (depth + 1) * _INDENT
            yield f"{' ' * (lead + numbers_width)}no entry >= {style.percent_limit:.2f}%\n"


def _hierarchy_header(numbers: list[TextColumn], keys: list[list[TextColumn]], style: TableStyle, indent: int) -> str:
    gap = style.separator or "  "
    title = " / ".join("+".join(column.header.strip() for column in level) for level in keys)
    widths = [depth * _INDENT + sum(column.width + 1 for column in level) - 1 for depth, level in enumerate(keys)]
    dots = (style.separator or "..").join("." * column.width for column in numbers)
    return (
        f"# {' ' * indent}{''.join(column.header + gap for column in numbers)}{title}\n"
        f"# {'.' * indent}{dots}{gap}{'.' * max(len(title), *widths)}\n#\n"
    )
