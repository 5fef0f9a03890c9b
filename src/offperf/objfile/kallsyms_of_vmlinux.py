"""Reads a vmlinux as its kallsyms would list it.

A kallsyms has no sizes, so there a label inside a function starts a symbol of its own, and padding has a name.
"""

from functools import partial

import numpy as np

from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section
from offperf.objfile.kallsyms import Kallsyms
from offperf.objfile.symbol_table import Aliases, NamePool, NameSource, SymbolTable, end_of_next_page

_LISTED_TYPES = (e.STT_NOTYPE, e.STT_FUNC, e.STT_OBJECT)
_ASSEMBLER_MARKS = tuple(b"$.\0")


def table_as_listed(vmlinux: ElfFile, section: Section, other: Kallsyms) -> SymbolTable:
    """The code symbols of the section. Of several at one address, that which `other` prefers is the name."""
    symbols, strings = vmlinux.raw_symbols(section), vmlinux.section_data(vmlinux.linked_section(section))
    code = [number for number, part in enumerate(vmlinux.sections) if part.flags & e.SHF_EXECINSTR]
    symbols = symbols[np.isin(symbols["shndx"], code) & np.isin(symbols["info"] & 15, _LISTED_TYPES)]
    symbols = symbols[symbols["name"] < len(strings)]
    symbols = symbols[~np.isin(np.frombuffer(strings, np.uint8)[symbols["name"]], _ASSEMBLER_MARKS)]
    symbols = symbols[np.argsort(symbols["value"], kind="stable")]
    start, first, count = np.unique(symbols["value"].astype(np.uint64), return_index=True, return_counts=True)
    names = NamePool()
    name_ids = names.add(NameSource(strings), symbols["name"].astype(np.int64))
    aliases = Aliases(first, first + count, count.astype(np.int32), partial(_rank, other))
    return SymbolTable(start, np.append(start[1:], end_of_next_page(start[-1:])), names, name_ids, aliases=aliases)


def _rank(other: Kallsyms, name: str) -> tuple[bool, int]:
    """Failing the other list's choice, the alias that a kernel lists last: that with the most leading underscores."""
    table = other.kernel_table
    row = table.row_at(other.address_of(name) or 0)
    return row < 0 or table.name(row, demangled=False) != name, len(name.lstrip("_")) - len(name)
