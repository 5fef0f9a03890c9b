"""An annotated function in the layout of `perf annotate --stdio2`, which is that of perf's browser."""

import re
from collections.abc import Iterator

from offperf.analysis.annotate.instruction_table import InstructionTable
from offperf.analysis.annotate.result import AnnotatedInstruction, Annotation, BranchFigures, Cost
from offperf.model.columns import sorted_distinct
from offperf.model.escaping import one_tabbed_line
from offperf.text.annotate import AnnotateLayout, StdioListing, branch_text

_INSTRUCTION = re.compile(r"((?:(?:lock|rep\w*|notrack|bnd) )*\S+) *(.*)", re.S)
_TARGET = re.compile(r"(?:(?<![^ ])[0-9a-f]+ )?<(.+)>$")
_RIP_RELATIVE = re.compile(r"[-\w]*\(%rip\)|(?<=\[)rip[^]]*")
_COMMENT = "        # "


class Stdio2Listing(StdioListing):
    """Only the targets of jumps have an address, as an offset, and arrows show where each branch leads."""

    def __init__(self, annotation: Annotation, layout: AnnotateLayout) -> None:
        super().__init__(annotation, layout)
        table = self.table
        self._labelled = set(sorted_distinct(table.inner_offset[table.inner_offset >= 0]).tolist())
        self._is_timed = any(figures.cycles for figures in annotation.branches.values())
        self._label_width = len(f"{annotation.end - 1 - annotation.start:x}")
        self._name_width = max(len(described.text.partition(" ")[0]) for described in table.descriptions)

    def heading(self) -> Iterator[str]:
        annotation, total = self.annotation, self.annotation.selected_cost
        samples, unit = sum(total.samples), " "
        for larger in "KMG":
            if samples > 1000:
                samples, unit = samples // 1000, larger
        rate = f"{annotation.frequency_hz} Hz, " if annotation.frequency_hz else ""
        yield (
            f"Samples: {samples}{unit} of {'events' if len(annotation.events) > 1 else 'event'} "
            f"'{self.event_names()}', {rate}Event count (approx.): {sum(total.period)}, "
            f"[percent: {self.layout.percent_type.replace('-', ' ')}]"
        )
        yield f"{annotation.symbol}() {self.file_name()}"
        yield from self.remarks()

    def rows(self, part: InstructionTable) -> list[str]:
        return [self._row(instruction) for instruction in part]

    def note(self, text: str, line: int | str = "") -> str:
        indent = " " * (self.margin_width + len(self._timing("", "")) + self._label_width + 3)
        return one_tabbed_line(f"{indent}{f'{line} ' if line else ''}{text}".rstrip())

    def branch_note(self, figures: BranchFigures) -> str:
        return f"\t# {note}" if (note := branch_text(figures, timed=False)) else ""

    def _timing(self, ipc: str, cycles: str) -> str:
        return f" {ipc:>5} {cycles:>5}" if self._is_timed else ""

    def margin_text(self, cost: Cost) -> str:
        return super().margin_text(cost)[1:] if any(cost.samples) else " " * (self.margin_width - 1)

    def _row(self, instruction: AnnotatedInstruction) -> str:
        offset, margin = instruction.address - self.annotation.start, self.margin(instruction.cost)
        figures = self.annotation.branches.get(instruction.address, BranchFigures())
        timing = self._timing(f"{figures.ipc:.2f}" if figures.ipc else "", str(int(figures.cycles) or ""))
        if offset == 0 and margin.isspace():
            margin = self.layout.figure.ljust(len(margin))
        margin += self._timing("IPC", "Cycle") if offset == 0 and timing.isspace() else timing
        label = f"{offset:x}:" if offset in self._labelled else ""
        raw = f"{instruction.code.hex(' '):{self.bytes_width}} " if self.layout.raw_bytes else ""
        return f"{margin}  {label:>{self._label_width + 1}} {raw}{one_tabbed_line(self._code(instruction))}".rstrip()

    def _code(self, instruction: AnnotatedInstruction) -> str:
        annotation, target = self.annotation, instruction.target
        name, operands = _INSTRUCTION.findall(instruction.text)[0]
        arrow = {"jump": "→", "call": "→", "return": "←"}.get(instruction.flow, " ")
        if instruction.flow == "jump" and target is not None and annotation.start <= target < annotation.end:
            arrow = "↑" if target <= instruction.address else "↓"
            operands = _TARGET.sub(f"{target - annotation.start:x}", operands)
        elif name.startswith("nop"):
            name, operands = "nop", ""
        elif _COMMENT in operands and _RIP_RELATIVE.search(operands) and (data := instruction.target_name):
            operands = _RIP_RELATIVE.sub(lambda _: data, operands.partition(_COMMENT)[0])
        elif instruction.flow != "next":
            operands = _TARGET.sub(r"\1", operands)
        return f"{arrow} {name:{self._name_width}} {operands}"
