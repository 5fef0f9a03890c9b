"""An ELF file's data as the program sees it, if it is loaded at its own addresses."""

import numpy as np

from offperf.objfile.elf import SHF_ALLOC, SHT_RELA, ElfFile, ElfSegment

_PF_W = 2
_MAX_SEGMENTS = 16


class LoadedData:
    """Reads a file's data with its pointers filled in.

    Some linkers leave zeros for the pointers of a position-independent file, and the values in its relocations.
    """

    def __init__(self, elf: ElfFile) -> None:
        self.word = np.dtype(elf.byte_order + ("u8" if elf.is_64 else "u4"))
        self._elf = elf
        self._segments = [(load, self._contents(load)) for load in elf.loads[:_MAX_SEGMENTS]]

    def from_address(self, elf_vaddr: int) -> memoryview:
        """Up to the end of its segment; empty if it is in none."""
        for load, data in self._segments:
            if 0 <= elf_vaddr - load.vaddr < len(data):
                return data[elf_vaddr - load.vaddr :]
        return memoryview(b"")

    def words_starting_with(self, first: int, second: int, count: int) -> list[int]:
        """Up to `count` words of a variable that starts with those two. Empty if there is none."""
        for load, data in self._segments:
            if load.flags & _PF_W:
                aligned = data[-load.vaddr % self.word.itemsize :]
                words = np.frombuffer(aligned, self.word, len(aligned) // self.word.itemsize)
                for at in np.flatnonzero((words[:-1] == first) & (words[1:] == second))[:1].tolist():
                    return [int(word) for word in words[at : at + count]]
        return []

    def _contents(self, load: ElfSegment) -> memoryview:
        elf, size = self._elf, self.word.itemsize
        data = elf.data[load.offset : load.offset + load.file_size]
        tables = [section for section in elf.sections if section.type == SHT_RELA and section.flags & SHF_ALLOC]
        if not load.flags & _PF_W or not tables:
            return data
        copy = np.array(data, np.uint8)
        for rows in map(elf.raw_relocations, tables[:_MAX_SEGMENTS]):
            into = rows["offset"].astype(np.uint64) - np.uint64(load.vaddr)
            names_no_symbol = rows["info"] >> (32 if elf.is_64 else 8) == 0
            own = names_no_symbol & (into < max(len(copy) - size + 1, 0))
            values = rows["addend"][own].astype(self.word).view(np.uint8).reshape(-1, size)
            copy[into[own].astype(np.int64)[:, None] + np.arange(size)] = values
        return copy.data
