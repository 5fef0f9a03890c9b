"""The perf-PID.map files in which JIT compilers name their code."""

from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.model.errors import SymbolFileError
from offperf.objfile.files import as_utf8
from offperf.objfile.symbol_table import NamePool, NameSource, SymbolTable, saturating_sum


class JitMap(NamedTuple):
    symbols: SymbolTable
    """In file order, so that of two lines for one address the later wins."""
    overlaps: int
    """How many lines share addresses with another."""
    skipped_lines: int


def read_jit_map(data: memoryview, path: str) -> JitMap:
    start, size, name_offsets, strings, skipped_lines = _native.parse_jit_map(as_utf8(data))
    if not len(start):
        raise SymbolFileError("it has no lines of the form 'START SIZE NAME'", path=path)
    end = saturating_sum(start, np.maximum(size, np.uint64(1)))
    order = np.argsort(start, kind="stable")
    overlaps = np.count_nonzero(start[order[1:]] < np.maximum.accumulate(end[order])[:-1])
    names = NamePool()
    table = SymbolTable(start, end, names, names.add(NameSource(strings.data), name_offsets))
    return JitMap(table, int(overlaps), skipped_lines)
