"""Go's function table. The input is all the data of a program, with the table at its start."""

import struct

from offperf.objfile.elf import EM_X86_64, ElfFile
from offperf.objfile.go_frames import go_frame_table
from offperf.objfile.go_table import GoTable
from offperf.objfile.loaded_data import LoadedData
from offperf.objfile.symbol_table import SymbolTable

_ADDRESS = 0x1000
"""As in seeds.py."""
_FUNCTIONS_USED = 20


def read(data: bytes) -> None:
    header = struct.pack("<4s3B9xHH12xQ14xHH6x", b"\x7fELF", 2, 1, 1, 2, EM_X86_64, 64, 56, 1)
    segment = struct.pack("<II6Q", 1, 6, 120, _ADDRESS, _ADDRESS, len(data), len(data), 8)
    elf = ElfFile(header + segment + data, "input")
    table = GoTable(elf, LoadedData(elf), _ADDRESS)
    symbols, starts = table.added_to(SymbolTable.of()), table.bounds[:_FUNCTIONS_USED]
    for row in symbols.rows_at(starts).tolist():
        if row >= 0:
            symbols.name(row, demangled=False)
    for offset in (0, 5, 12):
        table.look_up(starts + starts.dtype.type(offset), inline=True, lines=True)
    list(table.shortcomings(inline=True))
    go_frame_table(table, elf)
