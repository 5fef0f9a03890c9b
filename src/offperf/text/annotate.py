"""An annotated function in the layout of `perf annotate --stdio`."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from offperf.analysis.annotate.instruction_table import InstructionTable, Origin
from offperf.analysis.annotate.names import bare_name
from offperf.analysis.annotate.result import Annotation, BranchFigures, Cost, InlinedCall, PercentType, Poke, SourceLine
from offperf.model.escaping import one_tabbed_line
from offperf.perfdata.units import seconds
from offperf.text.colors import NOTABLE_PERCENT, painted

_INLINED_CALLS_SHOWN = 4
_LEAST_SHARE = 0.001


class AnnotateLayout(NamedTuple):
    figure: Literal["Percent", "Samples", "Period"] = "Percent"
    percent_type: PercentType = "local-period"
    source: bool = True
    print_lines: bool = False
    full_paths: bool = False
    raw_bytes: bool = False
    color: bool = False


def branch_text(figures: BranchFigures, *, timed: bool = True) -> str:
    """perf's shares of the runs that join and leave here, and then in brackets the counts and cycles behind them."""
    shares, counts = [], []
    if figures.entered > _LEAST_SHARE * figures.onward:
        shares.append(f"+{figures.entered / figures.onward:.2%}")
    if figures.taken:
        shares.append(f"-{figures.taken / figures.reached:.2%}")
        shares += [f"(p:{figures.predicted / figures.taken:.2%})"] if figures.predicted or figures.mispredicted else []
        counts.append(f"taken {figures.taken} of {figures.reached}")
    if timed and figures.cycles:
        counts += [f"{int(figures.cycles)} cycles", *([f"{figures.ipc:.2f} IPC"] if figures.ipc else [])]
    return " ".join(shares + ([f"[{', '.join(counts)}]"] if counts else []))


