"""An ELF file: its tables, symbols and PLT, and the Python side of reading its DWARF and CFI.

The first byte chooses which of them is read, and the rest is the file.
"""

import numpy as np
from mutations import in_place

from offperf.model.diagnostics import Diagnostics
from offperf.objfile.arm_functions import arm_functions
from offperf.objfile.cfi import debug_frame_table, function_ranges
from offperf.objfile.code_references import GotSlots, arm_instruction_sets, module_relocations, referent
from offperf.objfile.dwarf import DebugInfo
from offperf.objfile.dwarf_split import Package
from offperf.objfile.elf import ET_REL, ElfFile
from offperf.objfile.elf_symbols import elf_symbol_table, symbol_value
from offperf.objfile.layout import ElfLayout
from offperf.objfile.module_layout import module_section_addresses

_SYMBOLS_USED = 8
mutate = in_place


class _Itself:
    """Gives the file as each of its own companions."""

    def __init__(self, elf: ElfFile) -> None:
        self._elf = elf

    def supplement(self, *_: object) -> ElfFile:
        return self._elf

    split_file = package = supplement


def read(data: bytes) -> None:
    _PARTS[sum(data[:1]) % len(_PARTS)](ElfFile(data[1:], "input"))


def _read_links(elf: ElfFile) -> object:
    return elf.build_id, elf.debuglink, elf.bytes_at(elf.entry, 64), function_ranges(elf), debug_frame_table(elf)


def _read_references(elf: ElfFile) -> object:
    placed, got = module_section_addresses(elf), elf.section(".got.plt") or elf.section(".got")
    for relocation in module_relocations(elf, placed, 0, 64)[:_SYMBOLS_USED]:
        referent(elf, relocation, placed, relocation.place + 4)
    slot = GotSlots(elf).content(got.addr + got.size - 8) if got else None
    return slot, arm_instruction_sets(elf, elf.entry, elf.entry + 64), arm_functions(elf)


def _read_symbols(elf: ElfFile) -> None:
    table = elf_symbol_table([elf], elf, module_section_addresses(elf) if elf.type == ET_REL else None)
    starts, layout = table.start[:_SYMBOLS_USED], ElfLayout(elf)
    layout.holds(layout.elf_vaddrs(layout.file_offsets(starts)))
    for row in table.rows_at(starts).tolist():
        if row >= 0:
            table.name(row, demangled=True)
    symbol_value(elf, "main")


def _read_dwarf(elf: ElfFile) -> None:
    placed = module_section_addresses(elf)
    by_number = {section.number: placed[section.name] for section in elf.sections if section.name in placed}
    text = elf.section(".text")
    addresses = np.arange(0, 400, 24, dtype=np.uint64) + np.uint64(text.addr if text else 0)
    DebugInfo(elf, _Itself(elf), Diagnostics(), by_number).look_up(addresses, inline=True, lines=True)


def _read_package(elf: ElfFile) -> None:
    package = Package(elf)
    index = elf.section(".debug_cu_index")
    assert index
    contents = elf.section_data(index)[:256]
    for unit_id in np.frombuffer(contents, elf.byte_order + "u8", len(contents) // 8).tolist():
        package.sections_of(unit_id)


_PARTS = (_read_links, _read_symbols, _read_references, _read_dwarf, _read_package)
