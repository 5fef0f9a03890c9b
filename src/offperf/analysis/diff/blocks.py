"""How the cycles of each block changed from one recording to another."""

from collections import Counter
from typing import NamedTuple, TypeAlias

from offperf.analysis.blocks import Blocks, read_timed_blocks, source_ranges
from offperf.analysis.diff.compare import compare
from offperf.analysis.diff.options import DiffOptions
from offperf.analysis.diff.result import Comparison, DiffTable
from offperf.model.columns import rows_by_id
from offperf.model.errors import UsageError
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


_FunctionBlocks: TypeAlias = dict[tuple[str, str], _Function]
"""By the names of the binary and the function."""


def compare_blocks(
    sides: list[list[ResolvedProfile]], options: DiffOptions
) -> tuple[Comparison, list[tuple[DiffTable, list[BlockChange]]]]:
    """The comparison by function, and each of its tables whose event has timed blocks, with their changes."""
    if [len(side) for side in sides] != [1, 1]:
        raise UsageError("blocks are compared between two recordings", remedy="Name the baseline and one other.")
    if ":" in options.query.filters.time:
        raise UsageError("blocks take one --time for both recordings", remedy="Give it in percent, as in 10%-50%.")
    found = [(profile, read_timed_blocks(profile, options.query).blocks) for (profile,) in sides]
    comparison, changes = compare(sides, options._replace(order=0, sort="dso,symbol")), []
    for table in comparison.tables:
        before, after = (
            _by_function(profile, _of_event(profile, blocks, table.event), full_paths=options.full_source_path)
            for profile, blocks in found
        )
        if before:
            changes.append((table, _block_changes(table, before, after)))
    return comparison, changes


def _of_event(profile: ResolvedProfile, blocks: Blocks, name: str) -> Blocks:
    """Those of the first event, if none has that name."""
    names = [event.name for event in profile.recording.events]
    return blocks.take(blocks.event == (names.index(name) if name in names else blocks.event.min(initial=len(names))))


def _by_function(profile: ResolvedProfile, blocks: Blocks, *, full_paths: bool) -> _FunctionBlocks:
    lines = source_ranges(profile, blocks, full_paths=full_paths)
    described = list(map(_Block, blocks.end.tolist(), lines, blocks.mean_cycles.tolist()))
    found: _FunctionBlocks = {}
    for number, rows in rows_by_id(blocks.function):
        function = profile.symbols.functions[number]
        own = _Function(function.end - function.start, sorted(described[row] for row in rows.tolist()))
        found.setdefault((profile.symbols.binary_name(function.binary), function.name), own)
    return found


def _block_changes(table: DiffTable, before: _FunctionBlocks, after: _FunctionBlocks) -> list[BlockChange]:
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
