"""Which of a 32-bit Arm binary's functions are Thumb code."""

import numpy as np

from offperf.objfile.cfi import FunctionRanges
from offperf.objfile.elf import SHT_DYNSYM, SHT_SYMTAB, STT_FUNC, ElfFile


def arm_functions(elf: ElfFile) -> FunctionRanges:
    """As in the symbols themselves, the start of a Thumb function is odd."""
    section = elf.section_of_type(SHT_SYMTAB) or elf.section_of_type(SHT_DYNSYM)
    if section is None:
        return FunctionRanges(np.empty(0, np.uint64), np.empty(0, np.uint64))
    symbols = elf.raw_symbols(section)
    symbols = symbols[(symbols["info"] & 15 == STT_FUNC) & (symbols["shndx"] != 0) & (symbols["size"] != 0)]
    symbols = symbols[np.argsort(symbols["value"], kind="stable")]
    starts = symbols["value"].astype(np.uint64)
    return FunctionRanges(starts, (starts & ~np.uint64(1)) + symbols["size"].astype(np.uint64))
