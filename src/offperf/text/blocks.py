"""The text of `report --total-cycles` and `diff -c cycles`, which is perf's."""

from collections.abc import Iterator, Sequence

import numpy as np

from offperf.analysis.blocks import RecordedBlocks, source_ranges
from offperf.analysis.diff.blocks import BlockChange
from offperf.analysis.diff.result import DiffTable
from offperf.analysis.report.events import lost_samples
from offperf.model.escaping import one_line, table_cell
from offperf.resolve.profile import ResolvedProfile
from offperf.text.report import rounded_count
from offperf.text.report_table import TableStyle, TextColumn, key_column

_RANGE = "[Program Block Range]"
_RANGE_WIDTH = 70


def _column(header: str, cells: Sequence[str], style: TableStyle, width: int = 0) -> TextColumn:
    cells = [table_cell(cell, style.separator) for cell in cells]
    width = width or len(header)
    return TextColumn(header.rjust(width), width, [cell.rjust(width) for cell in cells])


def _shares(header: str, percents: list[float], style: TableStyle) -> TextColumn:
    column = _column(header, [f"{percent:.2f}%" for percent in percents], style)
    return column._replace(cells=list(map(style.paint, column.cells, percents)))


def _table(columns: list[TextColumn], style: TableStyle) -> Iterator[str]:
    gap, margin = style.separator or "  ", "" if style.separator else "  "
    if not style.quiet:
        yield f"# {gap.join(column.header for column in columns)}\n"
        if not style.separator:
            yield f"# {gap.join('.' * column.width for column in columns)}\n#\n"
    yield from (f"{margin}{gap.join(row)}\n" for row in zip(*(column.cells for column in columns), strict=True))


def _cycles(count: int) -> str:
    return next((f"{count / size:.1f}{unit}" for size, unit in ((1e6, "M"), (1e3, "K")) if count >= size), str(count))


def total_cycles_text(
    profile: ResolvedProfile, found: RecordedBlocks, style: TableStyle, *, full_paths: bool
) -> Iterator[str]:
    if not style.quiet:
        yield f"#\n# Total Lost Samples: {lost_samples(profile.recording)}\n#\n"
    for event, branches in sorted(found.branches.items()):
        blocks = found.blocks.take(found.blocks.event == event)
        sum_of_means, total = int(blocks.mean_cycles.sum()), max(found.cycles[event], 1)
        blocks = blocks.take(np.argsort(~blocks.cycles, kind="stable"))
        blocks = blocks.take(100.0 * blocks.cycles / total >= style.percent_limit)
        if not style.quiet:
            name = one_line(profile.recording.events[event].name)
            yield f"# Samples: {rounded_count(branches)} of event '{name}'\n# Event count (approx.): {branches}\n#\n"
        binaries = map(profile.symbols.binary_name, profile.symbols.binary_of(blocks.end_location).tolist())
        columns = [
            _shares("Sampled Cycles%", (100.0 * blocks.cycles / total).tolist(), style),
            _column("Sampled Cycles", list(map(_cycles, blocks.cycles.tolist())), style),
            _shares("Avg Cycles%", (100.0 * blocks.mean_cycles / max(sum_of_means, 1)).tolist(), style),
            _column("Avg Cycles", list(map(_cycles, blocks.mean_cycles.tolist())), style),
            _column(_RANGE, source_ranges(profile, blocks, full_paths=full_paths), style, _RANGE_WIDTH),
            _column("Shared Object", list(binaries), style, 20),
        ]
        yield "".join(_table(columns, style)) + "\n\n"


def cycles_diff_text(table: DiffTable, changes: list[BlockChange], style: TableStyle) -> str:
    rows, base = np.array([change.row for change in changes], np.int64), table.sides[0]
    shares = base._replace(total=table.listed_total).percent()
    baseline = [f"{shares[row]:.2f}%" if base.present[row] else "" for row in rows.tolist()]
    blocks = [f"{change.lines} {'N/A' if change.cycles is None else change.cycles:>4}" for change in changes]
    columns = [
        _column("Baseline", baseline, style),
        _column(f"{_RANGE} Cycles Diff", blocks, style, _RANGE_WIDTH),
        *(key_column(table.keys[name], rows, style, last=name == "symbol") for name in ("dso", "symbol")),
    ]
    return ("" if style.quiet else f"# Event '{one_line(table.event)}'\n#\n") + "".join(_table(columns, style))
