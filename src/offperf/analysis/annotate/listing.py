"""A function's instructions and source lines, as the result holds them."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from offperf.analysis.annotate.code import FunctionCode
from offperf.analysis.annotate.result import AnnotatedInstruction, Cost, InlinedCall, Poke, SourceLine
from offperf.analysis.annotate.sources import Sources
from offperf.analysis.annotate.targets import Describer
from offperf.arch.instruction import Instruction
from offperf.objfile.demangle import demangle
from offperf.objfile.dwarf import SourceStacks

_LEAD_IN_LINES = 3


class Origin(NamedTuple):
    file: str | None = None
    line: int = 0
    inlined: tuple[InlinedCall, ...] = ()


def origins_of(stacks: SourceStacks, *, demangled: bool) -> list[Origin]:
    """Instructions with the same origin share one object."""
    names = [demangle(name) if demangled else name for name in stacks.names] + ["??"]
    files: list[str | None] = [*stacks.files, None]

    @cache
    def origin(frames: tuple[tuple[int, int, int], ...]) -> Origin:
        calls = (InlinedCall(names[name], files[file], line) for (name, _, _), (_, file, line) in pairwise(frames))
        _, file, line = frames[0]
        return Origin(files[file] if line else None, line, tuple(calls))

    rows = tuple(zip(stacks.name.tolist(), stacks.file.tolist(), stacks.line.tolist(), strict=True))
    return [origin(rows[first:end]) for first, end in pairwise(stacks.starts.tolist())]


def listed_instructions(
    code: FunctionCode, describer: Describer, origins: list[Origin], costs: list[Cost]
) -> list[AnnotatedInstruction]:
    pokes = _pokes_by_address(code, describer)
    position = max((poke.position for poke in code.pokes if poke.time_ns <= code.time_ns), default=0)
    listed = [
        AnnotatedInstruction._make(
            (
                found.address,
                found.code,
                cost,
                found.flow,
                *describer.describe(found, position),
                *origin,
                pokes.get(found.address, ()),
            )
        )
        for found, origin, cost in zip(code.instructions, origins, costs, strict=True)
    ]
    while code.includes_padding and len(listed) > 1 and _is_idle_padding(listed[-1]):
        listed.pop()
    return listed


def listed_lines(
    code: FunctionCode, origins: list[Origin], costs: Mapping[tuple[str, int], Cost], sources: Sources | None
) -> dict[tuple[str, int], SourceLine]:
    distinct = set(origins)
    with_code = {*costs, *((call.call_file, call.call_line) for origin in distinct for call in origin.inlined)}
    own = {origin[:2] for origin in distinct if not origin.inlined}
    image, lines = code.profile.symbols.image(code.compiled_in[0]), {}
    for (file, line), cost in costs.items():
        text = sources.text(image, file, line) if sources else None
        lead_in: list[str] = []
        while sources and text and (file, line) in own and len(lead_in) < _LEAD_IN_LINES:
            before = line - len(lead_in) - 1
            earlier = None if (file, before) in with_code else sources.text(image, file, before)
            if not earlier or earlier.lstrip().startswith("#") or earlier.endswith((";", "}", "*/", ":")):
                break
            lead_in.insert(0, earlier)
        lines[file, line] = SourceLine(file, line, text, cost, tuple(lead_in))
    return lines


def _is_idle_padding(instruction: AnnotatedInstruction) -> bool:
    return instruction.text.startswith("nop") and not instruction.pokes and not any(instruction.cost.samples)


def _pokes_by_address(code: FunctionCode, describer: Describer) -> dict[int, tuple[Poke, ...]]:
    def text(instructions: list[Instruction], position: int) -> str:
        return "; ".join(" ".join(describer.describe(found, position).text.split()) for found in instructions)

    pokes: dict[int, tuple[Poke, ...]] = {}
    written_at: dict[int, int] = {}
    for poke, old, new in code.changes():
        if old:
            # The old target is named as of when it was written, since it may be gone by now.
            change = Poke(poke.time_ns, text(old, written_at.get(poke.runtime_addr, 0)), text(new, poke.position))
            row = bisect_right(code.instructions, old[0].address, key=lambda found: found.address) - 1
            address = code.instructions[row].address
            pokes[address] = (*pokes.get(address, ()), change)
            written_at[poke.runtime_addr] = poke.position
    return pokes
