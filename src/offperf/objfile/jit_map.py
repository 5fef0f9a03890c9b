"""The perf-PID.map files in which JIT compilers name their code."""

from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.model.columns import I32, I64, U8, U64, Mask, look_up, sorted_distinct
from offperf.model.errors import SymbolFileError
from offperf.model.strings import Strings
from offperf.objfile.files import as_utf8
from offperf.objfile.symbol_table import NamePool, NameSource, SymbolTable, saturating_sum


class JitMap(NamedTuple):
    symbols: SymbolTable
    """In file order, so that of two lines for one address the later wins."""
    disputed: U64
    """The ranges that lines of different names cover: the start and the end of each, in order."""
    skipped_lines: int

    def is_disputed(self, addresses: U64) -> Mask:
        return np.equal(self.disputed.searchsorted(addresses, "right") % 2, 1)


def read_jit_map(data: memoryview, path: str) -> JitMap:
    start, size, name_offsets, strings, skipped_lines = _native.parse_jit_map(as_utf8(data))
    if not len(start):
        raise SymbolFileError("it has no lines of the form 'START SIZE NAME'", path=path)
    end = saturating_sum(start, np.maximum(size, np.uint64(1)))
    names = NamePool()
    table = SymbolTable(start, end, names, names.add(NameSource(strings.data), name_offsets))
    rows = _overlapping(start, end)
    return JitMap(table, _disputed(start[rows], end[rows], _name_ids(strings, name_offsets[rows])), skipped_lines)


def _overlapping(start: U64, end: U64) -> I64:
    """The lines that share an address with another."""
    order = np.argsort(start, kind="stable")
    begins_in_another = start[order[1:]] < np.maximum.accumulate(end[order])[:-1]
    overlaps: Mask = np.append(False, begins_in_another) | np.append(begins_in_another, False)
    return order[overlaps]


def _name_ids(strings: U8, offsets: I64) -> I32:
    return Strings.cut(strings, offsets, len(strings) - offsets, stop_at_nul=True).ids()


def _disputed(start: U64, end: U64, name: I32) -> U64:
    """Of the names that cover an address, the lowest and the highest are the same only if there is one."""
    bounds, by_name = sorted_distinct(np.append(start, end)), np.argsort(name)

    def last_name_at_bounds(order: I64) -> I32:
        piece_start, owner = _native.flatten_ranges(start[order], end[order])
        return look_up(name[order], owner[piece_start.searchsorted(bounds, "right") - 1])

    differ = last_name_at_bounds(by_name) != last_name_at_bounds(by_name[::-1])
    changes: Mask = np.diff(differ, prepend=False)
    return bounds[changes]
