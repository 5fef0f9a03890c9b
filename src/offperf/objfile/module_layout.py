"""Where the kernel puts the code sections of a module as it loads it."""

import re
from collections.abc import Mapping

import numpy as np

from offperf.model.columns import U64_MASK, group_rows
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section, string_at
from offperf.objfile.symbol_table import PAGE_SIZE, SymbolTable

_AARCH64_BRANCHES = (282, 283)
"""R_AARCH64_JUMP26 and R_AARCH64_CALL26."""
_STUB_BYTES = 12
_CACHE_LINE_BYTES = 64
_RELEASE = re.compile(rb"vermagic=(\d+)\.(\d+)")


def module_section_addresses(elf: ElfFile, listed: Mapping[str, int] | None = None) -> dict[str, int]:
    """Where a module's resident code sections lie, counted from the module's address.

    The kernel packs them in the order of the section table. Its init sections and data lie elsewhere, at unrecorded
    addresses. `listed` has the addresses that some sections are known to have had in any boot. A module starts at a
    page, so their place within the page corrects what is worked out here.
    """
    addresses, at = {}, 0
    for section in filter(_is_resident_code, elf.sections):
        size, align = _as_loaded(elf, section)
        at += -at % max(align, 1)
        if listed and section.name in listed:
            at = max(at + (listed[section.name] - at + PAGE_SIZE // 4) % PAGE_SIZE - PAGE_SIZE // 4, 0)
        addresses[section.name] = at & U64_MASK
        at += size
    return addresses


def sections_behind_stubs(elf: ElfFile) -> list[str]:
    """The code that follows an AArch64 module's `.plt`, whose size varies with the kernel's options and the CPU."""
    names = [section.name for section in filter(_is_resident_code, elf.sections)]
    behind = names[names.index(".plt") + 1 :] if elf.machine == e.EM_AARCH64 and ".plt" in names else []
    return [name for name in behind if name != ".text.ftrace_trampoline"]


def listed_section_addresses(elf: ElfFile, listed: SymbolTable) -> dict[str, int]:
    """The runtime address of each section on which its functions in a kallsyms all agree."""
    table = elf.section_of_type(e.SHT_SYMTAB)
    if table is None:
        return {}
    addresses: dict[str, set[int]] = {}
    for row, start in enumerate(listed.start.tolist()):
        addresses.setdefault(listed.name(row, demangled=False), set()).add(start)
    symbols, names = elf.raw_symbols(table), elf.section_data(elf.linked_section(table))
    functions = symbols[(symbols["info"] & 15 == e.STT_FUNC) & (symbols["shndx"] < len(elf.sections))]
    agreed: dict[str, set[int]] = {}
    for name, value, number in functions[["name", "value", "shndx"]].tolist():
        if starts := {address - value for address in addresses.get(string_at(names, name), ())}:
            agreed.setdefault(elf.sections[number].name, starts).intersection_update(starts)
    return {section: starts.pop() for section, starts in agreed.items() if len(starts) == 1}


def _is_resident_code(section: Section) -> bool:
    is_code = section.flags & e.SHF_ALLOC and section.flags & e.SHF_EXECINSTR
    return bool(is_code or section.name in (".plt", ".text.ftrace_trampoline")) and not section.name.startswith(".init")


def _as_loaded(elf: ElfFile, section: Section) -> tuple[int, int]:
    """Size and alignment. On AArch64 two sections are placeholders, which the kernel enlarges to hold its stubs."""
    if elf.machine == e.EM_AARCH64 and section.name == ".plt":
        return (_far_branch_count(elf) + 1) * _STUB_BYTES, _CACHE_LINE_BYTES
    if elf.machine == e.EM_AARCH64 and section.name == ".text.ftrace_trampoline":
        about = elf.section(".modinfo")
        release = _RELEASE.search(elf.section_data(about)) if about and elf.has_contents(".modinfo") else None
        # Linux 5.5 to 6.1 have a second entry to ftrace, which saves all registers.
        has_two = release is not None and (5, 5) <= (int(release[1]), int(release[2])) < (6, 2)
        return (2 if has_two else 1) * _STUB_BYTES, 4
    return section.size, section.align


def _far_branch_count(elf: ElfFile) -> int:
    """Each section gets room for a stub to every symbol outside it that it branches to; with an addend, one each."""
    count = 0
    for table in elf.sections:
        if table.type == e.SHT_RELA and table.info < len(elf.sections) and _is_resident_code(elf.sections[table.info]):
            rows, symbols = elf.raw_relocations(table), elf.raw_symbols(elf.linked_section(table))
            rows = rows[np.isin(rows["info"] & 0xFFFFFFFF, _AARCH64_BRANCHES) & (rows["info"] >> 32 < len(symbols))]
            rows = rows[symbols["shndx"][rows["info"] >> 32] != table.info]
            shared = rows["info"][rows["addend"] == 0]
            count += group_rows(shared).size + len(rows) - len(shared)
    return count
