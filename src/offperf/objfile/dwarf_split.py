"""Split DWARF: a .dwo file holds one unit's entries, a .dwp package those of a whole program."""

import struct

import numpy as np

from offperf.model.errors import SymbolFileError
from offperf.objfile.dwarf_sections import DwarfSections
from offperf.objfile.elf import ElfFile

_KINDS = ("info", "abbrev", "str", "str_offsets", "rnglists")
_COLUMNS_OF_VERSION = {
    2: {1: "info", 3: "abbrev", 6: "str_offsets"},
    5: {1: "info", 3: "abbrev", 6: "str_offsets", 8: "rnglists"},
}
_INDEX_HEADER_BYTES = 16


def split_sections(elf: ElfFile) -> DwarfSections:
    found = {kind: elf.section_data(section) for kind in _KINDS if (section := elf.section(f".debug_{kind}.dwo"))}
    # GCC gives each type unit a section of its own, under the same name as the real unit's.
    units = [section for section in elf.sections if section.name == ".debug_info.dwo"]
    if len(units) > 1 and sum(section.size for section in units) <= len(elf.data):
        found["info"] = memoryview(b"".join(map(elf.section_data, units)))
    return DwarfSections(elf.big_endian, **found)


class Package:
    """A `.dwp` file, with the index that says which part of each section is which unit's."""

    def __init__(self, elf: ElfFile) -> None:
        self.path = elf.path
        self._sections = split_sections(elf)
        section = elf.section(".debug_cu_index")
        try:
            self._read_index(elf.section_data(section) if section else elf.data[:0], elf.byte_order)
        except (struct.error, ValueError, KeyError):
            raise SymbolFileError("its unit index is missing or damaged", path=elf.path) from None

    def sections_of(self, unit_id: int) -> DwarfSections | None:
        """The unit's share of each section, if the package has it."""
        row = self._row_of_id.get(unit_id, 0) - 1
        if not 0 <= row < len(self._offsets):
            return None
        shares = {
            kind: getattr(self._sections, kind)[self._offsets[row, column] :][: self._sizes[row, column]]
            for kind, column in self._column_of_kind.items()
        }
        return self._sections._replace(**shares)

    def _read_index(self, index: memoryview, order: str) -> None:
        version, columns, units, slots = struct.unpack_from(order + "4I", index)
        # Version 5 has a 16-bit version field and padding, where its forerunner has 32 bits.
        kinds = _COLUMNS_OF_VERSION[version >> 16 or version]
        if (2 * units + 1) * columns + 3 * slots > len(index):
            raise ValueError
        ids = np.frombuffer(index, order + "u8", slots, _INDEX_HEADER_BYTES)
        words = np.frombuffer(index, order + "u4", slots + (2 * units + 1) * columns, _INDEX_HEADER_BYTES + 8 * slots)
        table = words[slots:].reshape(2 * units + 1, columns)
        self._row_of_id: dict[int, int] = dict(zip(ids.tolist(), words[:slots].tolist(), strict=True))
        self._column_of_kind = {kinds[code]: at for at, code in enumerate(table[0].tolist()) if code in kinds}
        self._offsets, self._sizes = table[1 : units + 1], table[units + 1 :]
