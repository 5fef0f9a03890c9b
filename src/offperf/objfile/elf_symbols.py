"""The symbols of an ELF file, kept and chosen by perf 6.12's rules (dso__load_sym_internal)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offperf.model.columns import I64, U8, U64, Mask
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section
from offperf.objfile.plt import plt_entries
from offperf.objfile.symbol_table import Names, NameSource, SymbolTable, alias_rank, end_of_next_page, saturating_sum

_STV_INTERNAL, _STV_HIDDEN = 1, 2
_RANK_OF_BINDING = np.array([1, 0, 2, *[1] * 13], np.uint8)  # Global is best, then local, then weak.
_HAS_MAPPING_SYMBOLS = (e.EM_ARM, e.EM_AARCH64, e.EM_RISCV)


class _Candidates(NamedTuple):
    """Symbols in order of address, before one is chosen for each."""

    start: U64
    end: U64
    name_id: I64
    rank: U8
    type: U8

    def take(self, rows: I64 | Mask) -> "_Candidates":
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return _Candidates._make(column.take(rows) for column in self)


def elf_symbol_table(
    sources: Sequence[ElfFile], runtime: ElfFile | None, section_addresses: Mapping[str, int] | None = None
) -> SymbolTable:
    """The symbols of `sources`, and the PLT entries of `runtime`.

    A relocatable file's symbols are placed by `section_addresses`; those in other sections are left out.
    """
    names = Names()
    found = _Candidates._make(np.empty(0, kind) for kind in ("u8", "u8", "i8", "u1", "u1"))
    for table_type in (e.SHT_SYMTAB, e.SHT_DYNSYM):
        for elf in sources:
            if section := elf.section_of_type(table_type):
                found = _merged(found, _read_candidates(elf, section, runtime or elf, names, section_addresses))
                # MiniDebugInfo leaves out what .dynsym has, so its symbols may grow only once both are in.
                found = _with_sizes(found) if len(sources) == 1 else found
    found = found if len(sources) == 1 else _with_sizes(found)
    table = _chosen(found, names)
    if runtime is None or section_addresses is not None:
        return table
    ifunc_starts = set(found.start[found.type == e.STT_GNU_IFUNC].tolist())
    entries = plt_entries(
        runtime, lambda at: table.name(table.row_at(at), demangled=False) if at in ifunc_starts else None
    )
    if not entries:
        return table
    start = np.concatenate([part.start for part in entries])
    end = np.concatenate([part.start + np.uint64(part.size) for part in entries])
    name_ids = np.concatenate([names.add(part.names, part.name_offsets) for part in entries])
    # `_init` has no size, and has grown over the PLT that follows it.
    table.end[(table.start < start.min()) & (table.end > start.min())] = start.min()
    return table.with_functions(start, end, name_ids, on_top=True)


def symbol_value(elf: ElfFile, name: str) -> int | None:
    """The value of the first defined symbol of that name in `.symtab`."""
    section = elf.section_of_type(e.SHT_SYMTAB)
    if section is None:
        return None
    strings, wanted = bytes(elf.section_data(elf.linked_section(section))), name.encode(errors="replace") + b"\0"
    offsets = [strings.find(wanted)]  # A name may be the tail of a longer one.
    while offsets[-1] >= 0:
        offsets.append(strings.find(wanted, offsets[-1] + 1))
    symbols = elf.raw_symbols(section)
    values = symbols["value"][np.isin(symbols["name"], offsets[:-1]) & (symbols["shndx"] != 0)]
    return int(values[0]) if len(values) else None


def _read_candidates(
    elf: ElfFile, section: Section, runtime: ElfFile, names: Names, section_addresses: Mapping[str, int] | None
) -> _Candidates:
    symbols = elf.raw_symbols(section)
    strings = elf.section_data(elf.linked_section(section))
    name, value = symbols["name"].astype(np.int64), symbols["value"].astype(np.uint64)
    info = np.ascontiguousarray(symbols["info"])
    kind, visibility = info & 15, symbols["other"] & 3
    number = _section_numbers(elf, section, symbols)

    usable = [
        part.flags & e.SHF_ALLOC and (section_addresses is None or part.name in section_addresses)
        for part in elf.sections
    ]
    takes_labels = ["text" in part.name or "data" in part.name for part in elf.sections]
    is_label = (kind == e.STT_NOTYPE) & (visibility != _STV_HIDDEN) & (visibility != _STV_INTERNAL)
    keep = (
        (kind == e.STT_FUNC)
        | (kind == e.STT_OBJECT)
        | (kind == e.STT_GNU_IFUNC)
        | (is_label & np.array(takes_labels)[number])
    )
    keep &= np.array(usable, np.bool_)[number] & (number != 0) & (name != 0) & (name < len(strings))
    if elf.machine in _HAS_MAPPING_SYMBOLS and len(strings):
        keep &= ~_is_mapping_symbol(np.frombuffer(strings, np.uint8), name, elf.machine)

    if elf.machine == e.EM_ARM:
        value &= ~(kind == e.STT_FUNC).astype(np.uint64)  # The low bit marks Thumb code.
    elif elf.machine == e.EM_PPC64 and runtime.has_contents(".opd"):
        _follow_descriptors(runtime, value)
    if section_addresses is not None:
        value += np.array([section_addresses.get(part.name, 0) for part in elf.sections], np.uint64)[number]
    rows = np.flatnonzero(keep)
    start = value[rows]
    end = saturating_sum(start, symbols["size"][rows].astype(np.uint64))
    return _Candidates(
        start, end, names.add(NameSource(strings), name[rows]), _RANK_OF_BINDING[info[rows] >> 4], kind[rows]
    )


def _section_numbers(elf: ElfFile, section: Section, symbols: NDArray[np.void]) -> I64:
    """0 for a symbol that is undefined, absolute or in no real section."""
    stored = symbols["shndx"].astype(np.int64)
    number = np.where(stored < e.SHN_LORESERVE, stored, 0)
    extension = elf.section_of_type(e.SHT_SYMTAB_SHNDX)
    if extension and extension.link == section.number and len(data := elf.section_data(extension)) >= 4 * len(symbols):
        number = np.where(stored == e.SHN_XINDEX, np.frombuffer(data, elf.byte_order + "u4", len(symbols)), number)
    return np.where(number < len(elf.sections), number, 0)


def _is_mapping_symbol(strings: U8, name: I64, machine: int) -> Mask:
    """`$a`, `$d`, `$t` and `$x` mark the kind of the bytes that follow. On RISC-V, `$x` may carry an ISA string."""
    first, second, third = (strings.take(name + into, mode="clip") for into in range(3))
    ends = (third == 0) | (third == ord(".")) | (machine == e.EM_RISCV)
    marked: Mask = (first == ord("$")) & np.isin(second, list(b"adtx")) & ends
    return marked


def _follow_descriptors(runtime: ElfFile, value: U64) -> None:
    """In the ppc64 ELFv1 ABI a function's symbol names its descriptor, whose first word is the entry point."""
    opd = runtime.section(".opd")
    assert opd is not None
    data = runtime.section_data(opd)
    words = np.frombuffer(data, runtime.byte_order + "u8", len(data) // 8)
    word = (value - np.uint64(opd.addr)) >> np.uint64(3)
    inside = word < len(words)
    value[inside] = words[word[inside]]


def _merged(first: _Candidates, second: _Candidates) -> _Candidates:
    both = _Candidates._make(np.append(first[field], second[field]) for field in range(len(first)))
    # Two vectorised sorts, the second to put equal addresses back in table order, are far quicker than a stable one.
    order = np.argsort(both.start)
    ordered = both.start[order]
    run = np.cumsum(np.append(False, ordered[1:] != ordered[:-1]))[: len(order)]
    return both.take(np.sort(run << 32 | order) & 0xFFFFFFFF)


def _with_sizes(found: _Candidates) -> _Candidates:
    """A symbol without a size grows to the next one's start, so of several at one address only the last survives.

    One that lies inside a sized symbol is a mere label there. perf names either, as its search tree happens to be.
    """
    following = np.concatenate([found.start[1:], end_of_next_page(found.start[-1:])])
    is_unsized = found.end == found.start
    end = np.where(is_unsized, following, found.end)
    reach = np.append(np.uint64(0), np.maximum.accumulate(found.end))
    unsized = np.flatnonzero(is_unsized)
    labels = unsized[reach[np.searchsorted(found.start, found.start[unsized])] > found.start[unsized]]
    end[labels] = 0
    return found._replace(end=end).take(end > found.start)


def _chosen(found: _Candidates, names: Names) -> SymbolTable:
    """One row per address. The names that tie on binding are all kept, to be told apart if the row is ever hit."""
    if not len(found.start):
        return SymbolTable(found.start, found.end, names, found.name_id)
    first, count = _runs(found.start)
    if len(first) < len(found.start):
        row_of = np.repeat(np.arange(len(first)), count)
        best = np.empty(len(first), np.uint8)
        for rank in (2, 1, 0):
            best[row_of[found.rank == rank]] = rank
        found = found.take(found.rank == best[row_of])
        first, count = _runs(found.start)
    # Aliases that differ in size decide the row's extent, so they cannot wait.
    differs = np.flatnonzero((found.start[1:] == found.start[:-1]) & (found.end[1:] != found.end[:-1]))
    for row in set((np.searchsorted(first, differs, "right") - 1).tolist()):
        aliases = range(first[row], first[row] + count[row])
        first[row] = min(aliases, key=lambda alias: alias_rank(names.text(found.name_id.item(alias), True)))
        count[row] = 1
    is_data = found.type[first] == e.STT_OBJECT
    return SymbolTable(found.start[first], found.end[first], names, found.name_id, is_data, (first, count))


def _runs(start: U64) -> tuple[I64, I64]:
    first = np.flatnonzero(np.concatenate([[True], start[1:] != start[:-1]]))
    return first, np.diff(first, append=len(start))
