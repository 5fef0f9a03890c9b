"""What is known about each binary once its files are found: symbols, code, and its own addresses."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offperf.model.columns import U64, U64_MASK
from offperf.model.diagnostics import Cause
from offperf.model.errors import SymbolFileError
from offperf.model.lazy import cached_property
from offperf.model.tables import Binary
from offperf.objfile.elf import ElfFile
from offperf.objfile.elf_symbols import elf_symbol_table
from offperf.objfile.files import uncompressed
from offperf.objfile.layout import ElfLayout
from offperf.objfile.symbol_table import SymbolTable
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.search import Outcome
from offperf.resolve.files.symbol_cache import elf_key

if TYPE_CHECKING:
    from offperf.objfile.dwarf import DebugInfo, SourceStacks
    from offperf.objfile.go_table import GoTable

_SECTIONS_OF_GO = (".gopclntab", ".data.rel.ro.gopclntab", ".go.buildinfo", ".note.go.buildid")


class Symbol(NamedTuple):
    name: str
    start: int
    end: int


class MappedAddresses(NamedTuple):
    """Runtime addresses, each with the start and file offset of its mapping."""

    runtime_addr: U64
    mapping_start: U64
    mapping_offset: U64

    @property
    def file_offset(self) -> U64:
        return self.runtime_addr - self.mapping_start + self.mapping_offset


class Image:
    """A binary with no file behind it, and the base of the others. Each part is read when it is first used."""

    def __init__(self, binary: Binary, locator: Locator) -> None:
        self.binary = binary
        self.locator = locator
        self.search = locator.search(binary)

    @cached_property
    def runtime_elf(self) -> ElfFile | None:
        """The file with the code, program headers and `.eh_frame`."""
        return None

    @cached_property
    def debug_elf(self) -> ElfFile | None:
        """The file with the DWARF, which may be the runtime file."""
        return self.elf_with(".debug_info")

    @cached_property
    def go_table(self) -> "GoTable | None":
        """For a Go program, the runtime's own table of functions."""
        return None

    @cached_property
    def section_addresses(self) -> dict[str, int]:
        """For a relocatable file, where each section lies in the binary's own addresses."""
        return {}

    @cached_property
    def symbols(self) -> SymbolTable:
        return SymbolTable.of()

    @property
    def gap_cause(self) -> Cause:
        """Why an address that `symbols` does not cover has no name."""
        return Cause.NO_SYMBOL

    @property
    def origin(self) -> str:
        """perf's letter for where the symbols came from."""
        return "!"

    @property
    def demangles(self) -> bool:
        return False

    @property
    def long_name(self) -> str:
        """The name beside which perf prints a file offset."""
        return self.binary.path

    @property
    def shows_offsets(self) -> bool:
        """Whether perf takes it for an object file, and so prints `dsoff` for it."""
        return True

    @property
    def names_only_hits(self) -> bool:
        """Whether `symbols` has just those that the recorder found its samples in."""
        return False

    @property
    def is_bytecode(self) -> bool:
        """Its callers are recorded at the call itself, not after it."""
        return False

    @property
    def has_lines(self) -> bool:
        """Whether its files say which source lines, and which inlined functions, its code is of."""
        return self.debug_elf is not None

    def elf_with(self, section: str) -> ElfFile | None:
        """The runtime file if it has that section, or else a debug file that has."""
        return None

    def addresses(self, placed: MappedAddresses) -> tuple[U64, U64]:
        """perf's map-relative address and the binary's own address, for each runtime address."""
        return placed.runtime_addr, placed.runtime_addr

    def read_code(self, elf_vaddr: int, size: int) -> bytes:
        """Fewer bytes, or none, where they are not at hand."""
        return b""

    def symbol(self, row: int) -> Symbol:
        table = self.symbols
        return Symbol(table.name(row, demangled=self.demangles), table.start.item(row), table.end.item(row))

    def all_names(self, row: int) -> list[str]:
        return self.symbols.all_names(row, demangled=self.demangles)

    def symbol_at(self, elf_vaddr: int) -> Symbol | None:
        row = self.symbols.row_at(elf_vaddr)
        return None if row < 0 else self.symbol(row)

    def source_stacks(self, elf_vaddrs: U64, *, inline: bool, lines: bool) -> "SourceStacks":
        """Lines and inline stacks. Each call reads the DWARF units that it needs, so ask for many addresses at once."""
        from offperf.objfile.dwarf import SourceStacks

        if self._debug_info is None:
            return SourceStacks.unknown(len(elf_vaddrs))
        return self._debug_info.look_up(elf_vaddrs, inline=inline, lines=lines)

    @cached_property
    def _debug_info(self) -> "DebugInfo | None":
        from offperf.resolve.files.dwarf_files import open_debug_info

        return open_debug_info(self, self.debug_elf) if self.debug_elf else None

    def _cause_of_absence(self, nothing_found: Cause) -> Cause:
        if self.search.first(Outcome.UNREADABLE):
            return Cause.BINARY_UNREADABLE
        return Cause.WRONG_BUILD if self.search.first(Outcome.WRONG_BUILD) else nothing_found


class KsymbolImage(Image):
    """A BPF program or trampoline. Its addresses count from its start."""

    def __init__(self, binary: Binary, locator: Locator, size: int) -> None:
        super().__init__(binary, locator)
        self.symbols = SymbolTable.of([(0, size, binary.name)])

    @property
    def shows_offsets(self) -> bool:
        return self.binary.name.startswith("bpf_prog_")

    def addresses(self, placed: MappedAddresses) -> tuple[U64, U64]:
        into = placed.runtime_addr - placed.mapping_start
        return into, into


