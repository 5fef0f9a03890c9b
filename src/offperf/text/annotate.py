"""An annotated function in the layout of `perf annotate --stdio`."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Literal, NamedTuple

from offperf.analysis.annotate.names import bare_name
from offperf.analysis.annotate.result import Annotation, Cost, InlinedCall, PercentType, Poke, SourceLine
from offperf.perfdata.units import seconds
from offperf.text.colors import NOTABLE_PERCENT, painted

_INLINED_CALLS_SHOWN = 4


class AnnotateLayout(NamedTuple):
    figure: Literal["Percent", "Samples", "Period"] = "Percent"
    percent_type: PercentType = "local-period"
    source: bool = True
    print_lines: bool = False
    full_paths: bool = False
    raw_bytes: bool = False
    color: bool = False


def annotation_text(annotation: Annotation, layout: AnnotateLayout) -> str:
    return "\n".join(_Listing(annotation, layout).lines()) + "\n"


class _Listing:
    def __init__(self, annotation: Annotation, layout: AnnotateLayout) -> None:
        self._annotation = annotation
        self._layout = layout
        self._figure_width = 11 if layout.figure == "Period" else 7
        self._margin_width = (self._figure_width + 1) * len(annotation.events)
        self._address_width = len(f"{annotation.end - 1:x}")
        self._bytes_width = 3 * max([7, *(len(instruction.code) for instruction in annotation.instructions)])
        self._total = cache(self._total_text)
        self._percent = cache(partial(annotation.percent, percent_type=layout.percent_type))

    def lines(self) -> list[str]:
        return [*(self._summary() if self._layout.print_lines else ()), *self._heading(), *self._body()]

    def _summary(self) -> Iterator[str]:
        yield from ("", f"Sorted summary for file {self._annotation.binary}", "-" * 46, "")
        notable = [line for line in self._annotation.lines.values() if self._is_notable(line.cost)]
        for line in sorted(notable, key=lambda line: self._percent(line.cost), reverse=True):
            percents = self._percent(line.cost)
            figures = "".join(self._colored(f" {percent:7.2f}", percent) for percent in percents)
            yield figures + self._colored(f" {self._place(line.file, line.line)}", max(percents))
        if not self._annotation.lines:
            yield " No line information"
        elif not notable:
            yield f" Nothing higher than {NOTABLE_PERCENT}%"

    def _heading(self) -> Iterator[str]:
        annotation, layout = self._annotation, self._layout
        events = ", ".join(annotation.events)
        if annotation.group_name:
            events = f"{annotation.group_name} {{ {events} }}"
        file = annotation.code_path if annotation.binary.startswith("[kernel.") else annotation.binary
        title = (
            f" {layout.figure:{self._margin_width}}|\tSource code & Disassembly of {self._path(file)} "
            f"for {events} ({annotation.cost.samples[0]} samples, "
            f"percent: {layout.percent_type.replace('-', ' ')})"
        )
        yield from (title, "-" * (len(title) + 5), self._note(""))
        yield self._note(f"Disassembly of section {annotation.section} in {annotation.code_path}:")
        yield self._note("")
        yield from (self._note(f"Source not found: {path}") for path in annotation.missing_sources)
        yield self._note(f"{annotation.start:016x} <{annotation.symbol}>:")

    def _body(self) -> list[str]:
        # Large functions repeat their costs, lines and inline stacks many times over.
        margin, line_note, inline_note = cache(self._margin), cache(self._line_note), cache(self._inline_note)
        layout, lines = self._layout, self._annotation.lines
        # perf shows the tab that objdump puts after an address as spaces.
        address_format = f" :   %{self._address_width}x:{' ' * (8 - (self._address_width + 1) % 8)}"
        rows: list[str] = []
        introduced = set()
        last_inlined: tuple[InlinedCall, ...] = ()
        last_place = marked_place = None
        for address, code, cost, _, text, _, _, file, line, inlined, pokes in self._annotation.instructions:
            place = (file, line) if file else None
            if layout.source and inlined != last_inlined:
                rows.append(inline_note(inlined))
                last_place, last_inlined = None, inlined
            if layout.source and place and place != last_place:
                if place not in introduced:
                    introduced.add(place)
                    lead_in = lines[place].lead_in
                    rows += map(self._note, map(str.lstrip, lead_in), range(line - len(lead_in), line))
                rows.append(line_note(place))
            last_place = place
            if layout.raw_bytes:
                text = f"{code.hex(' '):{self._bytes_width}}   {text}"
            if layout.print_lines and place and place != marked_place and self._is_notable(cost):
                text += self._colored(f" // {self._place(file, line)}", max(self._percent(cost)))
                marked_place = place
            rows.append(margin(cost) + address_format % address + text)
            rows += map(self._poke_note, pokes)
        return rows

    def _inline_note(self, inlined: tuple[InlinedCall, ...]) -> str:
        calls = [f"{bare_name(call.function)} at {self._place(call.call_file, call.call_line)}" for call in inlined]
        if len(calls) > _INLINED_CALLS_SHOWN + 1:
            calls[_INLINED_CALLS_SHOWN - 1 : -1] = [f"({len(calls) - _INLINED_CALLS_SHOWN} more)"]
        return self._note(
            "inlined: " + " < ".join(calls) if inlined else f"back in {bare_name(self._annotation.symbol)}"
        )

    def _line_note(self, place: tuple[str, int]) -> str:
        line = self._annotation.lines[place]
        return self._note(
            f"{line.text}  {self._line_total(line)}".lstrip() if line.text else self._line_total(line), line.line
        )

    def _poke_note(self, poke: Poke) -> str:
        return self._note(f"   ^ text poke at {seconds(poke.time_ns)}: {poke.old} => {poke.new}")

    def _line_total(self, line: SourceLine) -> str:
        return f"// {self._place(line.file, line.line)}, total {self._total(line.cost)}"

    def _total_text(self, cost: Cost) -> str:
        unit = "%" if self._layout.figure == "Percent" else ""
        return ", ".join(figure + unit for figure in self._figures(cost))

    def _margin(self, cost: Cost) -> str:
        cells = zip(self._figures(cost), self._percent(cost), strict=True)
        return "".join(self._colored(f" {figure:>{self._figure_width}}", percent) for figure, percent in cells)

    def _note(self, text: str, line: int | str = "") -> str:
        return f" {'':{self._margin_width}}: {line:<{self._address_width}} {text}".rstrip()

    def _figures(self, cost: Cost) -> list[str]:
        if self._layout.figure == "Percent":
            return [f"{percent:.2f}" for percent in self._percent(cost)]
        return [str(count) for count in (cost.period if self._layout.figure == "Period" else cost.samples)]

    def _is_notable(self, cost: Cost) -> bool:
        return max(self._percent(cost)) > NOTABLE_PERCENT

    def _colored(self, text: str, percent: float) -> str:
        return painted(text, percent) if self._layout.color else text

    def _place(self, file: str | None, line: int) -> str:
        return f"{self._path(file or '??')}:{line}"

    def _path(self, path: str) -> str:
        return path if self._layout.full_paths else path.rpartition("/")[2]
