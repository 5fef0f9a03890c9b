"""Instructions per cycle, from the cycle counts between recorded branches."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.observations import Observations
from offperf.arch.disassembly import Disassembler, can_disassemble
from offperf.model.columns import group_rows
from offperf.model.tables import Function
from offperf.perfdata.attr import BRANCH_ANY
from offperf.resolve.profile import ResolvedProfile

MAX_FUNCTION_BYTES = 1 << 24


class _Block(NamedTuple):
    """Code that ran from `start` to a branch at its end with no other branch taken."""

    start: int
    runs: int
    cycles: int


def instructions_per_cycle(rows: Observations, functions: Collection[int]) -> dict[int, tuple[float, float]]:
    """For each function: its IPC, and the percentage of its instructions that lie in a timed block."""
    profile = rows.profile
    # With a branch filter, the code between two records is no straight line.
    unfiltered = any(event.attr.branch_sample_type & BRANCH_ANY for event in profile.recording.events)
    if not unfiltered or not can_disassemble(profile.arch):
        return {}
    return {
        function: _measure(_instruction_addresses(profile, profile.symbols.functions[function]), blocks)
        for function, blocks in _longest_blocks(rows._replace(rows=rows.everything or rows.rows)).items()
        if function in functions
    }


def _longest_blocks(found: Observations) -> dict[int, dict[int, _Block]]:
    """By function and end address. As in perf, only the longest block that ends at a branch counts."""
    symbols, cycles = found.profile.symbols, found.of_branch("cycles").astype(np.uint64)
    timed = np.flatnonzero((found.rows.extra["block_start"] >= 0) & (cycles > 0))
    starts, ends = found.rows.extra["block_start"][timed], found.source[timed]
    function, start, end = symbols.function_of(ends), symbols.elf_vaddr_of(starts), symbols.elf_vaddr_of(ends)
    whole = (function >= 0) & (function == symbols.function_of(starts)) & (start < end)
    columns = function[whole], start[whole], end[whole]
    groups, runs = group_rows(*columns), found.rows.count[timed][whole]
    blocks: dict[int, dict[int, _Block]] = {}
    for index, first, last, count, total in zip(
        *(column[groups.first_row].tolist() for column in columns),
        groups.sum(runs).tolist(),
        groups.sum(runs * cycles[timed][whole]).tolist(),
        strict=True,
    ):
        block, by_end = _Block(first, count, total), blocks.setdefault(index, {})
        by_end[last] = min(block, by_end.get(last, block))
    return blocks


def _instruction_addresses(profile: ResolvedProfile, function: Function) -> list[int]:
    size = min(function.end - function.start, MAX_FUNCTION_BYTES)
    code = profile.symbols.image(function.binary).read_code(function.start, size)
    return [instruction.address for instruction in Disassembler(profile.arch).disassemble(code, function.start)]


def _measure(addresses: list[int], blocks: dict[int, _Block]) -> tuple[float, float]:
    covered = np.zeros(len(addresses), np.bool_)
    instructions = cycles = 0
    for end, block in blocks.items():
        first, last = bisect_left(addresses, block.start), bisect_right(addresses, end)
        if first < last and (addresses[first], addresses[last - 1]) == (block.start, end):
            covered[first:last] = True
            instructions += (last - first) * block.runs
            cycles += block.cycles
    return (instructions / cycles, 100 * float(covered.mean())) if cycles else (0.0, 0.0)
