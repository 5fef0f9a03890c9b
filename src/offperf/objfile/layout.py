"""Where the parts of an ELF file lie in memory."""

from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from offperf.model.columns import U64, U64_MASK, Mask
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile

MAX_EXTENTS = 4096


class Extent(NamedTuple):
    file_offset: int
    elf_vaddr: int
    file_size: int
    memory_size: int
    executable: bool


class ElfLayout:
    """Converts between file offsets and the file's own addresses."""

    def __init__(self, elf: ElfFile) -> None:
        self._extents = _extents(elf)[:MAX_EXTENTS]
        code = next((extent for extent in self._extents if extent.executable), None)
        self._usual_distance = 0 if code is None else code.elf_vaddr - code.file_offset

    def elf_vaddrs(self, file_offsets: U64) -> U64:
        """A segment's file part outranks the zero-filled tail of another, whose offsets it may share."""
        spans = [(part.file_offset, part.memory_size, part.elf_vaddr) for part in self._extents]
        spans += [(part.file_offset, part.file_size, part.elf_vaddr) for part in self._extents]
        return _translated(file_offsets, spans, self._usual_distance)

    def file_offsets(self, elf_vaddrs: U64) -> U64:
        spans = [(part.elf_vaddr, part.memory_size, part.file_offset) for part in self._extents]
        return _translated(elf_vaddrs, spans, -self._usual_distance)

    def holds(self, elf_vaddrs: U64) -> Mask:
        held = np.zeros(len(elf_vaddrs), np.bool_)
        for part in self._extents:
            held |= moved(elf_vaddrs, -part.elf_vaddr) < part.memory_size
        return held


def moved(addresses: U64, distance: int) -> U64:
    """Addresses wrap around, as the machine's do."""
    return addresses + np.uint64(distance & U64_MASK)


def _translated(values: U64, spans: list[tuple[int, int, int]], usual_distance: int) -> U64:
    result = moved(values, usual_distance)
    for start, size, target in dropwhile(lambda span: span[2] - span[0] == usual_distance, spans):
        into = moved(values, -start)
        result = np.where(into < size, moved(into, target), result)
    return result


def _extents(elf: ElfFile) -> list[Extent]:
    if not elf.loads:  # The objects that `perf inject --jit` writes.
        return [
            Extent(part.offset, part.addr, part.size, part.size, bool(part.flags & e.SHF_EXECINSTR))
            for part in elf.sections
            if part.flags & e.SHF_ALLOC
        ]
    extents = [
        Extent(part.offset, part.vaddr, part.file_size, part.memory_size, bool(part.flags & e.PF_X))
        for part in elf.loads
    ]
    if elf.has_contents(".text") or not elf.section(".text"):
        return extents
    # eu-strip copies the binary's program headers to the debug file; objcopy rewrites their offsets.
    if all(extent.file_size == extent.memory_size for extent in extents if extent.executable):
        return extents
    return _packed(elf, extents)


def _packed(elf: ElfFile, extents: list[Extent]) -> list[Extent]:
    """The offsets that the binary of a debug file had.

    A linker puts each segment at the first free offset that agrees with its address within a page. The size of the
    page that it allowed for is the segment's alignment.
    """
    packed, at = [], 0
    for extent, load in zip(extents, elf.loads, strict=True):
        at += (extent.elf_vaddr - at) % max(load.align, 1)
        packed.append(extent._replace(file_offset=at & U64_MASK, file_size=extent.memory_size))
        at += _size_in_binary(elf, extent)
    return packed


def _size_in_binary(elf: ElfFile, extent: Extent) -> int:
    """Without the zero-filled tail, which in a debug file only its name tells from the other sections."""
    tail = (elf.section(name) for name in (".bss", ".bss.rel.ro", ".relro_padding", ".sbss"))
    starts = (section.addr - extent.elf_vaddr for section in tail if section)
    return min((into for into in starts if 0 <= into < extent.memory_size), default=extent.memory_size)
