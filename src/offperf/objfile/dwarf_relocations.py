"""Links the debug sections of a relocatable file, such as a kernel module."""

from collections.abc import Mapping
from enum import Enum, auto

import numpy as np

from offperf.model.columns import I64, U8, U64, U64_MASK, rows_by_id
from offperf.model.errors import SymbolFileError
from offperf.objfile import elf as abi
from offperf.objfile.elf import ElfFile, Section


class _Op(Enum):
    SET = auto()
    ADD = auto()
    SUBTRACT = auto()


_ULEB = 0
"""In place of a width: a ULEB128 number that keeps its length."""
_MAX_ULEB_BYTES = 10


def _absolute(word: int, double_word: int | None = None) -> dict[int, tuple[_Op, int]]:
    return {word: (_Op.SET, 32)} | ({} if double_word is None else {double_word: (_Op.SET, 64)})


def _family(op: _Op, first_type: int, *widths: int) -> dict[int, tuple[_Op, int]]:
    return {first_type + step: (op, width) for step, width in enumerate(widths)}


# What each relocation type does, and to how many bits. Types that are not listed, such as those of thread-local
# variables, do not touch lines or ranges. Where the linker may shorten code, distances come as pairs of relocations.
_TYPES = {
    abi.EM_X86_64: _absolute(10, 1) | _absolute(11),
    abi.EM_386: _absolute(1),
    abi.EM_AARCH64: _absolute(258, 257),
    abi.EM_ARM: _absolute(2),
    abi.EM_PPC: _absolute(1),
    abi.EM_PPC64: _absolute(1, 38),
    abi.EM_S390: _absolute(4, 22),
    abi.EM_RISCV: _absolute(1, 2)
    | _family(_Op.ADD, 33, 8, 16, 32, 64)
    | _family(_Op.SUBTRACT, 37, 8, 16, 32, 64)
    | _family(_Op.SET, 53, 6, 8, 16, 32)
    | {52: (_Op.SUBTRACT, 6), 60: (_Op.SET, _ULEB), 61: (_Op.SUBTRACT, _ULEB)},
    abi.EM_LOONGARCH: _absolute(1, 2)
    | _family(_Op.ADD, 47, 8, 16, 24, 32, 64)
    | _family(_Op.SUBTRACT, 52, 8, 16, 24, 32, 64)
    | _family(_Op.ADD, 105, 6)
    | _family(_Op.SUBTRACT, 106, 6)
    | {107: (_Op.ADD, _ULEB), 108: (_Op.SUBTRACT, _ULEB)},
}


def relocated(elf: ElfFile, section: Section, section_addresses: Mapping[int, int]) -> memoryview:
    """The section's contents; sections that `section_addresses` lacks count as being at 0."""
    tables = (table for table in elf.sections if table.type in (abi.SHT_REL, abi.SHT_RELA))
    table = next((table for table in tables if table.info == section.number), None)
    if table is None:
        return elf.section_data(section)
    if elf.machine not in _TYPES:
        raise SymbolFileError(f"the relocations of ELF machine {elf.machine} are not supported", path=elf.path)
    contents = np.array(elf.section_data(section), np.uint8)
    rows = elf.raw_relocations(table)
    symbol, kind = np.divmod(rows["info"].astype(np.uint64), 1 << (32 if elf.is_64 else 8))
    known = _TYPES[elf.machine]
    # Everything is set before anything is added or subtracted.
    groups = [(known[code], chosen) for code, chosen in rows_by_id(kind) if code in known]
    groups.sort(key=lambda group: group[0][0].value)
    try:
        values = _symbol_addresses(elf, elf.linked_section(table), section_addresses)[symbol]
        if table.type == abi.SHT_RELA:
            values += rows["addend"].astype(np.uint64)
        for (op, bits), chosen in groups:
            # Without an addend field, the place itself holds the addend.
            effect = _Op.ADD if op is _Op.SET and table.type == abi.SHT_REL else op
            offsets = rows["offset"][chosen].astype(np.int64)
            _apply(contents, _bit_layout(contents, offsets, bits, elf.big_endian), effect, values[chosen])
    except IndexError:
        raise SymbolFileError(f"a relocation of {section.name} points outside its tables", path=elf.path) from None
    return contents.data


def _symbol_addresses(elf: ElfFile, table: Section, section_addresses: Mapping[int, int]) -> U64:
    symbols = elf.raw_symbols(table)
    starts = np.zeros(1 << 16, np.uint64)
    for number, address in section_addresses.items():
        if number < abi.SHN_LORESERVE:
            starts[number] = address & U64_MASK
    addresses: U64 = starts[symbols["shndx"]] + symbols["value"].astype(np.uint64)
    return addresses


def _bit_layout(contents: U8, offsets: I64, bits: int, big_endian: bool) -> list[tuple[I64, I64 | slice, int]]:
    """For each byte of the numbers, lowest first: where it is, which numbers have it, and how many bits it holds."""
    if bits != _ULEB:
        size = max(bits // 8, 1)
        return [(offsets + (size - 1 - at if big_endian else at), slice(None), min(bits, 8)) for at in range(size)]
    layout: list[tuple[I64, I64 | slice, int]] = []
    longer = np.arange(len(offsets))
    for at in range(_MAX_ULEB_BYTES):
        layout.append((offsets[longer] + at, longer, 7))
        longer = longer[contents[offsets[longer] + at] >= 0x80]
    return layout


def _apply(contents: U8, layout: list[tuple[I64, I64 | slice, int]], op: _Op, values: U64) -> None:
    if op is not _Op.SET:
        stored = np.zeros_like(values)
        for at, (places, numbers, bits) in enumerate(layout):
            stored[numbers] |= (contents[places] & (1 << bits) - 1).astype(np.uint64) << at * bits
        values = stored + values if op is _Op.ADD else stored - values
    for at, (places, numbers, bits) in enumerate(layout):
        mask = (1 << bits) - 1
        contents[places] = contents[places] & (0xFF ^ mask) | (values[numbers] >> at * bits & mask).astype(np.uint8)
