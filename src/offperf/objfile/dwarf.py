"""Source lines and inline stacks, from the DWARF of one ELF file."""

import posixpath
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from offperf import _native
from offperf.model.columns import I32, I64, NO_ID, U64, U64_MASK, look_up, pooled_values, starts_of, take_runs
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import SymbolFileError
from offperf.model.parallel import all_of, thread_count
from offperf.model.strings import decode_name
from offperf.objfile.dwarf_sections import DwarfSections, SectionReader
from offperf.objfile.dwarf_split import Package, split_sections
from offperf.objfile.elf import ET_REL, MAX_NAME_BYTES, SHF_EXECINSTR, ElfFile

_FOR_UNITS = ("info", "abbrev", "aranges", "ranges", "rnglists", "addr", "str", "str_offsets", "line_str")
_FOR_SUPPLEMENT = ("info", "abbrev", "str", "str_offsets", "line_str")
_LARGE_INFO_BYTES = 16 << 20
_ADDRESSES_WORTH_A_THREAD = 100
_MAX_THREADS = 8
_RELOCATABLE_BASE = 1 << 30
"""Where a relocatable file's address 0 is put. Sections that are not placed stay below, like discarded code."""


class SourceStacks(NamedTuple):
    """The frames of the i-th address are `starts[i]:starts[i + 1]`, innermost first.

    The last is the real function, which is left for the symbol table to name; all before it are inlined. The first has
    the address's own line, and each later one the line of the call that was inlined.
    """

    starts: I64
    name: I32
    """An index into `names`, or -1."""
    file: I32
    """An index into `files`, or -1."""
    line: I32
    names: list[str]
    """Linkage names, still mangled, or else plain names."""
    files: list[str]
    """Full paths, as on the machine that compiled them."""

    @classmethod
    def unknown(cls, count: int) -> "SourceStacks":
        none = np.full(count, NO_ID, np.int32)
        return cls(np.arange(count + 1), none, none, np.zeros(count, np.int32), [], [])

    def take(self, addresses: I64) -> "SourceStacks":
        rows, starts = take_runs(self.starts, addresses)
        return SourceStacks(starts, self.name[rows], self.file[rows], self.line[rows], self.names, self.files)


class Companions(Protocol):
    """Finds the other files that a binary's DWARF is spread over. Paths are those of the machine that built it."""

    def supplement(self, path: str, build_id: bytes) -> ElfFile | None: ...
    def split_file(self, path: str) -> ElfFile | None: ...
    def package(self) -> ElfFile | None: ...


