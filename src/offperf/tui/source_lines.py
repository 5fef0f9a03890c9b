"""A function's source view as lines: where it is inlined, its own lines, and what each of those calls."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from offperf.analysis.annotate.result import Cost
from offperf.analysis.annotate.source_view import FunctionLine, FunctionShare, SourceView
from offperf.query.short_names import short_name
from offperf.text.amounts import readable
from offperf.text.annotate import AnnotateLayout
from offperf.text.source_listing import NO_LINE, gap_before
from offperf.tui import cells
from offperf.tui.cells import piece
from offperf.tui.widgets import Line

_BAR_WIDTH = 8
_FIGURE_WIDTH = 9
_LEAST_CALLEE = 0.01
"""Of the function's cost."""


class Link(NamedTuple):
    """A line that leads to another function."""

    share: FunctionShare
    lead: str
    below: FunctionLine | None = None


Entry = FunctionLine | Link | str


class SourceLines:
    def __init__(self, view: SourceView, layout: AnnotateLayout, *, in_nanoseconds: bool) -> None:
        self.view = view
        self._layout, self._in_nanoseconds = layout, in_nanoseconds
        self.entries = list(self._entries())
        self._digits = max([4, *(len(str(line.line)) for line in view.lines)])
        self._peak = max([1, *map(_period, view.lines)])
        self._titles = ["Self", "Calls"] if view.has_stacks else ["Self"]

    def hottest(self) -> list[int]:
        """The entries that are lines with a cost, the costliest first."""
        costs = {at: _period(entry) for at, entry in enumerate(self.entries) if isinstance(entry, FunctionLine)}
        return sorted(filter(costs.get, costs), key=lambda at: -costs[at])

    def text(self, index: int) -> str:
        entry = self.entries[index]
        if isinstance(entry, Link):
            return f"{entry.lead} {short_name(entry.share.function.name) or '[unknown]'}"
        return entry if isinstance(entry, str) else (entry.text or "").expandtabs(4) if entry.line else NO_LINE

    def header(self) -> Line:
        style = cells.DIM + Style(bold=True)
        figures = "".join(f"{title:>{_FIGURE_WIDTH}}" for title in self._titles for _ in self.view.events)
        return [piece(f"{figures} {'':{_BAR_WIDTH}} {'Line':>{self._digits}}  ", style)], [piece(self._file(), style)]

    def line(self, index: int) -> Line:
        entry, text = self.entries[index], self.text(index)
        if isinstance(entry, FunctionLine):
            fixed = [cell for cost in (entry.own, entry.calls)[: len(self._titles)] for cell in self._cells(cost)]
            heat = cells.heat(100 * _period(entry) / max(self.view.total.period[0], 1))
            fixed.append(piece(f" {cells.bar(100 * _period(entry) / self._peak, _BAR_WIDTH)} ", heat))
            fixed.append(piece(f"{entry.line or '':>{self._digits}}  ", cells.DIM))
            return fixed, [piece(text, cells.PLAIN if _period(entry) else cells.DIM)]
        margin = [piece(" " * Segment.get_line_length(self.header()[0]))]
        if isinstance(entry, str):
            return margin, [piece(text, cells.FAINT)]
        above = (entry.below.text or "").expandtabs(4) if entry.below else ""
        style = cells.INLINED if entry.share.inlined else cells.SOURCE
        figures = " ".join(self._figures(entry.share.cost))
        return margin, [piece(" " * (len(above) - len(above.lstrip())) + text, style), piece(f" {figures}", cells.DIM)]

    def _file(self) -> str:
        file = self.view.file or "No line information"
        return file if self._layout.full_paths else file.rpartition("/")[2]

    def _figures(self, cost: Cost) -> list[str]:
        if self._layout.figure == "Period":
            return [readable(period, in_nanoseconds=self._in_nanoseconds) for period in cost.period]
        if self._layout.figure == "Samples":
            return list(map(str, cost.samples))
        return [f"{percent:.2f}%" for percent in self.view.percent(cost, self._layout.percent_type)]

    def _cells(self, cost: Cost) -> Iterator[Segment]:
        for figure, percent, samples in zip(
            self._figures(cost), self.view.percent(cost, self._layout.percent_type), cost.samples, strict=True
        ):
            yield piece(f"{figure if samples else '':>{_FIGURE_WIDTH}}", cells.heat(percent))

    def _entries(self) -> Iterator[Entry]:
        view, earlier = self.view, None
        yield from (Link(host, "inlined into") for host in view.hosts)
        for line in view.lines:
            if gap := gap_before(earlier, (line.file, line.line), in_full=self._layout.full_paths):
                yield gap
            yield line
            for callee in line.callees:
                if callee.cost.period[0] > _LEAST_CALLEE * view.total.period[0]:
                    yield Link(callee, "↳ inlines" if callee.inlined else "↳ calls", line)
            earlier = line.file, line.line


def _period(line: FunctionLine) -> int:
    return line.own.period[0] + line.calls.period[0]
