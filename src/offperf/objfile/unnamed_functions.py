"""Made-up names for the functions of a stripped binary, whose extents `.eh_frame` still gives."""

from contextlib import suppress

from offperf.model.errors import SymbolFileError
from offperf.objfile.cfi import function_ranges
from offperf.objfile.elf import ElfFile
from offperf.objfile.symbol_table import NameSource, SymbolTable


def with_unnamed_functions(table: SymbolTable, elf: ElfFile) -> SymbolTable:
    """Adds `sub_ADDRESS` for each function that has no symbol."""
    with suppress(SymbolFileError):
        start, end = function_ranges(elf)
        unnamed = table.rows_at(start) < 0
        names = NameSource.of([f"sub_{address:x}" for address in start[unnamed].tolist()])
        return table.with_functions(start[unnamed], end[unnamed], table.names.add(*names), on_top=False)
    return table
