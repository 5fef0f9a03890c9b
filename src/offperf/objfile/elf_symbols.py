"""The symbols of an ELF file: which count, how far each reaches, and which of several at one address gives the name."""

from collections.abc import Mapping, Sequence

import numpy as np

from offperf import _native
from offperf.model.columns import U64_MASK
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section
from offperf.objfile.plt import plt_entries
from offperf.objfile.symbol_table import Aliases, NamePool, NameSource, SymbolTable, alias_rank

_NOTHING, _FUNCTIONS_AND_OBJECTS, _LABELS_TOO = range(3)


def elf_symbol_table(
    sources: Sequence[ElfFile], runtime: ElfFile | None, section_addresses: Mapping[str, int] | None = None
) -> SymbolTable:
    """The symbols of `sources`, and the PLT entries of `runtime`.

    A relocatable file's symbols are placed by `section_addresses`; those in other sections are left out.
    """
    names = NamePool()
    tables = [
        _native_table(elf, section, names, section_addresses)
        for table_type in (e.SHT_SYMTAB, e.SHT_DYNSYM)
        for elf in sources
        if (section := elf.section_of_type(table_type))
    ]
    start, end, is_data, first, contenders, name_ids, types, name_ends, unsettled = _native.read_elf_symbols(
        tables, *_function_descriptors(runtime or sources[-1])
    )
    # Names are compared only when their row is hit, except where the choice decides how far the row reaches.
    for row in unsettled.tolist():
        front = first.item(row)
        best = min(
            range(front, front + contenders[row]), key=lambda at: alias_rank(names.text(name_ids.item(at), True))
        )
        for column in (name_ids, types):
            column[[front, best]] = column[[best, front]]
        end[row], contenders[row] = name_ends[best], 1
    table = SymbolTable(start, end, names, name_ids, is_data.view(np.bool_), Aliases(first[:-1], first[1:], contenders))
    if runtime is None or section_addresses is not None:
        return table

    def names_at(address: int) -> range:
        row = int(start.searchsorted(np.uint64(address & U64_MASK)))
        return range(first[row], first[row + 1]) if row < len(start) and start.item(row) == address else range(0)

    def ifunc_name(stub: int, resolver: int) -> str | None:
        # Where the stub stands for the function's address, lld moves the symbol onto it.
        found = [at for at in names_at(resolver) if types[at] == e.STT_GNU_IFUNC] or names_at(stub)
        texts = (names.text(name_ids.item(at), False).removesuffix("$plt") for at in found)
        own = min(texts, key=alias_rank, default=None)
        # perf takes the name that the resolver's address goes by. That serves unless it hides which function is meant.
        usual = table.name(row, demangled=False) if own and (row := table.row_at(resolver)) >= 0 else ""
        return usual if own and usual.lstrip("_").startswith(own.lstrip("_")) else own

    if not (entries := plt_entries(runtime, ifunc_name)):
        return table
    return table.with_functions(
        np.concatenate([part.start for part in entries]),
        np.concatenate([part.end for part in entries]),
        np.concatenate([names.add(part.names, part.name_offsets) for part in entries]),
        on_top=True,
    )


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


def _native_table(
    elf: ElfFile, section: Section, names: NamePool, section_addresses: Mapping[str, int] | None
) -> "_native.ElfSymbolSource":
    strings = elf.section_data(elf.linked_section(section))
    extension = elf.section_of_type(e.SHT_SYMTAB_SHNDX)
    return (
        elf.section_data(section),
        strings,
        elf.section_data(extension) if extension and extension.link == section.number else b"",
        [_section_rule(part, section_addresses) for part in elf.sections],
        names.add_source(NameSource(strings)),
        elf.is_64,
        elf.big_endian,
        elf.machine,
    )


def _section_rule(section: Section, section_addresses: Mapping[str, int] | None) -> tuple[int, int, int]:
    """Which of its symbols count, what is added to their values, and where it then ends."""
    if not section.flags & e.SHF_ALLOC or (section_addresses is not None and section.name not in section_addresses):
        return _NOTHING, 0, 0
    use = _LABELS_TOO if "text" in section.name or "data" in section.name else _FUNCTIONS_AND_OBJECTS
    if section_addresses is None:
        return use, 0, min(section.addr + section.size, U64_MASK)
    return use, section_addresses[section.name], min(section_addresses[section.name] + section.size, U64_MASK)


def _function_descriptors(elf: ElfFile) -> tuple[memoryview | bytes, int]:
    opd = elf.section(".opd") if elf.machine == e.EM_PPC64 else None
    return (elf.section_data(opd), opd.addr) if opd else (b"", 0)
