"""A function's instructions and source lines, as the result holds them."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from offperf.analysis.annotate.code import FunctionCode
from offperf.analysis.annotate.costs import LocationHits
from offperf.analysis.annotate.instruction_table import InstructionTable, Origin
from offperf.analysis.annotate.result import Cost, InlinedCall, Poke, SourceLine
from offperf.analysis.annotate.sources import Sources
from offperf.analysis.annotate.targets import Describer
from offperf.arch.instruction import Instruction
from offperf.model.columns import I32, group_rows, take_runs
from offperf.objfile.demangle import demangle
from offperf.objfile.dwarf import SourceStacks

_LEAD_IN_LINES = 3


def origins_of(stacks: SourceStacks, *, demangled: bool) -> tuple[I32, list[Origin]]:
    """Which origin each address has, and the distinct origins."""
    names = [demangle(name) if demangled else name for name in stacks.names] + ["??"]
    files: list[str | None] = [*stacks.files, None]
    frames = group_rows(stacks.name, stacks.file, stacks.line)
    depths, keys = np.diff(stacks.starts), frames.of_row[stacks.starts[:-1]]
    # Stacks that are equal down to one depth, and in their next frame, are equal down to the next.
    deeper, depth = np.flatnonzero(depths > 1), 1
    while len(deeper):
        keys[deeper] = group_rows(keys[deeper], frames.of_row[stacks.starts[deeper] + depth]).of_row
        depth += 1
        deeper = deeper[depths[deeper] > depth]
    groups = group_rows(keys, depths)

    distinct = list(
        zip(*(column[frames.first_row].tolist() for column in (stacks.name, stacks.file, stacks.line)), strict=True)
    )
    rows, starts = take_runs(stacks.starts, groups.first_row)
    stack_frames = [distinct[frame] for frame in frames.of_row[rows].tolist()]
    origins = []
    for first, end in pairwise(starts.tolist()):
        stack = stack_frames[first:end]
        calls = [InlinedCall(names[name], files[file], line) for (name, _, _), (_, file, line) in pairwise(stack)]
        _, file, line = stack[0]
        origins.append(Origin(files[file] if line else None, line, tuple(calls)))
    return groups.of_row, origins


def listed_instructions(
    code: FunctionCode,
    describer: Describer,
    origin: I32,
    origins: list[Origin],
    hits: LocationHits,
    events: tuple[int, ...],
) -> InstructionTable:
    decoded, function = code.instructions, code.function
    # As in perf, a sample that falls inside an instruction counts for that instruction.
    rows, of_hit = np.unique(decoded.rows_at(code.profile.symbols.elf_vaddr_of(hits.location)), return_inverse=True)
    cost = np.zeros(len(decoded), np.int32)
    cost[rows] = np.arange(len(rows)) + 1
    costs = hits.by_id(of_hit.astype(np.int32) + 1, len(rows) + 1, events)
    time_ns = max((poke.time_ns for poke in code.pokes if poke.time_ns <= code.time_ns), default=0)
    described, pokes = describer.describe_all(time_ns), _pokes_by_address(code, describer)
    table = InstructionTable(function.name, function.start, decoded, *described, cost, costs, origin, origins, pokes)
    count = len(table)
    while code.includes_padding and count > 1 and _is_idle_padding(table, count - 1):
        count -= 1
    return table[:count]


def listed_lines(
    code: FunctionCode, origins: list[Origin], costs: Mapping[tuple[str, int], Cost], sources: Sources | None
) -> dict[tuple[str, int], SourceLine]:
    with_code = {*costs, *((call.call_file, call.call_line) for origin in origins for call in origin.inlined)}
    own = {origin[:2] for origin in origins if not origin.inlined}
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


def _is_idle_padding(table: InstructionTable, row: int) -> bool:
    instruction = table.code[row]
    is_idle = instruction.address not in table.pokes and not any(table.costs[table.cost[row]].samples)
    return is_idle and instruction.mnemonic.startswith("nop")


def _pokes_by_address(code: FunctionCode, describer: Describer) -> dict[int, tuple[Poke, ...]]:
    def text(instructions: list[Instruction], time_ns: int) -> str:
        return "; ".join(" ".join(describer.describe(found, time_ns).text.split()) for found in instructions)

    pokes: dict[int, tuple[Poke, ...]] = {}
    written_at: dict[int, int] = {}
    for poke, old, new in code.changes():
        if old:
            # The old target is named as of when it was written, since it may be gone by now.
            change = Poke(poke.time_ns, text(old, written_at.get(poke.runtime_addr, 0)), text(new, poke.time_ns))
            row = code.instructions.rows_at(np.array([old[0].address], np.uint64))
            address = code.instructions.addresses[row].item()
            pokes[address] = (*pokes.get(address, ()), change)
            written_at[poke.runtime_addr] = poke.time_ns
    return pokes
