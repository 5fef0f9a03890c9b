"""Made-up `name@plt` symbols for the stubs through which a binary calls other binaries."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I64, U64, U64_MASK
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section
from offperf.objfile.symbol_table import NameSource

_HEADER_AND_ENTRY_SIZE = {
    e.EM_ARM: (20, 12),
    e.EM_AARCH64: (32, 16),
    e.EM_LOONGARCH: (32, 16),
    e.EM_RISCV: (32, 16),
    e.EM_SPARCV9: (128, 32),
}
_X86 = (e.EM_386, e.EM_X86_64)
_R_X86_64_IRELATIVE = 37
_ENDBR64, _BND_PREFIX, _JUMP_THROUGH_RIP = b"\xf3\x0f\x1e\xfa", b"\xf2", b"\xff\x25"


class PltEntries(NamedTuple):
    """Stubs of one size whose names lie in one source."""

    start: U64
    size: int
    names: NameSource
    name_offsets: I64


def plt_entries(elf: ElfFile, ifunc_at: Callable[[int], str | None]) -> list[PltEntries]:
    """`ifunc_at` names the IFUNC resolver that starts at an address: its stub has no symbol to go by."""
    plt = elf.section(".plt")
    if plt is None or not elf.has_contents(".plt") or not plt.flags & e.SHF_EXECINSTR:
        return []
    second = elf.section(".plt.sec") if elf.machine in _X86 else None
    stubs = second or plt
    header_size, entry_size = _sizes(elf, stubs)
    if not entry_size:
        return []
    table = elf.section(".rela.plt") or elf.section(".rel.plt")
    relocations = _Relocations.read(elf, table, by_slot=elf.machine in _X86)
    count = len(relocations.slot)
    bound_at_load = second is None and count * entry_size == plt.size  # Such a PLT has no header.
    found = [] if bound_at_load else [_named([(plt.addr, ".plt")], plt.size if second else header_size, "")]
    skipped = 0 if second or bound_at_load else header_size
    count = min(count, max(stubs.size - skipped, 0) // entry_size)
    start = np.uint64((stubs.addr + skipped) & U64_MASK) + np.arange(count, dtype=np.uint64) * np.uint64(entry_size)
    named = relocations.name[:count] != 0
    found.append(PltEntries(start[named], entry_size, relocations.names, relocations.name[:count][named]))
    unnamed = [
        (int(start[row]), ifunc_at(int(relocations.ifunc[row])) or _by_offset(stubs, int(start[row])))
        for row in np.flatnonzero(~named).tolist()
    ]
    found.append(_named(unnamed, entry_size, "@plt"))
    if elf.machine in _X86:
        found += _got_stubs(elf)
    return [part for part in found if len(part.start)]


class _Relocations(NamedTuple):
    slot: U64
    name: I64
    """An offset in `names`; 0 for a relocation without a symbol."""
    ifunc: U64
    """The address of the resolver, or 0."""
    names: NameSource

    @staticmethod
    def read(elf: ElfFile, table: Section | None, *, by_slot: bool) -> "_Relocations":
        if table is None or table.type not in (e.SHT_REL, e.SHT_RELA) or not table.link:
            return _Relocations(np.empty(0, np.uint64), np.empty(0, np.int64), np.empty(0, np.uint64), NameSource(b""))
        rows, symbols = elf.raw_relocations(table), elf.linked_section(table)
        if by_slot:  # x86 linkers list the IFUNC slots last, wherever their stubs are.
            rows = rows[np.argsort(rows["offset"], kind="stable")]
        info = rows["info"].astype(np.uint64)
        name_of_symbol = np.append(elf.raw_symbols(symbols)["name"].astype(np.int64), 0)
        name = name_of_symbol.take((info >> np.uint64(32 if elf.is_64 else 8)).astype(np.int64), mode="clip")
        ifunc = np.zeros(len(rows), np.uint64)
        if elf.machine == e.EM_X86_64 and table.type == e.SHT_RELA:
            ifunc = np.where(info == _R_X86_64_IRELATIVE, rows["addend"].astype(np.uint64), ifunc)
        names = NameSource(elf.section_data(elf.linked_section(symbols)), "@plt")
        return _Relocations(rows["offset"].astype(np.uint64), name, ifunc, names)


def _sizes(elf: ElfFile, section: Section) -> tuple[int, int]:
    if elf.machine in _X86:
        size = section.entry_size if section.entry_size in (8, 16) else 8 if section.align == 8 else 16
        return size, size
    return _HEADER_AND_ENTRY_SIZE.get(elf.machine, (section.entry_size, section.entry_size))


def _got_stubs(elf: ElfFile) -> list[PltEntries]:
    """The stubs of `.plt.got` are in no order; each is named after the GOT slot that it jumps through."""
    section = elf.section(".plt.got")
    if section is None or section.entry_size not in (8, 16):
        return []
    code, size = bytes(elf.section_data(section)), section.entry_size
    relocations = _Relocations.read(
        elf, elf.section(".rela.dyn") if elf.machine == e.EM_X86_64 else None, by_slot=False
    )
    named = relocations.name != 0
    name_of_slot = dict(zip(relocations.slot[named].tolist(), relocations.name[named].tolist(), strict=True))
    stubs = []
    for into in range(0, len(code), size):
        jump = code[into : into + size].removeprefix(_ENDBR64).removeprefix(_BND_PREFIX)
        slot = section.addr + into + size - len(jump) + 6 + int.from_bytes(jump[2:6], "little", signed=True)
        name = name_of_slot.get(slot) if jump.startswith(_JUMP_THROUGH_RIP) else None
        address = section.addr + into
        stubs.append((address, relocations.names.at(name) if name else _by_offset(section, address)))
    return [_named(stubs, size, "@plt")]


def _by_offset(section: Section, address: int) -> str:
    return f"offset_{address - section.addr + section.offset:#x}"


def _named(stubs: list[tuple[int, str]], size: int, suffix: str) -> PltEntries:
    start = np.array([address & U64_MASK for address, _ in stubs], np.uint64)
    return PltEntries(start, size, *NameSource.of([name for _, name in stubs], suffix))
