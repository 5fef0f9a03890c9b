"""An annotated function in the layout of `perf annotate --stdio`."""

import posixpath
from collections.abc import Iterator
from typing import Literal, NamedTuple

from offperf.analysis.annotate.names import bare_name
from offperf.analysis.annotate.result import AnnotatedInstruction, Annotation, Cost, PercentType, SourceLine

_NOTABLE_PERCENT = 0.5
_HOT_PERCENT = 5.0
_RED, _GREEN, _PLAIN = "\x1b[31m", "\x1b[32m", "\x1b[m"


class AnnotateLayout(NamedTuple):
    figure: Literal["Percent", "Samples", "Period"] = "Percent"
    percent_type: PercentType = "local-period"
    source: bool = True
    print_lines: bool = False
    full_paths: bool = False
    raw_bytes: bool = False
    color: bool = False


def annotation_text(annotation: Annotation, layout: AnnotateLayout) -> str:
    return "".join(line + "\n" for line in _Listing(annotation, layout).lines())


class _Listing:
    def __init__(self, annotation: Annotation, layout: AnnotateLayout) -> None:
        self._annotation = annotation
        self._layout = layout
        self._figure_width = 11 if layout.figure == "Period" else 7
        self._margin_width = (self._figure_width + 1) * len(annotation.events)
        self._address_width = len(f"{annotation.end - 1:x}")
        self._bytes_width = 3 * max([7, *(len(instruction.code) for instruction in annotation.instructions)])

    def lines(self) -> Iterator[str]:
        if self._layout.print_lines:
            yield from self._summary()
        yield from self._heading()
        yield from self._body()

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
            yield f" Nothing higher than {_NOTABLE_PERCENT}%"

    def _heading(self) -> Iterator[str]:
        annotation, layout = self._annotation, self._layout
        title = (
            f" {layout.figure:{self._margin_width}}|\tSource code & Disassembly of {self._path(annotation.binary)} "
            f"for {', '.join(annotation.events)} ({annotation.cost.samples[0]} samples, "
            f"percent: {layout.percent_type.replace('-', ' ')})"
        )
        yield from (title, "-" * (len(title) + 5), self._note(""))
        yield self._note(f"Disassembly of section {annotation.section} in {annotation.code_path}:")
        yield self._note("")
        yield from (self._note(f"Source not found: {path}") for path in annotation.missing_sources)
        yield self._note(f"{annotation.start:016x} <{annotation.symbol}>:")

    def _body(self) -> Iterator[str]:
        introduced: set[tuple[str, int]] = set()
        previous: AnnotatedInstruction | None = None
        marked_place = ""
        for instruction in self._annotation.instructions:
            if self._layout.source:
                yield from self._source(instruction, previous, introduced)
            row = self._instruction(instruction)
            place = self._place(instruction.file, instruction.line) if instruction.file else ""
            if self._layout.print_lines and place not in ("", marked_place) and self._is_notable(instruction.cost):
                row += self._colored(f" // {place}", max(self._percent(instruction.cost)))
                marked_place = place
            yield row
            for poke in instruction.pokes:
                seconds, nanoseconds = divmod(poke.time_ns, 10**9)
                yield self._note(f"   ^ text poke at {seconds}.{nanoseconds // 1000:06}: {poke.old} => {poke.new}")
            previous = instruction

    def _source(
        self, instruction: AnnotatedInstruction, previous: AnnotatedInstruction | None, introduced: set[tuple[str, int]]
    ) -> Iterator[str]:
        moved = instruction.inlined != (previous.inlined if previous else ())
        if moved and instruction.inlined:
            calls = (
                f"{bare_name(call.function)} at {self._place(call.call_file, call.call_line)}" for call in instruction.inlined
            )
            yield self._note("inlined: " + " < ".join(calls))
        elif moved:
            yield self._note(f"back in {bare_name(self._annotation.symbol)}")
        key = (instruction.file or "", instruction.line)
        line = self._annotation.lines.get(key)
        if line is None or (previous and not moved and key == (previous.file, previous.line)):
            return
        if key not in introduced:
            introduced.add(key)
            for number, text in enumerate(line.lead_in, line.line - len(line.lead_in)):
                yield self._note(text, number)
        yield self._note(f"{line.text}  {self._line_total(line)}" if line.text else self._line_total(line), line.line)

    def _line_total(self, line: SourceLine) -> str:
        unit = {"Percent": "%", "Samples": " samples", "Period": ""}[self._layout.figure]
        return f"// {self._place(line.file, line.line)}, total {', '.join(f + unit for f in self._figures(line.cost))}"

    def _instruction(self, instruction: AnnotatedInstruction) -> str:
        cells = zip(self._figures(instruction.cost), self._percent(instruction.cost), strict=True)
        margin = "".join(self._colored(f" {figure:>{self._figure_width}}", percent) for figure, percent in cells)
        address = f"  {instruction.address:{self._address_width}x}:"
        raw = f"{instruction.code.hex(' '):{self._bytes_width}}   " if self._layout.raw_bytes else ""
        # perf shows objdump's tab as spaces.
        return f"{margin} : {address}{' ' * (8 - (len(address) - 2) % 8)}{raw}{instruction.text}"

    def _note(self, text: str, line: int | str = "") -> str:
        return f" {'':{self._margin_width}}: {line:<{self._address_width}} {text}".rstrip()

    def _figures(self, cost: Cost) -> list[str]:
        if self._layout.figure == "Percent":
            return [f"{percent:.2f}" for percent in self._percent(cost)]
        return [str(count) for count in (cost.period if self._layout.figure == "Period" else cost.samples)]

    def _percent(self, cost: Cost) -> tuple[float, ...]:
        return self._annotation.percent(cost, self._layout.percent_type)

    def _is_notable(self, cost: Cost) -> bool:
        return max(self._percent(cost)) > _NOTABLE_PERCENT

    def _colored(self, text: str, percent: float) -> str:
        if not self._layout.color or percent <= _NOTABLE_PERCENT:
            return text
        return f"{_RED if percent >= _HOT_PERCENT else _GREEN}{text}{_PLAIN}"

    def _place(self, file: str | None, line: int) -> str:
        return f"{self._path(file or '??')}:{line}"

    def _path(self, path: str) -> str:
        return path if self._layout.full_paths else posixpath.basename(path)
