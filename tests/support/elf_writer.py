"""Writes small ELF files of any class, byte order and machine, for what no compiler at hand would produce."""

import struct
from typing import NamedTuple

from offperf.objfile import elf as e

NOTYPE, OBJECT, FUNC = e.STT_NOTYPE, e.STT_OBJECT, e.STT_FUNC
LOCAL, GLOBAL, WEAK = 0, 1, 2
CODE, DATA = e.SHF_ALLOC | e.SHF_EXECINSTR, e.SHF_ALLOC | e.SHF_WRITE
_ABSOLUTE = 0xFFF1


class _Section(NamedTuple):
    name: str
    data: bytes
    type: int = e.SHT_PROGBITS
    flags: int = 0
    addr: int = 0
    link: int = 0
    align: int = 16
    offset: int | None = None
    memory_size: int = 0
    info: int = 0
    entry_size: int = 0


class ElfWriter:
    """Each allocated section gets a segment of its own, unless the file is relocatable."""

    def __init__(self, build_id=b"", *, machine=e.EM_X86_64, kind=e.ET_DYN, is_64=True, big_endian=False):
        self.machine, self.kind, self.is_64, self.big_endian = machine, kind, is_64, big_endian
        self._sections = [_Section("", b"", type=0)]
        self._symbols = {".symtab": [], ".dynsym": []}
        if build_id:
            note = self.pack("III", 4, len(build_id), 3) + b"GNU\0" + build_id
            self.section(".note.gnu.build-id", note, type=e.SHT_NOTE, align=4)

    def pack(self, layout, *values):
        """`A` is an address-sized field."""
        return struct.pack((">" if self.big_endian else "<") + layout.replace("A", "Q" if self.is_64 else "I"), *values)

    def section(self, name, data, **fields):
        self._sections.append(_Section(name, data, **fields))
        return self

    def text(self, addr=0x1000, size=0x1000, *, name=".text", offset=0x1000, **fields):
        return self.section(name, b"\x90" * size, flags=CODE, addr=addr, offset=offset, **fields)

    def symbol(self, name, value, size=0x10, *, kind=FUNC, binding=GLOBAL, section=".text", other=0, table=".symtab"):
        """A section of None makes it absolute."""
        self._symbols[table].append((name, value, size, binding << 4 | kind, other, section))
        return self

    def to_bytes(self):
        sections = list(self._sections)
        for table, table_type in ((".symtab", e.SHT_SYMTAB), (".dynsym", e.SHT_DYNSYM)):
            if self._symbols[table]:
                (rows, strings), size = self._symbol_table(self._symbols[table]), 24 if self.is_64 else 16
                sections.append(_Section(table, rows, table_type, link=len(sections) + 1, entry_size=size))
                sections.append(_Section(table + "_names", strings, 3))
        names, name_offsets = _string_table([*(section.name for section in sections), ".shstrtab"])
        sections.append(_Section(".shstrtab", names, 3))

        image, headers, segments = bytearray(0x400), b"", []
        placed = max((section.offset + len(section.data) for section in sections if section.offset), default=0)
        image = image.ljust(placed, b"\0")
        for section, name in zip(sections, name_offsets, strict=True):
            offset, size = section.offset or len(image), len(section.data)
            image[offset : offset + size] = section.data
            fields = (section.type, section.flags, section.addr, offset, size, section.link, section.info)
            headers += self.pack("IIAAAAIIAA", name, *fields, section.align, section.entry_size)
            if section.flags & e.SHF_ALLOC and self.kind != e.ET_REL:
                segments.append(self._segment(section, offset))
        header_size, segment_size, section_size = (64, 56, 64) if self.is_64 else (52, 32, 40)
        header = e.ELF_MAGIC + bytes([1 + self.is_64, 1 + self.big_endian, 1]) + bytes(9)
        header += self.pack("HHIAAAI", self.kind, self.machine, 1, 0, header_size, len(image), 0)
        header += self.pack(
            "6H", header_size, segment_size, len(segments), section_size, len(sections), len(sections) - 1
        )
        header += b"".join(segments)
        return header + bytes(image[len(header) :]) + headers

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.to_bytes())
        return path

    def _segment(self, section, offset):
        size, flags = len(section.data), 5 if section.flags & e.SHF_EXECINSTR else 6
        place = (offset, section.addr, section.addr, size, section.memory_size or size)
        if self.is_64:
            return self.pack("II6A", e.PT_LOAD, flags, *place, 0x1000)
        return self.pack("8I", e.PT_LOAD, *place, flags, 0x1000)

    def _symbol_table(self, symbols):
        number = {section.name: number for number, section in enumerate(self._sections)} | {None: _ABSOLUTE}
        strings, offsets = _string_table([name for name, *_ in symbols])
        rows = [bytes(24 if self.is_64 else 16)]
        for name, (_, value, size, info, other, section) in zip(offsets, symbols, strict=True):
            kind = self.pack("BBH", info, other, number[section])
            extent = self.pack("AA", value, size)
            rows.append(self.pack("I", name) + (kind + extent if self.is_64 else extent + kind))
        return b"".join(rows), strings


def one_function(name, build_id=b"", **options):
    """A library whose only function covers file offsets 0x1000 to 0x1100."""
    return ElfWriter(build_id, **options).text().symbol(name, 0x1000, 0x100)


def _string_table(names):
    table, offsets = bytearray(1), []
    for name in names:
        offsets.append(len(table) if name else 0)
        table += name.encode("utf-8", "surrogateescape") + b"\0"
    return bytes(table), offsets
