"""Made-up `name@plt` symbols for the stubs through which a binary calls other binaries.

A stub's code says which GOT slot it jumps through, and that slot's relocation says which function will be there.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I64, U64, U64_MASK, Mask
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section
from offperf.objfile.plt_code import Jumps, jumps_through_slots
from offperf.objfile.symbol_table import NameSource

_STUB_SECTIONS = (".plt", ".plt.sec", ".plt.bnd", ".plt.got", ".iplt")
_PPC64_TOC_BIAS = 0x8000
_PPC64_LONGEST_STUB = 20
_PPC64_BCTR = 0x4E800420


class PltEntries(NamedTuple):
    """Ranges whose names lie in one source."""

    start: U64
    end: U64
    names: NameSource
    name_offsets: I64


class _Slots(NamedTuple):
    """What the relocations put in the slots of some stubs."""

    relocated: Mask
    name: I64
    """An offset in `names`; 0 where the relocation has no symbol."""
    addend: I64
    names: NameSource


def plt_entries(elf: ElfFile, ifunc_name: Callable[[int, int], str | None]) -> list[PltEntries]:
    """The stubs, and the code between them under the name of its section.

    The relocation of an IFUNC has no symbol, so `ifunc_name` is asked, with the addresses of its stub and resolver.
    """
    # On ppc64 `.plt` holds the slots, and the stubs lie among the functions.
    among_functions = elf.machine == e.EM_PPC64
    sections = [
        section
        for section in map(elf.section, (*_STUB_SECTIONS, ".text") if among_functions else _STUB_SECTIONS)
        if section and section.flags & e.SHF_EXECINSTR and elf.has_contents(section.name)
    ]
    if not sections:
        return []
    readings = (_read_stubs(elf, sections, pointer) for pointer in _got_pointers(elf))
    jumps, slots = max(readings, key=lambda reading: np.count_nonzero(reading[1].relocated))

    found, first = [], 0
    labels: dict[tuple[int, int], str] = {}
    for section, (offset, slot) in zip(sections, jumps, strict=True):
        rows = first + np.arange(len(offset))
        first += len(offset)
        # Elsewhere a jump through a slot that is not relocated belongs to the header, or to a function.
        is_stub = slots.relocated[rows] | (section.name in (".plt.got", ".iplt"))
        end = _ppc64_ends(elf, section, offset) if among_functions else _ends(section, offset, is_stub)
        rows, offset, end, slot = rows[is_stub], offset[is_stub], end[is_stub], slot[is_stub]
        named = slots.name[rows] != 0
        found.append(_entries(section, offset[named], end[named], slots.names, slots.name[rows[named]]))
        for row in np.flatnonzero(~named).tolist():
            at, resolver = offset.item(row), slots.addend.item(rows[row]) or _slot_content(elf, slot.item(row))
            # As in perf, a stub whose callee is unknown goes by its offset, except in a static program.
            by_offset = f"offset_{section.offset + at:#x}" if elf.section(".dynsym") else None
            if label := ifunc_name(section.addr + at, resolver) or by_offset:
                labels[section.addr + at & U64_MASK, section.addr + end.item(row) & U64_MASK] = label
        if section.name != ".text":
            found.append(_gaps(section, offset, end))
    start_and_end = np.array(list(labels), np.uint64).reshape(-1, 2)
    found.append(PltEntries(start_and_end[:, 0], start_and_end[:, 1], *NameSource.of(list(labels.values()), "@plt")))
    return [part for part in found if len(part.start)]


def _got_pointers(elf: ElfFile) -> list[int]:
    """The values that the GOT's base register may have. On i386 mold points it at `.got`, the others at `.got.plt`."""
    tables = [table.addr for table in map(elf.section, (".got.plt", ".got")) if table]
    if elf.machine == e.EM_PPC64 and tables:
        return [tables[-1] + _PPC64_TOC_BIAS]
    return tables if elf.machine == e.EM_386 and tables else [0]


def _read_stubs(elf: ElfFile, sections: list[Section], got_pointer: int) -> tuple[list[Jumps], _Slots]:
    jumps = [jumps_through_slots(elf, section, got_pointer) for section in sections]
    slot = np.concatenate([part.slot for part in jumps]).view(np.uint64)
    relocated, name, addend = (
        np.zeros(len(slot), np.bool_),
        np.zeros(len(slot), np.int64),
        np.zeros(len(slot), np.int64),
    )
    strings = None
    for table in _relocation_tables(elf) if len(slot) else ():
        rows = elf.raw_relocations(table)
        rows = rows[(rows["offset"] >= slot.min()) & (rows["offset"] <= slot.max())]
        if not len(rows):
            continue
        order = np.argsort(rows["offset"])
        rows = rows[order.take(np.searchsorted(rows["offset"][order], slot), mode="clip")]
        hit = rows["offset"] == slot
        relocated |= hit
        if table.type == e.SHT_RELA:
            addend[hit] = rows["addend"][hit]
        if (symbols := elf.linked_section(table)).type == e.SHT_DYNSYM:
            strings = elf.section_data(elf.linked_section(symbols))
            known, number = elf.raw_symbols(symbols)["name"], _symbol_numbers(elf, rows["info"])
            hit &= number < len(known)
            name[hit] = known[number[hit]]
    return jumps, _Slots(relocated, name, addend, NameSource(strings or b"", "@plt"))


def _relocation_tables(elf: ElfFile) -> Iterator[Section]:
    return (table for table in elf.sections if table.type in (e.SHT_REL, e.SHT_RELA) and table.flags & e.SHF_ALLOC)


def _symbol_numbers(elf: ElfFile, info: U64) -> U64:
    if elf.machine == e.EM_MIPS and elf.is_64 and not elf.big_endian:  # Its symbol comes first in either byte order.
        return info & np.uint64(0xFFFFFFFF)
    return info >> np.uint64(32 if elf.is_64 else 8)


def _slot_content(elf: ElfFile, slot: int) -> int:
    return int.from_bytes(elf.bytes_at(slot, 8 if elf.is_64 else 4), "big" if elf.big_endian else "little")


def _ends(section: Section, offset: I64, is_stub: Mask) -> I64:
    """A stub reaches to the next, but the last may be followed by other code, such as the TLS trampoline."""
    end: I64 = np.append(offset[1:], section.size)[: len(offset)]
    if (sizes := (end - offset)[:-1][is_stub[:-1]]).size:
        return np.minimum(end, offset + int(sizes.max()))
    return np.minimum(end, offset + section.entry_size) if 8 <= section.entry_size <= 32 else end


def _ppc64_ends(elf: ElfFile, section: Section, offset: I64) -> I64:
    code = elf.section_data(section)
    words = np.frombuffer(code, elf.byte_order + "u4", len(code) // 4)
    stubs = words.take(offset[:, None] // 4 + np.arange(_PPC64_LONGEST_STUB // 4), mode="clip")
    end: I64 = offset + 4 * (np.argmax(stubs == _PPC64_BCTR, axis=1) + 1)
    return end


def _gaps(section: Section, stub_offset: I64, stub_end: I64) -> PltEntries:
    start, end = np.append(0, stub_end), np.append(stub_offset, section.size)
    start, end = start[start < end], end[start < end]
    return _entries(section, start, end, NameSource(section.name.encode()), np.zeros(len(start), np.int64))


def _entries(section: Section, offset: I64, end: I64, names: NameSource, name_offsets: I64) -> PltEntries:
    address = np.uint64(section.addr)
    return PltEntries(offset.astype(np.uint64) + address, end.astype(np.uint64) + address, names, name_offsets)
