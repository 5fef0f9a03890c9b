"""What an ELF file says about its code besides the bytes: what relocations point at, and Arm's instruction sets."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section, string_at

_X86_64_PC_RELATIVE = (2, 4)


class Relocation(NamedTuple):
    place: int
    """The address of the bytes that it fills in."""
    type: int
    symbols: Section
    symbol: int
    """A row of `symbols`; 0 for none."""
    addend: int


class Referent(NamedTuple):
    name: str
    offset: int
    elf_vaddr: int | None = None


class GotSlots:
    """What the loader puts in the global offset table."""

    def __init__(self, elf: ElfFile) -> None:
        self._elf = elf
        self._tables = [*filter(None, map(elf.section, (".got", ".got.plt")))]

    def content(self, elf_vaddr: int) -> str | int | None:
        """A symbol, still mangled, or an address in the same file."""
        if not any(0 <= elf_vaddr - table.addr < table.size for table in self._tables):
            return None
        found = self._relocations.get(elf_vaddr)
        if found is None:
            return None
        return referent(self._elf, found, {}, 0).name if found.symbol else found.addend or None

    @cached_property
    def _relocations(self) -> dict[int, Relocation]:
        return {
            found.place: found
            for table in self._elf.sections
            if table.type in (e.SHT_RELA, e.SHT_REL) and table.flags & e.SHF_ALLOC
            for got in self._tables
            for found in _relocations(self._elf, table, 0, got.addr, got.addr + got.size)
        }


def module_relocations(elf: ElfFile, section_addresses: Mapping[str, int], start: int, end: int) -> list[Relocation]:
    """Those that a kernel module's code lacks between two addresses until it is loaded."""
    found: list[Relocation] = []
    for table in elf.sections:
        if table.type in (e.SHT_RELA, e.SHT_REL) and table.info < len(elf.sections):
            base = section_addresses.get(elf.sections[table.info].name)
            if base is not None and base < end:
                found += _relocations(elf, table, base, max(start, base), end)
    return [relocation for relocation in found if relocation.symbol]


def referent(elf: ElfFile, relocation: Relocation, section_addresses: Mapping[str, int], next_vaddr: int) -> Referent:
    """`next_vaddr` is the end of the instruction, from which x86 counts its distances."""
    symbols = elf.raw_symbols(relocation.symbols)
    names = elf.section_data(elf.linked_section(relocation.symbols))
    if relocation.symbol >= len(symbols):
        return Referent("??", 0)
    symbol = symbols[relocation.symbol]
    offset = relocation.addend
    if elf.machine == e.EM_X86_64 and relocation.type in _X86_64_PC_RELATIVE:
        offset += next_vaddr - relocation.place
    in_section = int(symbol["value"]) + offset
    if elf.type != e.ET_REL or not 0 < symbol["shndx"] < len(elf.sections) or not 0 <= in_section < 1 << 32:
        return Referent(string_at(names, int(symbol["name"])), offset)

    section = elf.sections[symbol["shndx"]]
    base = section_addresses.get(section.name)
    elf_vaddr = None if base is None else base + in_section
    sized = symbols[(symbols["shndx"] == section.number) & np.isin(symbols["info"] & 15, (e.STT_OBJECT, e.STT_FUNC))]
    for holder in sized[(sized["value"] <= in_section) & (sized["value"] + sized["size"] > in_section)]:
        return Referent(string_at(names, int(holder["name"])), in_section - int(holder["value"]), elf_vaddr)
    return Referent(section.name, in_section, elf_vaddr)


def arm_instruction_sets(elf: ElfFile, start: int, end: int) -> dict[int, str]:
    """The addresses from which a function is Arm code (`a`), Thumb code (`t`) or data (`d`)."""
    kinds: dict[int, str] = {}
    for table in filter(None, map(elf.section_of_type, (e.SHT_DYNSYM, e.SHT_SYMTAB))):
        symbols, names = elf.raw_symbols(table), elf.section_data(elf.linked_section(table))
        for symbol in symbols[(symbols["value"] >= start) & (symbols["value"] < end)]:
            name, value = string_at(names, int(symbol["name"])), int(symbol["value"])
            if name.partition(".")[0] in ("$a", "$t", "$d"):
                kinds[value] = name[1]
            elif symbol["info"] & 15 == e.STT_FUNC:
                kinds.setdefault(value & ~1, "t" if value & 1 else "a")
    return kinds


def _relocations(elf: ElfFile, table: Section, base: int, start: int, end: int) -> Iterator[Relocation]:
    rows = elf.raw_relocations(table)
    type_bits = 32 if elf.is_64 else 8
    for place, info, *addend in rows[(rows["offset"] >= start - base) & (rows["offset"] < end - base)].tolist():
        symbol, kind = divmod(info, 1 << type_bits)
        yield Relocation(base + place, kind, elf.linked_section(table), symbol, sum(addend))
