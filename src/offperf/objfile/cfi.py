"""Call frame information: an ELF file's `.eh_frame` and `.debug_frame`."""

import struct
from typing import NamedTuple

import numpy as np

from offperf._native import CfiTable
from offperf.model.columns import U64
from offperf.objfile.elf import PT_GNU_EH_FRAME, ElfFile

_PC_RELATIVE_INT32 = 0x1B


class FunctionRanges(NamedTuple):
    """In the file's own addresses, by ascending start."""

    starts: U64
    ends: U64


def eh_frame_table(elf: ElfFile) -> CfiTable | None:
    section = elf.section(".eh_frame")
    if section is None:
        return _table_without_sections(elf)
    return CfiTable(elf.section_data(section), section.addr, True, elf.big_endian, elf.is_64)


def debug_frame_table(elf: ElfFile) -> CfiTable | None:
    section = elf.section(".debug_frame")
    return None if section is None else CfiTable(elf.section_data(section), 0, False, elf.big_endian, elf.is_64)


def function_ranges(elf: ElfFile) -> FunctionRanges:
    """The functions that `.eh_frame` describes, which stripping leaves in place."""
    table = eh_frame_table(elf)
    nothing = np.empty(0, np.uint64)
    return FunctionRanges(nothing, nothing) if table is None else FunctionRanges(*table.function_ranges())


def _table_without_sections(elf: ElfFile) -> CfiTable | None:
    """Finds `.eh_frame` as the runtime does, through the header that a segment points to."""
    header_vaddr = next((segment.vaddr for segment in elf.segments if segment.type == PT_GNU_EH_FRAME), None)
    header = b"" if header_vaddr is None else elf.bytes_at(header_vaddr, 8)
    if header_vaddr is None or len(header) < 8 or header[1] != _PC_RELATIVE_INT32:
        return None
    vaddr = header_vaddr + 4 + struct.unpack_from(elf.byte_order + "i", header, 4)[0]
    for load in elf.loads:
        if 0 <= vaddr - load.vaddr < load.file_size:
            rest = elf.data[load.offset + vaddr - load.vaddr : load.offset + load.file_size]
            return CfiTable(rest, vaddr, True, elf.big_endian, elf.is_64)
    return None