class StdioListing:
    """Every instruction with its address. Another layout replaces the public methods other than `text`."""

    def __init__(self, annotation: Annotation, layout: AnnotateLayout) -> None:
        self.annotation = annotation
        self.layout = layout
        self.table = InstructionTable.of(annotation)
        self._figure_width = 11 if layout.figure == "Period" else 7
        self.margin_width = (self._figure_width + 1) * len(annotation.events)
        self._address_width = len(f"{annotation.end - 1:x}")
        self.bytes_width = 3 * max([7, *(len(instruction.code) for instruction in self.table.code.forms)])
        self._note_format = f" {'':{self.margin_width}}: %-{self._address_width}s %s"
        self._total = cache(self._total_text)
        self._percent = cache(partial(annotation.percent, percent_type=layout.percent_type))
        self.margin = cache(self.margin_text)
        # Large functions repeat their lines and inline stacks many times over.
        self._line_note, self._inline_note = cache(self._line_text), cache(self._inline_text)
        self._place = cache(self._place_text)
        self._introduced: set[tuple[str, int]] = set()

    def text(self) -> Iterator[str]:
        """In pieces of many lines."""
        yield "\n".join(
            [*(self._summary() if self.layout.print_lines else ()), *map(one_tabbed_line, self.heading()), ""]
        )
        previous, marked, branches = Origin(), None, self.annotation.branches
        for part in self.table.parts():
            rows = self.rows(part)
            for row in np.flatnonzero(np.isin(part.addresses, np.array(list(branches), np.uint64))).tolist():
                rows[row] += self.branch_note(branches[part.addresses.item(row)])
            for row in np.flatnonzero(part.cost).tolist() if self.layout.print_lines else ():
                cost, (file, line, _) = part.costs[part.cost[row]], part.origins[part.origin[row]]
                if file and (file, line) != marked and self._is_notable(cost):
                    rows[row] += self._colored(f" // {self._place(file, line)}", max(self._percent(cost)))
                    marked = file, line
            for row in np.flatnonzero(np.isin(part.addresses, np.array(list(part.pokes), np.uint64))).tolist():
                rows[row] = "\n".join([rows[row], *map(self._poke_note, part.pokes[part.addresses.item(row)])])
            if self.layout.source:
                changes = np.flatnonzero(np.diff(part.origin, prepend=-1))
                for row, origin in zip(changes.tolist(), part.origin[changes].tolist(), strict=True):
                    rows[row] = self._source_notes(previous, part.origins[origin]) + rows[row]
                    previous = part.origins[origin]
            rows.append("")
            yield "\n".join(rows)

    def _summary(self) -> Iterator[str]:
        yield from ("", f"Sorted summary for file {one_tabbed_line(self.annotation.binary)}", "-" * 46, "")
        notable = [line for line in self.annotation.lines.values() if self._is_notable(line.cost)]
        for line in sorted(notable, key=lambda line: self._percent(line.cost), reverse=True):
            percents = self._percent(line.cost)
            figures = "".join(self._colored(f" {percent:7.2f}", percent) for percent in percents)
            yield figures + self._colored(f" {self._place(line.file, line.line)}", max(percents))
        if not self.annotation.lines:
            yield " No line information"
        elif not notable:
            yield f" Nothing higher than {NOTABLE_PERCENT}%"

    def heading(self) -> Iterator[str]:
        annotation, layout = self.annotation, self.layout
        title = (
            f" {layout.figure:{self.margin_width}}|\tSource code & Disassembly of {self._path(self.file_name())} "
            f"for {self.event_names()} ({annotation.cost.samples[0]} samples, "
            f"percent: {layout.percent_type.replace('-', ' ')})"
        )
        yield from (title, "-" * (len(title) + 5), self.note(""))
        yield self.note(f"Disassembly of section {annotation.section} in {annotation.code_path}:")
        yield self.note("")
        yield from self.remarks()
        yield self.note(f"{annotation.start:016x} <{annotation.symbol}>:")

    def event_names(self) -> str:
        events = ", ".join(self.annotation.events)
        return f"{self.annotation.group_name} {{ {events} }}" if self.annotation.group_name else events

    def file_name(self) -> str:
        annotation = self.annotation
        return annotation.code_path if annotation.binary.startswith("[kernel.") else annotation.binary

    def remarks(self) -> Iterator[str]:
        annotation = self.annotation
        yield from (self.note(f"Source not found: {path}") for path in annotation.missing_sources)
        if annotation.inlined_function:
            yield self.note(f"Only the code of {annotation.inlined_function}, which is inlined into this function")

    def rows(self, part: InstructionTable) -> list[str]:
        texts = list(map(one_tabbed_line, part.texts()))
        if self.layout.raw_bytes:
            forms = (part.code.forms[form] for form in part.code.form.tolist())
            texts = [
                f"{form.code.hex(' '):{self.bytes_width}}   {text}" for form, text in zip(forms, texts, strict=True)
            ]
        costs = part.cost.tolist()
        margins = {cost: self.margin(part.costs[cost]) for cost in set(costs)}
        # perf shows the tab that objdump puts after an address as spaces.
        row = f"%s :   %{self._address_width}x:{' ' * (8 - (self._address_width + 1) % 8)}%s"
        return [row % cells for cells in zip(map(margins.get, costs), part.addresses.tolist(), texts, strict=True)]

    def branch_note(self, figures: BranchFigures) -> str:
        return f"\t# {note}" if (note := branch_text(figures)) else ""

    def _source_notes(self, previous: Origin, origin: Origin) -> str:
        """The lines that stand between two instructions, each with its newline."""
        file, line, inlined = origin
        notes = "" if inlined == previous.inlined else self._inline_note(inlined) + "\n"
        if file and origin != previous and (source := self.annotation.lines.get(place := (file, line))):
            if source.lead_in and place not in self._introduced:
                self._introduced.add(place)
                for number, text in enumerate(source.lead_in, line - len(source.lead_in)):
                    notes += self.note(text.lstrip(), number) + "\n"
            notes += self._line_note(place) + "\n"
        return notes

    def _inline_text(self, inlined: tuple[InlinedCall, ...]) -> str:
        calls = [f"{bare_name(call.function)} at {self._place(call.call_file, call.call_line)}" for call in inlined]
        if len(calls) > _INLINED_CALLS_SHOWN + 1:
            calls[_INLINED_CALLS_SHOWN - 1 : -1] = [f"({len(calls) - _INLINED_CALLS_SHOWN} more)"]
        return self.note("inlined: " + " < ".join(calls) if inlined else f"back in {bare_name(self.annotation.symbol)}")

    def _line_text(self, place: tuple[str, int]) -> str:
        line = self.annotation.lines[place]
        return self.note(
            f"{line.text}  {self._line_total(line)}".lstrip() if line.text else self._line_total(line), line.line
        )

    def _poke_note(self, poke: Poke) -> str:
        return self.note(f"   ^ text poke at {seconds(poke.time_ns)}: {poke.old} => {poke.new}")

    def _line_total(self, line: SourceLine) -> str:
        return f"// {self._place(line.file, line.line)}, total {self._total(line.cost)}"

    def _total_text(self, cost: Cost) -> str:
        unit = "%" if self.layout.figure == "Percent" else ""
        return ", ".join(figure + unit for figure in self._figures(cost))

    def margin_text(self, cost: Cost) -> str:
        cells = zip(self._figures(cost), self._percent(cost), strict=True)
        return "".join(self._colored(f" {figure:>{self._figure_width}}", percent) for figure, percent in cells)

    def note(self, text: str, line: int | str = "") -> str:
        return one_tabbed_line((self._note_format % (line, text)).rstrip())

    def _figures(self, cost: Cost) -> list[str]:
        if self.layout.figure == "Percent":
            return [f"{percent:.2f}" for percent in self._percent(cost)]
        return [str(count) for count in (cost.period if self.layout.figure == "Period" else cost.samples)]

    def _is_notable(self, cost: Cost) -> bool:
        return max(self._percent(cost)) > NOTABLE_PERCENT

    def _colored(self, text: str, percent: float) -> str:
        return painted(text, percent) if self.layout.color else text

    def _place_text(self, file: str | None, line: int) -> str:
        return f"{one_tabbed_line(self._path(file or '??'))}:{line}"

    def _path(self, path: str) -> str:
        return path if self.layout.full_paths else path.rpartition("/")[2]
