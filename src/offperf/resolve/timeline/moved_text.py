"""Recognises a program's own code after it has moved that onto anonymous memory, as servers do to get huge pages.

The recording shows only an executable anonymous mapping, as for JIT code, and never shows that a file was unmapped.
So such a mapping is taken for a file's code only if:

- it lies on the code of the program itself, which is never unloaded;
- it covers exactly a library's code;
- it is made of whole huge pages and lies within a file's code; or,
- in a process that was already running, it is such pages next to a file's code, or fills a hole in that code.
"""

from collections import defaultdict

import numpy as np

from offperf.model.columns import I32, I64, U64, U64_MASK, GrowingTable, Mask, rows_by_id
from offperf.model.tables import Binary
from offperf.resolve.mapping_log import SpaceChanges

_HUGE_PAGE = 2 << 20


class _Texts(GrowingTable):
    """The executable mappings of files."""

    pid: I32
    number: I64
    start: U64
    end: U64
    file_offset: U64
    binary: I32


class MovedText:
    def __init__(self, binaries: list[Binary]) -> None:
        self._binaries = binaries
        self._texts = _Texts(pid="i4", number="i8", start="u8", end="u8", file_offset="u8", binary="i4")
        self._beginnings: dict[int, list[int]] = defaultdict(list)
        """For each pid, the numbers of the side records that gave it a new address space."""
        self._forks: set[int] = set()

    def begin(self, pid: int, number: int, *, by_fork: bool) -> None:
        """Takes note of a fork or an exec."""
        self._beginnings[pid].append(number)
        if by_fork:
            self._forks.add(number)

    def restore(
        self, changes: SpaceChanges, numbers: I64, is_text: Mask, is_generated: Mask, is_writable: Mask
    ) -> None:
        """Makes those of the `is_generated` changes that are moved text map their file instead."""
        columns = [changes[name][is_text] for name in ("space", "start", "end", "file_offset", "binary")]
        self._texts.extend_by([columns[0], numbers[is_text], *columns[1:]])
        rows = np.flatnonzero(is_generated)
        if not len(rows):
            return
        known = np.flatnonzero(np.isin(self._texts.pid, changes["space"][rows]))
        texts_of = {pid: known[own] for pid, own in rows_by_id(self._texts.pid[known])}
        for pid, own in rows_by_id(changes["space"][rows]):
            if pid in texts_of:
                self._restore_process(
                    pid, changes, rows[own], numbers[rows[own]], ~is_writable[rows[own]], texts_of[pid]
                )

    def _restore_process(
        self, pid: int, changes: SpaceChanges, rows: I64, numbers: I64, is_sealed: Mask, texts: I64
    ) -> None:
        beginnings, start, end = self._beginnings.get(pid, []), changes["start"][rows], changes["end"][rows]
        life, table = np.searchsorted(beginnings, numbers), self._texts
        is_huge = (start | end) % np.uint64(_HUGE_PAGE) == 0
        text_lives = np.searchsorted(beginnings, table.number[texts], "right")
        begun = np.searchsorted(np.sort(start), table.end[texts], "right")
        is_touched = begun > np.searchsorted(np.sort(end), table.start[texts])
        for at in np.flatnonzero(is_touched).tolist():
            text, text_life = texts.item(at), text_lives.item(at)
            number, is_first = table.number.item(text), at == 0 or text_lives.item(at - 1) != text_life
            low, high, offset = table.start[text], table.end[text], table.file_offset[text]
            is_program = is_first and self._is_program(text, beginnings[text_life - 1] if text_life else -1)
            covers = (start < high) & (end > low) if is_program else is_huge & (start >= low) & (end <= high)
            covers |= (start == low) & (end == high)
            # perf lists the mappings of a running process as they are by then: with a hole where the code moved.
            adjoins = is_huge & is_sealed & ((start == high) | (end == low)) & (text_life == 0)
            adjoins |= (start == high) & np.isin(end, self._continuations(text, texts)) & (text_life == 0)
            moved = (life == text_life) & ((covers & (numbers > number)) | adjoins) & (start + offset >= low)
            changes["binary"][rows[moved]] = table.binary[text]
            changes["file_offset"][rows[moved]] = start[moved] + np.uint64((int(offset) - int(low)) & U64_MASK)

    def _continuations(self, text: int, texts: I64) -> U64:
        """Where those of `texts` start that map the same file at the same distance."""
        table = self._texts
        distances = table.start[texts] - table.file_offset[texts]
        distance = (table.start.item(text) - table.file_offset.item(text)) & U64_MASK
        starts: U64 = table.start[
            texts[(table.binary[texts] == table.binary[text]) & (distances == np.uint64(distance))]
        ]
        return starts

    def _is_program(self, first_text: int, beginning: int) -> bool:
        name = self._binaries[self._texts.binary[first_text]].name
        return beginning not in self._forks and ".so" not in name and not name.startswith("jit-")
