"""ELF32 and ELF64 files of either byte order: headers, sections, segments, notes and raw tables."""

import os
import struct
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from offperf.model.errors import SymbolFileError
from offperf.model.lazy import cached_property
from offperf.model.strings import decode_name
from offperf.objfile.files import Buffer, decompress, decompression_limit, map_file, uncompressed

ELF_MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN, ET_CORE = 1, 2, 3, 4
EM_386, EM_MIPS, EM_PPC, EM_PPC64, EM_S390, EM_ARM, EM_SPARCV9 = 3, 8, 20, 21, 22, 40, 43
EM_X86_64, EM_AARCH64, EM_RISCV, EM_LOONGARCH = 62, 183, 243, 258
SHT_PROGBITS, SHT_SYMTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS = 1, 2, 4, 7, 8
SHT_REL, SHT_DYNSYM, SHT_SYMTAB_SHNDX = 9, 11, 18
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_COMPRESSED = 1, 2, 4, 0x800
SHN_LORESERVE, SHN_XINDEX = 0xFF00, 0xFFFF
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_GNU_IFUNC = 0, 1, 2, 10
PT_LOAD, PT_NOTE, PT_GNU_EH_FRAME = 1, 4, 0x6474E550
PF_X = 1

MAX_SECTIONS = 1 << 20
MAX_NAME_BYTES = 4096
MAX_NOTES = 4096
_NT_GNU_BUILD_ID = 3
_SECTION_COMPRESSIONS = {1: "zlib", 2: "zstd"}
_SYMBOL_32 = (("name", "u4"), ("value", "u4"), ("size", "u4"), ("info", "u1"), ("other", "u1"), ("shndx", "u2"))
_SYMBOL_64 = (("name", "u4"), ("info", "u1"), ("other", "u1"), ("shndx", "u2"), ("value", "u8"), ("size", "u8"))


class Section(NamedTuple):
    name: str
    type: int
    flags: int
    addr: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int
    number: int
    """Its place in `ElfFile.sections`."""


class ElfSegment(NamedTuple):
    type: int
    flags: int
    offset: int
    vaddr: int
    file_size: int
    memory_size: int
    align: int


