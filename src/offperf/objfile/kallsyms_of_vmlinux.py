"""Reads a vmlinux as its kallsyms would list it.

A kallsyms has no sizes, so there a label inside a function starts a symbol of its own, and padding has a name.
"""

import numpy as np

from offperf.model.columns import I64, U64
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section
from offperf.objfile.kallsyms import Kallsyms
from offperf.objfile.symbol_table import Names, NameSource, SymbolTable, end_of_next_page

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
    names = Names()
    name_ids = names.add(NameSource(strings), symbols["name"].astype(np.int64))
    return _ListedTable(start, names, name_ids, (first, count), other)


class _ListedTable(SymbolTable):
    def __init__(self, start: U64, names: Names, name_ids: I64, aliases: tuple[I64, I64], other: Kallsyms) -> None:
        super().__init__(start, np.append(start[1:], end_of_next_page(start[-1:])), names, name_ids, None, aliases)
        self._other = other

    def name(self, row: int, *, demangled: bool) -> str:
        first, count = (column.item(row) for column in self._name_runs())
        ids = self._name_ids[first : first + count].tolist()
        best = ids[0] if count == 1 else max(ids, key=self._preference)
        return self.names.text(best, demangled)

    def _preference(self, name_id: int) -> tuple[bool, int, str]:
        """Failing `other`, the last that the kernel lists: it orders aliases by their leading underscores."""
        name, table = self.names.text(name_id, False), self._other.kernel_table
        row = table.row_at(self._other.address_of(name) or 0)
        return row >= 0 and table.name(row, demangled=False) == name, len(name) - len(name.lstrip("_")), name
