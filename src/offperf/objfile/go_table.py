"""Go's table of functions, `.gopclntab`. The runtime needs it for its own tracebacks, so stripping leaves it in.

For each function it has a name and some *value tables*, which give a number for every instruction: its file, its line,
the size of the frame, and its entry in the function's tree of inlined calls.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from offperf.model.columns import NO_ID, U64, rows_by_id, starts_of
from offperf.model.errors import SymbolFileError
from offperf.model.lazy import cached_property
from offperf.objfile.dwarf import SourceStacks
from offperf.objfile.elf import ElfFile
from offperf.objfile.loaded_data import LoadedData
from offperf.objfile.symbol_table import NameSource, SymbolTable

_VERSION_OF_MAGIC = {0xFFFFFFFB: 2, 0xFFFFFFFA: 16, 0xFFFFFFF0: 18, 0xFFFFFFF1: 20}
"""The N of the Go 1.N that brought each layout."""
_SECTIONS = (".gopclntab", ".data.rel.ro.gopclntab")
_MERGED_INTO = (".data.rel.ro", ".rodata")
_INLINE_INDEX = 2
_ABSENT = 0xFFFFFFFF
# Words of the runtime's `moduledata`, which holds the addresses that the table counts from.
_TEXT_WORD, _TREE_BASE_WORDS = 22, range(38, 48)
_MODULE_WORDS = _TREE_BASE_WORDS.stop
_FUNCTIONS_CHECKED, _TREES_CHECKED = 2000, 20
_MAX_CANDIDATES = 64
_DAMAGE = (struct.error, IndexError, ValueError, OverflowError)


class _Values(NamedTuple):
    """`values[i]` holds up to the offset `ends[i]` into the function. One more, -1, holds beyond."""

    ends: list[int]
    values: list[int]

    def at(self, offset: int) -> int:
        return self.values[bisect_right(self.ends, offset)]


class _Function(NamedTuple):
    files: int
    lines: int
    calls: int
    """These three are the offsets of value tables; 0 for none."""
    unit: int
    tree: int | None
    """The address of its inlined calls, which from Go 1.18 on counts from a base."""


class FrameSizes(NamedTuple):
    start: int
    sizes: list[tuple[int, int]]
    """Up to each offset into the function, how many bytes it has taken from the stack."""
    is_outermost: bool


def read_go_table(elf: ElfFile) -> "GoTable | None":
    """None if it has none, as a debug file."""
    memory = LoadedData(elf)
    for section in filter(None, map(elf.section, _SECTIONS)):
        if elf.has_contents(section.name):
            return GoTable(elf, memory, section.addr)
    # An outside linker merges the table into a section of its own choice.
    magics = b"|".join(re.escape(struct.pack(elf.byte_order + "I", magic)) for magic in _VERSION_OF_MAGIC)
    header = re.compile(b"(?:" + magics + rb")\x00\x00[\x01\x02\x04][\x04\x08]")
    for section in filter(None, map(elf.section, _MERGED_INTO)):
        for match in islice(header.finditer(elf.section_data(section)), _MAX_CANDIDATES):
            with suppress(SymbolFileError):
                return GoTable(elf, memory, section.addr + match.start())
    return None


class GoTable:
    """Gives a Go program's symbols, lines, inlined calls and frame sizes, from the table at `address`."""

    def __init__(self, elf: ElfFile, memory: LoadedData, address: int) -> None:
        self._met_damage = False
        self._elf, self._memory, self._address = elf, memory, address
        self._data = memory.from_address(address)
        try:
            self._read_header()
            self._read_functions()
        except _DAMAGE:
            raise SymbolFileError("its Go function table is damaged", path=elf.path, remedy="Copy it again.") from None

    def added_to(self, table: SymbolTable) -> SymbolTable:
        name_ids = table.names.add(NameSource(self._names.data), self._name_offsets)
        return table.with_functions(self.bounds[:-1], self.bounds[1:], name_ids, on_top=True)

    def look_up(self, elf_vaddrs: U64, *, inline: bool, lines: bool) -> SourceStacks:
        rows = np.searchsorted(self.bounds, elf_vaddrs, "right") - 1
        names, files = dict[int, int](), dict[int, int]()
        unknown = [(NO_ID, NO_ID, 0)]
        stacks = [unknown] * len(rows)
        for row, members in rows_by_id(rows):
            if not 0 <= row < len(self._records):
                continue
            offsets = (elf_vaddrs[members] - self.bounds[row]).tolist()
            try:
                for member, frames in zip(members.tolist(), self._frames(row, offsets, inline), strict=True):
                    stacks[member] = [(_number(names, name), _number(files, file), line) for name, file, line in frames]
            except _DAMAGE:
                self._met_damage = True
        name, file, line = np.array([frame for stack in stacks for frame in stack], np.int32).reshape(-1, 3).T.copy()
        if not lines:
            file[:], line[:], files = NO_ID, 0, {}
        starts = starts_of([len(stack) for stack in stacks])
        return SourceStacks(starts, name, file, line, [*map(self._names.at, names)], [*map(self._paths.at, files)])

    def frame_sizes(self) -> Iterator[FrameSizes]:
        """Of the functions that have them, and in which they make sense."""
        layout = {2: "12xI17xB", 16: "12xI17xB", 18: "12xI17xB", 20: "12xI21xB"}[self._version]
        bounds = self.bounds.tolist()
        for start, end, at in zip(bounds, bounds[1:], self._records.tolist(), strict=False):
            with suppress(*_DAMAGE):
                table, flags = self._unpack(layout, at)
                ends, sizes = self._values(table, end - start)
                if (
                    ends
                    and min(sizes[:-1]) >= 0
                    and ends[-1] <= min(end - start, _ABSENT)
                    and end < 1 << 8 * self._word_size
                ):
                    yield FrameSizes(start, [*zip(ends, sizes, strict=False)], self._version > 2 and bool(flags & 1))

    def shortcomings(self, *, inline: bool) -> Iterator[str]:
        """What the look-ups so far had to leave out."""
        if self._met_damage:
            yield "its Go function table is damaged, so some functions have no lines"
        if inline and not self._has_inlined_calls:
            yield "inlined functions are not shown, since its version of Go lists them in an unknown way"

    @property
    def _has_inlined_calls(self) -> bool:
        """Until Go 1.13, which also brought this section, nothing told their several layouts apart."""
        return self._tree_base is not None if self._version > 2 else self._elf.has_contents(".go.buildinfo")

    def _read_header(self) -> None:
        magic, self._quantum, self._word_size = self._unpack("I2xBB", 0)
        if magic not in _VERSION_OF_MAGIC:
            cause = f"its Go function table is of an unknown version ({magic:#x})"
            raise SymbolFileError(cause, path=self._elf.path, remedy="Supply a build without -ldflags=-s.")
        if self._word_size != self._memory.word.itemsize or not self._quantum:
            raise ValueError
        self._version = _VERSION_OF_MAGIC[magic]
        self._word = "Q" if self._word_size == 8 else "I"
        self._count, *words = self._unpack("8" + self._word, 8)
        if self._version == 2:
            self._index_at = 8 + self._word_size
            (units,) = self._unpack("I", self._index_at + (2 * self._count + 1) * self._word_size)
            parts = [0, units, 0, 0, 0]
        else:
            parts = words[1:6] if self._version == 16 else words[2:7]
            self._index_at = parts[4]
        self._names_at, self._units_at, paths_at, self._values_at, self._records_at = parts
        self._names = NameSource(self._data[self._names_at : self._units_at if self._version > 2 else None])
        self._paths = NameSource(self._data[paths_at:])
        self._stated_text = words[1]

    def _read_functions(self) -> None:
        entry = np.dtype(self._elf.byte_order + "u4") if self._version >= 18 else self._memory.word
        index = np.frombuffer(self._data, entry, 2 * self._count + 1, self._index_at).astype(np.uint64)
        self.bounds = index[::2] + np.uint64(self._text_start() if self._version >= 18 else 0)
        """Where each function starts, and last where they end."""
        self._records = index[1::2].astype(np.int64) + self._records_at + entry.itemsize
        """Where each function's description is, past its address."""
        if (self.bounds[1:] < self.bounds[:-1]).any() or self._records.min() < 0:
            raise ValueError
        fields = np.frombuffer(self._data, np.uint8)[self._records[:, None] + np.arange(4)]
        self._name_offsets = fields.view(self._elf.byte_order + "u4").ravel().astype(np.int64)
        if self._name_offsets.max() >= len(self._names.data):
            raise ValueError

    def _text_start(self) -> int:
        """Go 1.26 no longer states it in the table."""
        if start := self._module[_TEXT_WORD] if self._module else self._stated_text:
            return int(start)
        raise ValueError

    @cached_property
    def _module(self) -> list[int]:
        return self._memory.words_starting_with(self._address, self._address + self._names_at, _MODULE_WORDS)

    @cached_property
    def _tree_base(self) -> int | None:
        """Releases move this field without a new magic, so it is the one under which the trees make sense."""
        if self._version < 18:
            return 0
        for base in self._module[_TREE_BASE_WORDS.start :]:
            with suppress(*_DAMAGE):
                if all(self._is_call(row, base + tree) for row, tree in self._some_trees):
                    return base
        return None

    @cached_property
    def _some_trees(self) -> list[tuple[int, int]]:
        trees = ((row, self._function(row).tree) for row in range(min(self._count, _FUNCTIONS_CHECKED)))
        return list(islice(((row, tree) for row, tree in trees if tree is not None), _TREES_CHECKED))

    def _is_call(self, row: int, tree: int) -> bool:
        name, offset = self._call(tree, 0)
        is_inside = offset < self.bounds.item(row + 1) - self.bounds.item(row)
        return is_inside and name > 0 and self._names.data[name - 1] == 0 != self._names.data[name]

    def _function(self, row: int) -> _Function:
        layout = {2: "16xIII0s3xB", 16: "16xIIII3xB", 18: "16xIIII3xB", 20: "16xIIII7xB"}[self._version]
        at = self._records.item(row)
        files, lines, table_count, unit, datum_count = self._unpack(layout, at)
        tables_at = at + struct.calcsize("=" + layout)
        data_at, tree_number = tables_at + 4 * table_count, 4 if self._version == 2 else 3
        if table_count <= _INLINE_INDEX or datum_count <= tree_number:
            return _Function(files, lines, 0, unit or 0, None)
        (calls,) = self._unpack("I", tables_at + 4 * _INLINE_INDEX)
        if self._version >= 18:
            (tree,) = self._unpack("I", data_at + 4 * tree_number)
            return _Function(files, lines, calls, unit, None if tree == _ABSENT else tree)
        (tree,) = self._unpack(self._word, data_at + -data_at % self._word_size + self._word_size * tree_number)
        return _Function(files, lines, calls, unit or 0, tree or None)

    def _call(self, tree: int, number: int) -> tuple[int, int]:
        """The name of the function that was inlined, and the offset of an instruction that stands for the call."""
        layout = struct.Struct(self._elf.byte_order + ("4xII4x" if self._version >= 20 else "12xII"))
        return layout.unpack_from(self._memory.from_address(tree + number * layout.size))

    def _frames(self, row: int, offsets: list[int], inline: bool) -> Iterator[list[tuple[int, int, int]]]:
        """For each offset into a function: (name, path, line), innermost first. Names and paths are offsets, or -1."""
        function, size = self._function(row), self.bounds.item(row + 1) - self.bounds.item(row)
        inline = inline and function.tree is not None and self._has_inlined_calls
        files, lines, calls = (
            self._values(table, size) for table in (function.files, function.lines, function.calls if inline else 0)
        )
        tree = (function.tree or 0) + (self._tree_base or 0) if inline else 0
        for offset in offsets:
            frames, number = [], calls.at(offset)
            while True:
                name, call_offset = self._call(tree, number) if number >= 0 else (NO_ID, 0)
                frames.append((name, self._path(function.unit, files.at(offset)), max(lines.at(offset), 0)))
                if number < 0:
                    break
                offset, inner, number = call_offset, number, calls.at(call_offset)
                if number >= inner:  # A caller comes before what it calls, so there is no cycle.
                    raise ValueError
            yield frames

    def _path(self, unit: int, file: int) -> int:
        (path,) = self._unpack("I", self._units_at + 4 * (unit + file)) if file >= 0 else (_ABSENT,)
        return NO_ID if path == _ABSENT else int(path)

    def _values(self, table: int, size: int) -> _Values:
        """Pairs of variable-length numbers: the change of the value, with its sign lowest, and how far it holds."""
        ends, values, value, end = list[int](), list[int](), -1, 0
        numbers = _varints(self._data[self._values_at + table :] if table else b"")
        for change, length in zip(numbers, numbers, strict=False):
            if end >= size or (ends and not change):
                break
            value += ~(change >> 1) if change & 1 else change >> 1
            end += length * self._quantum
            if abs(value) >= 1 << 31:
                raise ValueError
            ends.append(end)
            values.append(value)
        return _Values(ends, [*values, -1])

    def _unpack(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack_from(self._elf.byte_order + layout, self._data, at)


def _varints(data: memoryview | bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            yield number
            number = shift = 0
        elif (shift := shift + 7) > 28:
            raise ValueError


def _number(numbers: dict[int, int], offset: int) -> int:
    return NO_ID if offset < 0 else numbers.setdefault(offset, len(numbers))