class ElfFile:
    """An ELF file in memory. Every method raises SymbolFileError where the file is damaged."""

    def __init__(self, data: Buffer, path: str) -> None:
        self.data = data.data if isinstance(data, np.ndarray) else memoryview(data)
        self.path = path
        ident = bytes(self.data[:6])
        if ident[:4] != ELF_MAGIC:
            raise self._damaged("it is not an ELF file" if ident else "it is empty")
        if len(ident) < 6 or ident[4] not in (1, 2) or ident[5] not in (1, 2):
            raise self._damaged("its ELF class or byte order is unknown")
        self.is_64 = ident[4] == 2
        self.big_endian = ident[5] == 2
        self.byte_order = ">" if self.big_endian else "<"
        """As `struct` and NumPy spell it."""
        header = self._unpack("HHIQQQIHHHHHH" if self.is_64 else "HHIIIIIHHHHHH", 16)
        self.type: int = header[0]
        self.machine: int = header[1]
        self.entry: int = header[3]
        self.flags: int = header[6]
        self.sections_cut = False
        """The section table lies past the end of the file, so only the segments are known."""
        self.sections = self._read_sections(header[5], header[10], header[11], header[12])
        segment_count = self.sections[0].info if header[9] == 0xFFFF and self.sections else header[9]
        self.segments = self._read_segments(header[4], header[8], segment_count)
        self._by_name = {section.name: section for section in reversed(self.sections)}
        self._by_type = {section.type: section for section in reversed(self.sections)}
        self._decompressed: dict[int, memoryview] = {}

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Maps the file, or decompresses it if it is packed as kernel modules often are."""
        name = os.fspath(path)
        return cls(uncompressed(map_file(name), name), name)

    def section(self, name: str) -> Section | None:
        """The first section of that name; `.debug_x` also finds `.zdebug_x`."""
        found = self._by_name.get(name)
        return self._by_name.get(".z" + name[1:]) if found is None and name.startswith(".debug") else found

    def has_contents(self, name: str) -> bool:
        """False also for the placeholders that a separate debug file has in place of code and data."""
        section = self.section(name)
        return section is not None and section.type != SHT_NOBITS and section.size > 0

    def section_of_type(self, section_type: int) -> Section | None:
        return self._by_type.get(section_type)

    def linked_section(self, section: Section) -> Section:
        if section.link >= len(self.sections):
            raise self._damaged(f"section {section.name} links to a section that does not exist")
        return self.sections[section.link]

    def section_data(self, section: Section) -> memoryview:
        """The contents, decompressed once; empty for a section that takes no room in the file."""
        if section.type == SHT_NOBITS:
            return self.data[:0]
        stored = self._slice(section.offset, section.size, f"section {section.name}")
        if not (
            section.flags & SHF_COMPRESSED or (section.name.startswith(".zdebug") and bytes(stored[:4]) == b"ZLIB")
        ):
            return stored
        if section.number not in self._decompressed:
            self._decompressed[section.number] = self._decompress(section, stored)
        return self._decompressed[section.number]

    def raw_symbols(self, section: Section) -> NDArray[np.void]:
        """Rows with the fields name, value, size, info, other and shndx, in the file's widths and byte order."""
        return self._rows(section, _SYMBOL_64 if self.is_64 else _SYMBOL_32)

    def raw_relocations(self, section: Section) -> NDArray[np.void]:
        """Rows with the fields offset, info and, in a RELA section, addend."""
        size = "8" if self.is_64 else "4"
        fields = (("offset", "u" + size), ("info", "u" + size), ("addend", "i" + size))
        return self._rows(section, fields if section.type == SHT_RELA else fields[:2])

    @cached_property
    def loads(self) -> list[ElfSegment]:
        return [segment for segment in self.segments if segment.type == PT_LOAD]

    def bytes_at(self, elf_vaddr: int, size: int) -> bytes:
        """What a PT_LOAD puts at the address; fewer than `size` bytes where the file's part of it ends."""
        for load in self.loads:
            if 0 <= (into := elf_vaddr - load.vaddr) < load.file_size:
                return bytes(self.data[load.offset + into : load.offset + min(into + size, load.file_size)])
        return b""

    @cached_property
    def build_id(self) -> bytes:
        """Empty when the file has none."""
        areas = [(section.offset, section.size, section.align) for section in self.sections if section.type == SHT_NOTE]
        areas += [(part.offset, part.file_size, part.align) for part in self.segments if part.type == PT_NOTE]
        for offset, size, align in areas[:MAX_NOTES]:
            if found := build_id_in_notes(self.data[offset : offset + size], self.byte_order, 8 if align == 8 else 4):
                return found
        return b""

    @cached_property
    def debuglink(self) -> tuple[str, int] | None:
        """The name and CRC-32 of the separate debug file."""
        section = self.section(".gnu_debuglink")
        contents = b"" if section is None else bytes(self.data[section.offset :][: min(section.size, MAX_NAME_BYTES)])
        name = contents.partition(b"\0")[0]
        if not name or len(contents) < len(name) + 5:
            return None
        return decode_name(name), struct.unpack(self.byte_order + "I", contents[-4:])[0]

    def _read_sections(self, offset: int, entry_size: int, count: int, names_number: int) -> list[Section]:
        layout = "IIQQQQIIQQ" if self.is_64 else "10I"
        if not offset:
            return []
        if offset + entry_size * max(count, 1) > len(self.data):
            self.sections_cut = True
            return []
        first = self._unpack(layout, offset)
        rows = self._table(layout, offset, entry_size, count or first[5], "section")
        names_number = first[6] if names_number == SHN_XINDEX else names_number
        names = self.data[:0]
        if names_number < len(rows):
            names = self.data[rows[names_number][4] :][: rows[names_number][5]]
        return [Section._make((string_at(names, row[0]), *row[1:], number)) for number, row in enumerate(rows)]

    def _read_segments(self, offset: int, entry_size: int, count: int) -> list[ElfSegment]:
        rows = self._table("IIQQQQQQ" if self.is_64 else "8I", offset, entry_size, count, "segment")
        in_order = itemgetter(0, 1, 2, 3, 5, 6, 7) if self.is_64 else itemgetter(0, 6, 1, 2, 4, 5, 7)
        return [ElfSegment._make(in_order(row)) for row in rows]

    def _table(self, layout: str, offset: int, entry_size: int, count: int, what: str) -> list[tuple[Any, ...]]:
        if not count:
            return []
        padding = entry_size - struct.calcsize("<" + layout)
        if padding < 0 or count > MAX_SECTIONS:
            raise self._damaged(f"its {what} table has an impossible size")
        table = self._slice(offset, entry_size * count, f"the {what} table")
        return list(struct.iter_unpack(f"{self.byte_order}{layout}{padding}x", table))

    def _rows(self, section: Section, fields: tuple[tuple[str, str], ...]) -> NDArray[np.void]:
        row = np.dtype([(name, self.byte_order + code) for name, code in fields])
        contents = self.section_data(section)
        return np.frombuffer(contents, row, len(contents) // row.itemsize)

    def _decompress(self, section: Section, stored: memoryview) -> memoryview:
        if section.flags & SHF_COMPRESSED:
            header = struct.Struct(self.byte_order + ("I4xQ8x" if self.is_64 else "II4x"))
        else:
            header = struct.Struct(">IQ")
        if len(stored) < header.size:
            raise self._damaged(f"compressed section {section.name} has no header")
        code, size = header.unpack_from(stored)
        method = _SECTION_COMPRESSIONS.get(code) if section.flags & SHF_COMPRESSED else "zlib"
        if method is None:
            raise self._damaged(f"section {section.name} has unknown compression type {code}")
        if size > decompression_limit(len(stored)):
            raise self._damaged(f"compressed section {section.name} claims an implausible {size} bytes")
        return decompress(stored[header.size :], method, self.path, size)

    def _unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        header = struct.Struct(self.byte_order + layout)
        return header.unpack(self._slice(offset, header.size, "a header"))

    def _slice(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > len(self.data):
            raise SymbolFileError(
                f"{what} lies past the end of the file", path=self.path, remedy="It may be cut short; copy it again."
            )
        return self.data[offset : offset + size]

    def _damaged(self, cause: str) -> SymbolFileError:
        return SymbolFileError(cause, path=self.path)


def string_at(table: memoryview, offset: int) -> str:
    """A section or file name from a string table."""
    head = bytes(table[offset : offset + 64])
    if b"\0" not in head:
        head = bytes(table[offset : offset + MAX_NAME_BYTES])
    return decode_name(head.partition(b"\0")[0])


def build_id_in_notes(notes: memoryview, byte_order: str, align: int = 4) -> bytes:
    found = (
        body for owner, kind, body in _notes(notes, byte_order, align) if (owner, kind) == (b"GNU\0", _NT_GNU_BUILD_ID)
    )
    return bytes(next(found, b"")[:MAX_NAME_BYTES])


def _notes(notes: memoryview, byte_order: str, align: int) -> Iterator[tuple[bytes, int, memoryview]]:
    at = 0
    for _ in range(MAX_NOTES):
        if at + 12 > len(notes):
            return
        owner_size, body_size, kind = struct.unpack_from(byte_order + "III", notes, at)
        body = (at + 12 + owner_size + align - 1) & -align
        yield bytes(notes[at + 12 : at + 12 + min(owner_size, 16)]), kind, notes[body : body + body_size]
        at = (body + body_size + align - 1) & -align