class DebugInfo:
    """Looks up the lines and inlined calls of addresses in one file's DWARF.

    What is damaged or missing becomes a diagnostic, and costs only the lines and inlines that it held.
    """

    def __init__(
        self,
        elf: ElfFile,
        companions: Companions,
        diagnostics: Diagnostics,
        section_addresses: Mapping[int, int] | None = None,
    ) -> None:
        """`section_addresses` places the sections of a relocatable file, by number."""
        self._elf = elf
        self._companions = companions
        self._diagnostics = diagnostics
        self._base = _RELOCATABLE_BASE if elf.type == ET_REL else 0
        placed = {number: address + self._base for number, address in (section_addresses or {}).items()}
        self._reader = SectionReader(elf, placed)
        self._unreadable = False
        code_starts = (section.addr for section in elf.sections if section.flags & SHF_EXECINSTR and section.size)
        self._code_start = self._base or min(code_starts, default=1)

    def look_up(self, elf_vaddrs: U64, *, inline: bool, lines: bool) -> SourceStacks:
        """Each call walks the units that it needs, so ask for many addresses at once."""
        if self._unreadable or not len(elf_vaddrs):
            return SourceStacks.unknown(len(elf_vaddrs))
        try:
            sections = self._reader.read((*_FOR_UNITS, "line") if lines else _FOR_UNITS)
        except SymbolFileError as error:
            self._unreadable = True
            self._report_unreadable(error)
            return SourceStacks.unknown(len(elf_vaddrs))
        distinct, of_address = np.unique(elf_vaddrs + np.uint64(self._base), return_inverse=True)
        return self._search(sections, distinct, inline).take(of_address)

    def _search(self, sections: DwarfSections, ascending: U64, inline: bool) -> SourceStacks:
        supplement, code_start = self._supplement, self._code_start & U64_MASK
        split_paths: dict[int, str] = {}
        missing: list[str] = []
        stale: list[str] = []
        damage: list[tuple[int, str]] = []
        one_at_a_time = threading.Lock()

        def open_split_unit(name: bytes, directory: bytes, unit_id: int) -> DwarfSections | None:
            path = split_paths[unit_id] = posixpath.join(decode_name(directory), decode_name(name))
            with one_at_a_time:
                found = self._split_unit(path, unit_id)
            if found is None:
                missing.append(path)
            return found

        def search(addresses: U64) -> SourceStacks:
            starts, name, file, line, names, files, damaged, stale_ids = _native.look_up_source(
                sections, supplement, addresses, code_start, inline, open_split_unit
            )
            damage.extend(damaged)
            stale.extend(split_paths[unit_id] for unit_id in stale_ids.tolist())
            return SourceStacks(starts, name, file, line, [*map(decode_name, names)], [*map(decode_name, files)])

        found = _on_several_cores(search, ascending) if len(sections.info) >= _LARGE_INFO_BYTES else search(ascending)
        self._report_split_files("missing", "is missing", sorted(set(missing)))
        self._report_split_files("stale", "is of another build", sorted(set(stale)))
        self._report_damage(sorted(damage))
        return found

    @cached_property
    def _supplement(self) -> DwarfSections | None:
        try:
            link = supplement_link(self._elf)
            if link is None:
                return None
            if found := self._companions.supplement(*link):
                return SectionReader(found).read(_FOR_SUPPLEMENT)
        except SymbolFileError as error:
            self._report_unreadable(error)
            return None
        self._diagnostics.add(
            "dwarf-supplement-missing",
            f"{link[0]}, which holds the part of its debug information that dwz moved out, is missing",
            path=self._elf.path,
            remedy="Copy it to that path under --symfs, or into a --symbols-dir.",
        )
        return None

    @cached_property
    def _package(self) -> Package | None:
        try:
            return Package(found) if (found := self._companions.package()) else None
        except SymbolFileError as error:
            self._report_unreadable(error)
            return None

    def _split_unit(self, path: str, unit_id: int) -> DwarfSections | None:
        if self._package and (share := self._package.sections_of(unit_id)):
            return share
        try:
            return split_sections(found) if (found := self._companions.split_file(path)) else None
        except SymbolFileError as error:
            self._report_unreadable(error)
            return None

    def _report_split_files(self, kind: str, state: str, paths: list[str]) -> None:
        if paths:
            self._diagnostics.add(
                f"split-dwarf-{kind}",
                f"inlined functions are not shown where {paths[0]}{_and_more(paths)} {state}",
                path=self._elf.path,
                remedy="Copy the build's .dwo files to their paths under --symfs, or its .dwp file beside the binary.",
            )

    def _report_damage(self, damage: list[tuple[int, str]]) -> None:
        if units := list(dict(damage)):
            self._diagnostics.add(
                "dwarf-damaged",
                f"the DWARF unit at {units[0]:#x}{_and_more(units)} is damaged ({damage[0][1]}), "
                "so some lines or inlined functions are not shown",
                path=self._elf.path,
                remedy="Copy the file again, or rebuild it.",
            )

    def _report_unreadable(self, error: SymbolFileError) -> None:
        message = f"its debug information cannot be read: {error.cause}"
        self._diagnostics.add("dwarf-damaged", message, path=error.path, remedy=error.remedy)


def supplement_link(elf: ElfFile) -> tuple[str, bytes] | None:
    """The path and build id of the file that dwz moved shared entries to. DWARF 5's form of link has no build id."""
    if section := elf.section(".gnu_debugaltlink"):
        path, _, build_id = bytes(elf.section_data(section)[:MAX_NAME_BYTES]).partition(b"\0")
        return decode_name(path), build_id
    if section := elf.section(".debug_sup"):
        # A version and a flag come first.
        path = bytes(elf.section_data(section)[3:MAX_NAME_BYTES]).partition(b"\0")[0]
        return (decode_name(path), b"") if path else None
    return None


def _on_several_cores(search: Callable[[U64], SourceStacks], ascending: U64) -> SourceStacks:
    """A unit's code lies together, so runs of ascending addresses have few units in common."""
    threads = min(thread_count(), _MAX_THREADS, len(ascending) // _ADDRESSES_WORTH_A_THREAD)
    if threads < 2:
        return search(ascending)
    parts = all_of(search, np.array_split(ascending, threads))
    name, names = _merged_ids([(part.name, part.names) for part in parts])
    file, files = _merged_ids([(part.file, part.files) for part in parts])
    starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
    return SourceStacks(starts, name, file, np.concatenate([part.line for part in parts]), names, files)


def _merged_ids(columns: list[tuple[I32, list[str]]]) -> tuple[I32, list[str]]:
    """Columns of ids, each into a table of its own, as one column into one table."""
    texts, new_ids = pooled_values([table for _, table in columns])
    renumbered = [look_up(new, ids) for (ids, _), new in zip(columns, new_ids, strict=True)]
    return np.concatenate(renumbered), texts


def _and_more(items: list[str] | list[int]) -> str:
    return f" (and {len(items) - 1} more)" if len(items) > 1 else ""
