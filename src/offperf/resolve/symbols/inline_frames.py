"""Expands locations into source lines and inlined frames."""

from typing import TYPE_CHECKING

import numpy as np

from offperf.model.columns import I32, I64, NO_ID, Integers, interned, rows_by_id, starts_of, take_runs
from offperf.model.tables import Expansion, Function
from offperf.objfile.demangle import demangle

if TYPE_CHECKING:
    from offperf.resolve.symbols.symbolizer import Symbolizer

NAMELESS = "??"
"""An inlined function whose name is in a file that is missing."""

_NOT_YET = -1


class _Expansions:
    """The frames of the locations asked for so far. Run 0 is one empty frame, and answers for the id -1."""

    def __init__(self) -> None:
        self._run_of_location: I32 = np.zeros(1, np.int32)
        self._frames = Expansion.of_symbols(np.full(1, NO_ID, np.int32))

    def pending(self, ids: Integers, location_count: int) -> I64:
        if added := location_count + 1 - len(self._run_of_location):
            self._run_of_location = np.insert(self._run_of_location, -1, np.full(added, _NOT_YET))
        wanted = np.zeros(len(self._run_of_location), np.bool_)
        wanted[ids] = True
        return np.flatnonzero(wanted & (self._run_of_location == _NOT_YET))

    def add(self, ids: I64, parts: list[Expansion]) -> None:
        """`parts` have one run for each id, in order."""
        self._run_of_location[ids] = np.arange(len(ids)) + len(self._frames.starts) - 1
        parts = [self._frames, *parts]
        self._frames = Expansion(
            starts_of(np.concatenate([np.diff(part.starts) for part in parts])),
            np.concatenate([part.function for part in parts]),
            np.concatenate([part.file for part in parts]),
            np.concatenate([part.line for part in parts]),
        )

    def take(self, ids: Integers) -> Expansion:
        frames, runs = self._frames, self._run_of_location[ids]
        has_inlines = len(frames.function) >= len(frames.starts)
        rows, starts = take_runs(frames.starts, runs) if has_inlines else (runs, np.arange(len(runs) + 1))
        return Expansion(starts, frames.function[rows], frames.file[rows], frames.line[rows])


class InlineFrames:
    """Looks up and remembers each location's frames. It adds to the symbolizer's `functions` and `source_files`."""

    def __init__(self, symbols: "Symbolizer") -> None:
        self._symbols = symbols
        self._expansions: dict[tuple[bool, bool], _Expansions] = {}
        self._id_of_function: dict[Function, int] = {}
        self._file_of_path: dict[str, int] = {}

    def frames_of(self, ids: Integers, *, inline: bool, lines: bool) -> Expansion:
        """Without `inline`, a location's one frame has the line of its innermost inlined function."""
        known = self._expansions.setdefault((inline, lines), _Expansions())
        new = known.pending(ids, len(self._symbols.locations))
        self._symbols.function_of(new)  # All at once, which reads the binaries' symbols in parallel.
        groups = [(binary, new[members]) for binary, members in rows_by_id(self._symbols.binary_of(new))]
        if groups:
            parts = []
            for done, (binary, members) in enumerate(groups):
                self._symbols.progress("Reading debug information", done, len(groups))
                parts.append(self._expand(binary, members, inline, lines))
            known.add(np.concatenate([members for _, members in groups]), parts)
        return known.take(ids)

    def _expand(self, binary: int, ids: I64, inline: bool, lines: bool) -> Expansion:
        symbols = self._symbols
        outermost = symbols.function_of(ids)
        if binary < 0:
            return Expansion.of_symbols(outermost)
        found = symbols.image(binary).source_stacks(symbols.instruction_vaddr_of(ids), inline=inline, lines=lines)
        functions = [self._inlined_function(binary, name) for name in found.names]
        last_rows = found.starts[1:] - 1
        is_nameless = np.delete(found.name, last_rows).min(initial=0) < 0
        function = np.array([*functions, self._inlined_function(binary, NAMELESS) if is_nameless else NO_ID], np.int32)
        function = function[found.name]
        function[last_rows] = outermost
        files = np.array([*map(self._source_file, found.files), NO_ID], np.int32)
        return Expansion(found.starts, function, files[found.file], found.line)

    def _inlined_function(self, binary: int, linkage_name: str) -> int:
        name = demangle(linkage_name) if self._symbols.image(binary).demangles else linkage_name
        name, functions = self._symbols.function_name(binary, name), self._symbols.functions
        return interned(Function(name, binary, inlined=True), functions, self._id_of_function)

    def _source_file(self, path: str) -> int:
        return interned(path, self._symbols.source_files, self._file_of_path)
