"""Code that a JIT compiler wrote."""

from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from offperf.model.columns import NO_ID, U64, Mask
from offperf.model.diagnostics import Cause, Diagnostic
from offperf.model.tables import Binary
from offperf.objfile.dwarf import SourceStacks
from offperf.objfile.jitdump import Jitdump
from offperf.objfile.symbol_table import SymbolTable
from offperf.resolve.files.jit_files import FoundMap
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.search import FileRole
from offperf.resolve.images import Image, MappedAddresses


class JitMapImage(Image):
    """Named by a perf-PID.map, whose addresses are runtime addresses."""

    @cached_property
    def symbols(self) -> SymbolTable:
        tables = [found.contents.symbols for found in self._maps]
        return tables[0] if len(tables) == 1 else reduce(SymbolTable.beneath, tables, SymbolTable.of())

    @property
    def gap_cause(self) -> Cause:
        return Cause.NO_SYMBOL if len(self.symbols) else self._cause_of_absence(Cause.JIT_MAP_MISSING)

    @property
    def origin(self) -> str:
        return "j" if len(self.symbols) else "!"

    def addresses(self, placed: MappedAddresses) -> tuple[U64, U64]:
        self.locator.diagnostics.extend(warning for warning, _ in self.disputes(placed.runtime_addr))
        return super().addresses(placed)

    def disputes(self, runtime_addrs: U64) -> Iterator[tuple[Diagnostic, Mask]]:
        """For each map that gives some of the addresses several names: the warning, and which those are."""
        message = "some sampled addresses have lines of different names. A map has no times, so the later line wins"
        for place, _, contents in self._maps:
            if (is_disputed := contents.is_disputed(runtime_addrs)).any():
                yield Diagnostic("jit-map-overlaps", message, place.shown, "A jitdump file has times."), is_disputed

    @cached_property
    def _maps(self) -> list[FoundMap]:
        maps = self.locator.jit_files.maps(self.binary)
        for place, data, contents in maps:
            self.search.use(FileRole.JIT_MAP, place, data, asked_as=self.binary.path)
            if contents.skipped_lines:
                message = f"lines that are no symbol: {contents.skipped_lines}"
                self.locator.diagnostics.add("skipped-lines", message, path=place.shown, warn=False)
        return maps


class JitdumpImage(Image):
    """Code that a jitdump names and holds. Its own addresses are offsets into the dump."""

    def __init__(self, binary: Binary, locator: Locator, dump: Jitdump) -> None:
        super().__init__(binary, locator)
        self.dump = dump
        self.symbols = dump.symbols

    @property
    def origin(self) -> str:
        return "j"

    def addresses(self, placed: MappedAddresses) -> tuple[U64, U64]:
        return placed.file_offset, placed.file_offset

    def source_stacks(self, elf_vaddrs: U64, *, inline: bool, lines: bool) -> SourceStacks:
        places = [place or ("", 0) for place in self.dump.lines_at(elf_vaddrs)]
        if lines and self.dump.garbled_lines:
            message = "the runtime garbled the source lines of some sampled functions, so those have no lines"
            self.locator.diagnostics.add("jitdump-lines-dropped", message, path=self.binary.path)
        files = sorted({path for path, _ in places} - {""})
        number_of = {path: number for number, path in enumerate(files)}
        file = np.array([number_of.get(path, NO_ID) for path, _ in places], np.int32)
        line = np.array([line for _, line in places], np.int32)
        unknown = SourceStacks.unknown(len(places))
        return unknown._replace(file=file, line=line, files=files) if lines else unknown

    def read_code(self, elf_vaddr: int, size: int) -> bytes:
        row = self.symbols.row_at(elf_vaddr)
        return b"" if row < 0 else bytes(self.dump.data[elf_vaddr : min(elf_vaddr + size, self.symbols.end.item(row))])


def jit_image(binary: Binary, locator: Locator) -> Image:
    """A dump has been found by now: its code had to be mapped before any sample could be placed."""
    for used in locator.search(binary).used:
        if used.role is FileRole.JITDUMP:
            return JitdumpImage(binary, locator, locator.jit_files.parsed_dump(used.place, used.data))
    return JitMapImage(binary, locator)
