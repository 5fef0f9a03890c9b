"""The DWARF sections of an ELF file, decompressed and relocated when first asked for."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from offperf.model.parallel import all_of
from offperf.objfile.elf import ET_REL, SHF_COMPRESSED, ElfFile, Section

_ABSENT = memoryview(b"")
_WORTH_A_THREAD = 1 << 18
"""Compressed bytes."""


class DwarfSections(NamedTuple):
    """`.debug_info`, `.debug_abbrev` and so on."""

    big_endian: bool
    info: memoryview = _ABSENT
    abbrev: memoryview = _ABSENT
    str: memoryview = _ABSENT
    str_offsets: memoryview = _ABSENT
    line: memoryview = _ABSENT
    line_str: memoryview = _ABSENT
    addr: memoryview = _ABSENT
    aranges: memoryview = _ABSENT
    ranges: memoryview = _ABSENT
    rnglists: memoryview = _ABSENT


class SectionReader:
    def __init__(self, elf: ElfFile, section_addresses: Mapping[int, int] | None = None) -> None:
        """A relocatable file is linked as if its sections, by number, were at `section_addresses`."""
        self.elf = elf
        self._section_addresses = section_addresses
        self._read: dict[Section, memoryview] = {}

    def read(self, kinds: Iterable[str]) -> DwarfSections:
        """`kinds` are fields of DwarfSections."""
        found = {kind: section for kind in kinds if (section := self.elf.section(f".debug_{kind}"))}
        self._decompress_in_parallel([section for section in found.values() if section not in self._read])
        return DwarfSections(self.elf.big_endian, **{kind: self._contents(section) for kind, section in found.items()})

    def _decompress_in_parallel(self, sections: list[Section]) -> None:
        packed = [section for section in sections if section.flags & SHF_COMPRESSED or section.name[1] == "z"]
        large = [section for section in packed if section.size >= _WORTH_A_THREAD]
        if len(large) > 1:
            all_of(self.elf.section_data, large)

    def _contents(self, section: Section) -> memoryview:
        if section not in self._read:
            if self.elf.type == ET_REL and self._section_addresses is not None:
                from offperf.objfile.dwarf_relocations import relocated

                self._read[section] = relocated(self.elf, section, self._section_addresses)
            else:
                self._read[section] = self.elf.section_data(section)
        return self._read[section]
