"""How the cycles of each block changed from one recording to another."""

from collections import Counter
from typing import NamedTuple, TypeAlias

from offperf.analysis.blocks import Blocks, source_ranges
from offperf.analysis.diff.result import DiffTable
from offperf.model.columns import rows_by_id
from offperf.resolve.profile import ResolvedProfile


class BlockChange(NamedTuple):
    row: int
    """Its function's, in the comparison."""
    lines: str
    cycles: int | None
    """By how many a run grew, on average. None if the baseline has no such block."""


class _Block(NamedTuple):
    end: int
    lines: str
    cycles: int


class _Function(NamedTuple):
    size: int
    blocks: list[_Block]


FunctionBlocks: TypeAlias = dict[tuple[str, str], _Function]
"""By the names of the binary and the function."""


def by_function(profile: ResolvedProfile, blocks: Blocks, *, full_paths: bool) -> FunctionBlocks:
    lines = source_ranges(profile, blocks, full_paths=full_paths)
    described = list(map(_Block, blocks.end.tolist(), lines, blocks.mean_cycles.tolist()))
    found: FunctionBlocks = {}
    for number, rows in rows_by_id(blocks.function):
        function = profile.symbols.functions[number]
        own = _Function(function.end - function.start, sorted(described[row] for row in rows.tolist()))
        found.setdefault((profile.symbols.binary_name(function.binary), function.name), own)
    return found


def block_changes(table: DiffTable, before: FunctionBlocks, after: FunctionBlocks) -> list[BlockChange]:
    """For each row of a table by binary and symbol, the later recording's blocks, the most changed first."""
    changes = []
    for row, name in enumerate(zip(table.keys["dso"].values, table.keys["symbol"].values, strict=True)):
        if name in after:
            earlier = _counterparts(before.get(name, _Function(0, [])), after[name])
            own = [
                BlockChange(row, block.lines, None if old is None else block.cycles - old.cycles)
                for block, old in zip(after[name].blocks, earlier, strict=True)
            ]
            changes += sorted(own, key=lambda change: (change.cycles is None, -abs(change.cycles or 0)))
    return changes


def _counterparts(before: _Function, after: _Function) -> list[_Block | None]:
    """Offsets mean nothing once a function's code has changed. Its lines still do, where they tell blocks apart."""
    if before.size == after.size:
        at_offset = {block.end: block for block in before.blocks}
        return [at_offset.get(block.end) for block in after.blocks]
    uses = Counter(block.lines for block in before.blocks) | Counter(block.lines for block in after.blocks)
    at_lines = {block.lines: block for block in before.blocks if uses[block.lines] == 1 and ":" in block.lines}
    return [at_lines.get(block.lines) for block in after.blocks]
