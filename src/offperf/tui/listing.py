"""An annotated function as lines: instructions, with their source lines and inline stacks between them."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from offperf.analysis.annotate.names import bare_name
from offperf.analysis.annotate.result import AnnotatedInstruction, Annotation
from offperf.perfdata.units import seconds
from offperf.text.annotate import AnnotateLayout, branch_text
from offperf.text.colors import HOT_PERCENT
from offperf.tui import cells
from offperf.tui.cells import piece
from offperf.tui.widgets import Line

_BAR_WIDTH = 8
_MNEMONIC_WIDTH = 7


class Note(NamedTuple):
    text: str
    style: Style
    line: int | str = ""
    inlined: str = ""


class Listing:
    def __init__(self, annotation: Annotation, layout: AnnotateLayout, *, offsets: bool) -> None:
        self.annotation = annotation
        self._layout = layout
        self._origin = annotation.start if offsets else 0
        self.entries = list(self._entries())
        self.line_of = {entry.address: at for at, entry in enumerate(self.entries) if not isinstance(entry, Note)}
        self._address_width = max(len(f"{annotation.end - 1 - self._origin:x}"), len("Address"))
        self._peak = max(1, *(instruction.cost.period[0] for instruction in annotation.instructions))
        self._bytes_width = 3 * max(len(instruction.code) for instruction in annotation.instructions)
        self._figure_width = max(len(str(max(annotation.cost.period))) if layout.figure == "Period" else 0, 7) + 2

    def hottest(self, inlined: str | None = None) -> list[int]:
        """The addresses that have samples, hottest first; if any lie in that inlined function, only those."""
        hit = [found for found in self.annotation.instructions if any(found.cost.samples)]
        hit = [found for found in hit if any(call.function == inlined for call in found.inlined)] or hit
        return [found.address for found in sorted(hit, key=lambda found: found.cost.period, reverse=True)]

    def instruction_from(self, index: int) -> AnnotatedInstruction:
        """The one on that line, or the next."""
        following = (self.entries[at] for at in range(index, len(self.entries)))
        return next((entry for entry in following if not isinstance(entry, Note)), self.annotation.instructions[-1])

    def jump_line(self, index: int) -> int | None:
        entry = self.entries[index]
        return None if isinstance(entry, Note) or entry.flow != "jump" else self.line_of.get(entry.target or -1)

    def place(self, file: str | None, line: int) -> str:
        return f"{file if self._layout.full_paths else (file or '??').rpartition('/')[2]}:{line}"

    def header(self) -> Line:
        figures = f"{self._layout.figure:>{self._figure_width}}" * len(self.annotation.events)
        address = f"{'Offset' if self._origin else 'Address':>{self._address_width}}"
        style = cells.DIM + Style(bold=True)
        return [piece(f"{figures} {'':{_BAR_WIDTH}} {address}      ", style)], [piece("Code", style)]

    def line(self, index: int, cursor: int) -> Line:
        entry, arrow = self.entries[index], self._arrow(index, cursor)
        if isinstance(entry, Note):
            margin = " " * (self._figure_width * len(self.annotation.events) + _BAR_WIDTH + 2 + self._address_width)
            number = [piece(f"{entry.line} ", cells.FAINT)] if entry.line else []
            return [piece(margin), arrow, piece("  ")], [
                *number,
                piece(entry.text.strip().expandtabs(4), entry.style),
                piece(entry.inlined, cells.INLINED),
            ]
        percents = self.annotation.percent(entry.cost, self._layout.percent_type)
        counts = entry.cost.period if self._layout.figure == "Period" else entry.cost.samples
        fixed = [
            piece(self._figure(percent, count).rjust(self._figure_width), cells.heat(percent))
            for percent, count in zip(percents, counts, strict=True)
        ]
        fixed.append(
            piece(f" {cells.bar(100 * entry.cost.period[0] / self._peak, _BAR_WIDTH)} ", cells.heat(percents[0]))
        )
        fixed += [piece(f"{entry.address - self._origin:{self._address_width}x}", cells.DIM), arrow]
        raw = [piece(entry.code.hex(" ").ljust(self._bytes_width + 1), cells.FAINT)] if self._layout.raw_bytes else []
        mnemonic, _, operands = self._text(entry).partition(" ")
        style = cells.BOLD if any(entry.cost.samples) and max(percents) >= HOT_PERCENT else cells.PLAIN
        code = piece(f"    {mnemonic:{_MNEMONIC_WIDTH}} {operands.strip()}", style)
        branches = self.annotation.branches.get(entry.address)
        note = [piece(f"    # {branch_text(branches)}", cells.DIM)] if branches else []
        return [*fixed, piece(f"{self._flow_mark(entry)} ", cells.MARKED)], [*raw, code, *note]

    def _figure(self, percent: float, count: int) -> str:
        return "" if not count else f"{percent:.2f}%" if self._layout.figure == "Percent" else str(count)

    def _text(self, instruction: AnnotatedInstruction) -> str:
        """A jump within the function names its target as the margin does."""
        if instruction.flow == "jump" and instruction.target in self.line_of and instruction.target is not None:
            head, found, _ = instruction.text.partition(f"{instruction.target:x} <")
            return f"{head.removesuffix('0x')}{instruction.target - self._origin:x}" if found else instruction.text
        return instruction.text

    def _flow_mark(self, instruction: AnnotatedInstruction) -> str:
        if instruction.flow == "jump" and instruction.target is not None and instruction.target in self.line_of:
            return "↑" if instruction.target <= instruction.address else "↓"
        return {"jump": "→", "call": "→", "return": "←"}.get(instruction.flow, " ")

    def _arrow(self, index: int, cursor: int) -> Segment:
        """From the selected jump to its target."""
        target = self.jump_line(cursor)
        if target is None or target == cursor or not min(cursor, target) <= index <= max(cursor, target):
            return piece("    ")
        corner = "╭" if index == min(cursor, target) else "╰"
        return piece(f" {corner}─▶" if index == target else f" {corner}──" if index == cursor else " │  ", cells.MARKED)

    def _entries(self) -> Iterator[AnnotatedInstruction | Note]:
        last = None
        for instruction in self.annotation.instructions:
            place = (instruction.file or "", instruction.line)
            inlined = " < ".join(bare_name(call.function) for call in instruction.inlined)
            if self._layout.source and (place, inlined) != last and (line := self.annotation.lines.get(place)):
                note = Note(line.text, cells.SOURCE, line.line) if line.text else Note(self.place(*place), cells.DIM)
                yield note._replace(inlined=inlined and f"   inlined {inlined}")
            last = place, inlined
            yield instruction
            for poke in instruction.pokes:
                yield Note(f"text poke at {seconds(poke.time_ns)}: {poke.old} => {poke.new}", cells.WARNING)
