"""The text of `annotate --source-only`: a function's own lines, each with what is inlined and called there."""

from collections.abc import Iterable, Iterator, Sequence

from offperf.analysis.annotate.result import Cost
from offperf.analysis.annotate.source_view import FunctionLine, FunctionShare, SourceView
from offperf.model.escaping import one_line
from offperf.query.short_names import short_name
from offperf.text.annotate import AnnotateLayout
from offperf.text.colors import painted

NO_LINE = "(code without a line)"
_MOST_NAMED = 3
_LEAST_NAMED = 0.01
"""Of the function's cost."""


def shown_path(path: str, *, in_full: bool) -> str:
    return one_line(path if in_full else path.rpartition("/")[2])


def source_text(text: str | None) -> str:
    return one_line((text or "").expandtabs(4))


def gap_before(earlier: tuple[str | None, int] | None, place: tuple[str | None, int], *, in_full: bool) -> str | None:
    """What stands between two lines that do not follow each other."""
    if earlier is None or place[0] is None:
        return None
    if earlier[0] != place[0]:
        return f"in {shown_path(place[0], in_full=in_full)}:"
    return "..." if place[1] > earlier[1] + 1 else None


class SourceListing:
    """Local percentages are of the function with all that it calls."""

    def __init__(self, view: SourceView, layout: AnnotateLayout) -> None:
        self._view, self._layout = view, layout

    def text(self) -> str:
        view = self._view
        place = f" at {shown_path(view.file, in_full=self._layout.full_paths)}" if view.file else ""
        lines = [one_line(f"{view.function.name} in {view.function.binary}{place}"), *self._summary()]
        for title, shares in (("Inlined into", view.hosts), ("Called from", view.callers)):
            if shares and (shares is view.hosts or [one[:2] for one in shares] != [one[:2] for one in view.hosts]):
                lines.append(f"{title} {self._shares(shares)}")
        return "".join(f"{line.rstrip()}\n" for line in (*lines, "", *self._table(), ""))

    def _summary(self) -> Iterator[str]:
        view = self._view
        for at, event in enumerate(view.events):
            own, total = (cost.period[at] / max(view.selected_cost.period[at], 1) for cost in (view.own, view.total))
            calls = f", {total:.2%} with what it calls" if view.has_stacks else ""
            yield f"{own:.2%} of {one_line(event)} ({view.own.samples[at]} samples){calls}"

    def _table(self) -> Iterator[str]:
        view = self._view
        titles = ["Self", "Calls"] if view.has_stacks else ["Self"]
        costs = [(line.own, line.calls)[: len(titles)] for line in view.lines]
        width = max([7, *(len(cell) for pair in costs for cost in pair for cell in self._figures(cost))])
        digits = max(4, *(len(str(line.line)) for line in view.lines))
        header = " ".join(f"{title:>{width}}" for title in titles for _ in view.events)
        margin, earlier = " " * (len(header) + digits + 4), None
        yield f"{header}  {'Line':>{digits}}"
        for line, pair in zip(view.lines, costs, strict=True):
            if gap := gap_before(earlier, (line.file, line.line), in_full=self._layout.full_paths):
                yield margin + gap
            cells = " ".join(cell for cost in pair for cell in self._cells(cost, width))
            text = source_text(line.text) if line.line else NO_LINE
            yield f"{cells}  {line.line or '':>{digits}}  {text}"
            if callees := self._callees(line):
                yield f"{margin}{' ' * (len(text) - len(text.lstrip()))}^ {callees}"
            earlier = line.file, line.line

    def _figures(self, cost: Cost) -> list[str]:
        if self._layout.figure == "Percent":
            return [f"{percent:.2f}%" for percent in self._view.percent(cost, self._layout.percent_type)]
        return list(map(str, cost.samples if self._layout.figure == "Samples" else cost.period))

    def _cells(self, cost: Cost, width: int) -> Iterable[str]:
        for figure, percent, samples in zip(
            self._figures(cost), self._view.percent(cost, self._layout.percent_type), cost.samples, strict=True
        ):
            cell = f"{figure if samples else '':>{width}}"
            yield painted(cell, percent) if self._layout.color and samples else cell

    def _callees(self, line: FunctionLine) -> str:
        least = [_LEAST_NAMED * period for period in self._view.total.period]
        return self._shares([one for one in line.callees if any(map(float.__lt__, least, one.cost.period))])

    def _shares(self, shares: Sequence[FunctionShare]) -> str:
        named = [
            f"{short_name(share.function.name) or '[unknown]'}{' (inlined)' if share.inlined else ''} "
            + " ".join(self._figures(share.cost))
            for share in shares[:_MOST_NAMED]
        ]
        more = f", and {len(shares) - _MOST_NAMED} more" if len(shares) > _MOST_NAMED else ""
        return one_line(", ".join(named) + more)
