"""The text of `annotate --diff`: one function's lines, before and after."""

from collections.abc import Iterator

from offperf.analysis.diff.function_lines import FunctionChange, LineChange, LineCost
from offperf.analysis.diff.result import DiffTable
from offperf.model.escaping import one_line
from offperf.text.annotate import AnnotateLayout
from offperf.text.colors import painted
from offperf.text.diff.changes import amount_text
from offperf.text.source_listing import NO_LINE, gap_before, shown_path, source_text

_MOST_CALLERS = 5


class ChangeListing:
    """Each figure is the mean period of a run."""

    def __init__(self, table: DiffTable, change: FunctionChange, layout: AnnotateLayout, *, in_units: bool) -> None:
        self._table, self._change, self._layout, self._in_units = table, change, layout, in_units

    def text(self) -> str:
        change = self._change
        place = f" at {shown_path(change.file, in_full=self._layout.full_paths)}" if change.file else ""
        lines = [
            f"{change.after_function.name} in {change.after_function.binary}{place}",
            f"{self._table.event}: {self._from_to(change.before.own, change.after.own)}",
        ]
        if change.has_stacks:
            lines.append(f"With what it calls: {self._from_to(change.before.total, change.after.total)}")
        for caller in sorted(change.callers, key=lambda one: -abs(one.after - one.before))[:_MOST_CALLERS]:
            lines.append(f"Under {caller.function.name or '[unknown]'}: {self._from_to(caller.before, caller.after)}")
        return "".join(f"{line.rstrip()}\n" for line in (*map(one_line, lines), "", *self._lines(), ""))

    def _amount(self, amount: int, *, signed: bool = False) -> str:
        return amount_text(self._table, amount, in_units=self._in_units, signed=signed)

    def _from_to(self, before: int, after: int) -> str:
        return f"{self._amount(before)} -> {self._amount(after)} ({self._amount(after - before, signed=True)})"

    def _lines(self) -> Iterator[str]:
        """An edited line stands twice, as in a patch, and has its figures beside the later text."""
        has_calls = any(line.before.calls or line.after.calls for line in self._change.lines)
        titles = ["Before", "After", "Change", *(["In calls"] if has_calls else []), "Old", "New"]
        rows = [self._cells(line, has_calls=has_calls) for line in self._change.lines]
        widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]

        def padded(cells: list[str]) -> str:
            return "  ".join(map(str.rjust, cells, widths))

        yield padded(titles)
        earlier, whole = None, max(self._change.before.total, self._change.after.total, 1)
        for line, cells in zip(self._change.lines, rows, strict=True):
            place = line.file, line.after_line or 0
            if line.after_line and (gap := gap_before(earlier, place, in_full=self._layout.full_paths)):
                yield f"{padded([''] * len(titles))}    {gap}"
            earlier = place if line.after_line else earlier
            if line.before_text is not None:
                yield f"{padded([*[''] * (len(titles) - 2), cells[-2], ''])}  - {source_text(line.before_text)}"
                cells[-2] = ""
            mark = "-" if line.after_line is None else "+" if line.file and not cells[-2] else " "
            text = f"{padded(cells)}  {mark} {source_text(line.text) if line.file else NO_LINE}"
            grown = 100 * (line.after.total - line.before.total) / whole
            yield painted(text, grown) if self._layout.color and grown > 0 else text

    def _cells(self, line: LineChange, *, has_calls: bool) -> list[str]:
        def changed(before: int, after: int) -> str:
            return self._amount(after - before, signed=True) if before or after else ""

        def total(cost: LineCost) -> str:
            return self._amount(cost.total) if cost.total else ""

        calls = [changed(line.before.calls, line.after.calls)] if has_calls else []
        numbers = str(line.before_line or ""), str(line.after_line or "")
        return [total(line.before), total(line.after), changed(line.before.total, line.after.total), *calls, *numbers]