class ElfImage(Image):
    """An executable, a shared library or the vDSO."""

    @cached_property
    def runtime_elf(self) -> ElfFile | None:
        return self.locator.runtime_file(self.binary)

    @cached_property
    def symtab_elf(self) -> ElfFile | None:
        """The file with the full symbol table. A debug file is preferred, since a binary may be partly stripped."""
        runtime = self.runtime_elf
        own = runtime if runtime and runtime.has_contents(".symtab") else None
        if own and (own.has_contents(".debug_info") or not self.locator.places.may_have_debug_file(self.binary, own)):
            return own
        return self.locator.debug_file(self.binary, runtime, ".symtab", remote=own is None) or own

    @cached_property
    def layout(self) -> ElfLayout | None:
        elf = self.runtime_elf or self.symtab_elf
        return ElfLayout(elf) if elf else None

    @cached_property
    def symbols(self) -> SymbolTable:
        return self._symbols_of_files()

    def _symbols_of_files(self) -> SymbolTable:
        table = self._elf_symbols
        if not self.symtab_elf and self.go_table:
            table = self.go_table.added_to(table)
        if self.locator.options.group_stripped and self.runtime_elf:
            from offperf.objfile.unnamed_functions import with_unnamed_functions

            return with_unnamed_functions(table, self.runtime_elf)
        return table

    @property
    def gap_cause(self) -> Cause:
        if not len(self._elf_symbols) and self.search.first(Outcome.UNREADABLE):
            return Cause.BINARY_UNREADABLE
        if self.symtab_elf or self._mini_debug_elf or (self.go_table and not self._has_c_code):
            return Cause.NO_SYMBOL
        return Cause.STRIPPED if self.runtime_elf else self._cause_of_absence(Cause.BINARY_MISSING)

    @property
    def origin(self) -> str:
        elf = self.symtab_elf or self.runtime_elf
        place = elf and self.search.place_of(elf)
        return place.origin if place else "!"

    @property
    def demangles(self) -> bool:
        return self.locator.options.demangle

    @property
    def has_lines(self) -> bool:
        return bool(self.debug_elf or self.go_table)

    def source_stacks(self, elf_vaddrs: U64, *, inline: bool, lines: bool) -> "SourceStacks":
        if self.debug_elf or not (table := self.go_table):
            return super().source_stacks(elf_vaddrs, inline=inline, lines=lines)
        found = table.look_up(elf_vaddrs, inline=inline, lines=lines)
        for problem in table.shortcomings(inline=inline):
            remedy = "Supply a build without -ldflags='-s -w'."
            self.locator.diagnostics.add("go-table-incomplete", problem, path=self.binary.path, remedy=remedy)
        return found

    def elf_with(self, section: str) -> ElfFile | None:
        runtime = self.runtime_elf
        return (
            runtime
            if runtime and runtime.has_contents(section)
            else self.locator.debug_file(self.binary, runtime, section)
        )

    def addresses(self, placed: MappedAddresses) -> tuple[U64, U64]:
        file_offsets = placed.file_offset
        return file_offsets, self.elf_vaddrs(file_offsets)

    def elf_vaddrs(self, file_offsets: U64) -> U64:
        return self.layout.elf_vaddrs(file_offsets) if self.layout else file_offsets

    def read_code(self, elf_vaddr: int, size: int) -> bytes:
        if self.runtime_elf is None or self.layout is None:
            return b""
        address = np.array([elf_vaddr & U64_MASK], np.uint64)
        if self.runtime_elf.loads or not self.layout.holds(address)[0]:
            return self.runtime_elf.bytes_at(elf_vaddr, size)
        return bytes(self.runtime_elf.data[self.layout.file_offsets(address).item() :][:size])

    @cached_property
    def go_table(self) -> "GoTable | None":
        elf = self.runtime_elf
        if elf is None or not any(map(elf.section, _SECTIONS_OF_GO)):
            return None
        from offperf.objfile.go_table import read_go_table

        try:
            return self.locator.cache.get(("go", elf_key(elf)), lambda: read_go_table(elf))
        except SymbolFileError as error:
            self.locator.diagnostics.add("damaged-binary", error.cause, path=elf.path, remedy=error.remedy)
            return None

    @property
    def _has_c_code(self) -> bool:
        """Go's own code has no `.eh_frame`, and its table names nothing else."""
        return bool(self.runtime_elf and self.runtime_elf.has_contents(".eh_frame"))

    @cached_property
    def _elf_symbols(self) -> SymbolTable:
        """A damaged debug file costs only its own symbols."""
        for elf in dict.fromkeys(filter(None, [self.symtab_elf, self.runtime_elf])):
            try:
                key = ("symbols", elf_key(elf), elf_key(self.runtime_elf))
                return self.locator.cache.get(key, partial(self._read_symbols, elf))
            except SymbolFileError as error:
                self.search.note_damage(elf.path, error)
                self.locator.diagnostics.add("damaged-binary", error.cause, path=elf.path, remedy=error.remedy)
        return SymbolTable.of()

    @cached_property
    def _mini_debug_elf(self) -> ElfFile | None:
        """MiniDebugInfo: a compressed file in the binary, with the symbols of the functions that it does not export."""
        elf = self.runtime_elf
        if elf is None or (packed := elf.section(".gnu_debugdata")) is None:
            return None
        try:
            return ElfFile(uncompressed(elf.section_data(packed), elf.path), elf.path)
        except SymbolFileError as error:
            self.locator.diagnostics.add("damaged-binary", f".gnu_debugdata is unusable: {error.cause}", path=elf.path)
            return None

    def _read_symbols(self, elf: ElfFile) -> SymbolTable:
        packed = None if elf.has_contents(".symtab") else self._mini_debug_elf
        sources = [packed, elf] if packed else [elf]
        return elf_symbol_table(sources, self.runtime_elf)
