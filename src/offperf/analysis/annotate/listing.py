"""A function's instructions and source, before any event's cost is put beside them."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from offperf.analysis.annotate.code import FunctionCode
from offperf.analysis.annotate.result import AnnotatedInstruction, Cost, InlinedCall, Poke, SourceLine
from offperf.analysis.annotate.sources import Sources
from offperf.analysis.annotate.targets import Describer
from offperf.arch.disassembly import Instruction
from offperf.objfile.demangle import demangle
from offperf.objfile.dwarf import SourceStacks

_LEAD_IN_LINES = 3
_NO_COST = Cost((), ())


class Origin(NamedTuple):
    file: str | None = None
    line: int = 0
    inlined: tuple[InlinedCall, ...] = ()


def origins_of(stacks: SourceStacks, *, demangled: bool) -> list[Origin]:
    names = [demangle(name) if demangled else name for name in stacks.names] + ["??"]
    files: list[str | None] = [*stacks.files, None]
    name, file, line = stacks.name.tolist(), stacks.file.tolist(), stacks.line.tolist()
    return [
        Origin(
            files[file[first]] if line[first] else None,
            line[first],
            tuple(InlinedCall(names[name[row]], files[file[row + 1]], line[row + 1]) for row in range(first, end - 1)),
        )
        for first, end in pairwise(stacks.starts.tolist())
    ]


def listed_instructions(code: FunctionCode, origins: Iterable[Origin]) -> list[AnnotatedInstruction]:
    describer = Describer(code)
    pokes = _pokes_by_address(code, describer)
    position = max((poke.position for poke in code.pokes if poke.time_ns <= code.time_ns), default=0)
    listed = []
    for instruction, origin in zip(code.instructions, origins, strict=False):
        text, target, target_name = describer.describe(instruction, position)
        address, flow = instruction.address, instruction.flow.value
        changes = tuple(pokes.get(address, ()))
        listed.append(
            AnnotatedInstruction(address, instruction.code, text, _NO_COST, flow, target, target_name, *origin, changes)
        )
    return listed


def listed_lines(
    code: FunctionCode, instructions: list[AnnotatedInstruction], sources: Sources | None
) -> dict[tuple[str, int], SourceLine]:
    places = {(found.file, found.line): found for found in instructions if found.file}
    with_code = {*places, *((call.call_file, call.call_line) for found in instructions for call in found.inlined)}
    lines = {}
    for (file, line), instruction in places.items():
        text = sources.text(code.image, file, line) if sources else None
        lead_in: list[str] = []
        while sources and text and not instruction.inlined and len(lead_in) < _LEAD_IN_LINES:
            before = line - len(lead_in) - 1
            earlier = None if (file, before) in with_code else sources.text(code.image, file, before)
            if not earlier or earlier.startswith("#") or earlier.endswith((";", "}", "*/", ":")):
                break
            lead_in.insert(0, earlier)
        lines[file, line] = SourceLine(file, line, text, _NO_COST, tuple(lead_in))
    return lines


def _pokes_by_address(code: FunctionCode, describer: Describer) -> dict[int, list[Poke]]:
    def text(instructions: list[Instruction], position: int) -> str:
        return "; ".join(" ".join(describer.describe(found, position).text.split()) for found in instructions)

    addresses = [instruction.address for instruction in code.instructions]
    pokes: dict[int, list[Poke]] = {}
    written_at: dict[int, int] = {}
    for poke, old, new in code.changes():
        if old:
            # The old target is named as of when it was written, since it may be gone by now.
            change = Poke(poke.time_ns, text(old, written_at.get(poke.runtime_addr, 0)), text(new, poke.position))
            pokes.setdefault(addresses[max(bisect_right(addresses, old[0].address) - 1, 0)], []).append(change)
            written_at[poke.runtime_addr] = poke.position
    return pokes
