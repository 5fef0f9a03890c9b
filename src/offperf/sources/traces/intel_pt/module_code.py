"""A module's code as the kernel loaded it, from its `.ko`, in which calls and jumps have no targets yet."""

from collections.abc import Callable
from functools import cache

import numpy as np

from offperf.model.errors import SymbolFileError
from offperf.objfile import elf as abi
from offperf.objfile.elf import ElfFile, Section, string_at
from offperf.resolve.images import Image
from offperf.resolve.kernel.images import KernelImage

_RELATIVE_32 = (2, 4)
"""R_X86_64_PC32 and R_X86_64_PLT32. No other relocation changes where an instruction leads."""
_CALL, _JUMP = 0xE8, 0xE9
_NO_INSTRUCTION = b"\x0f\x04"
_FTRACE_NOP = bytes.fromhex("0f1f440000")
_LARGEST_MODULE = 1 << 30


def linked_code(image: Image, start: int, kernel: KernelImage | None) -> bytes:
    """From the module's address on. A branch whose target is not known is made undecodable, so that none is guessed."""
    elf, code = image.runtime_elf, bytearray()
    if elf is None:
        return b""
    address_of = cache(lambda name: kernel.runtime_address_of(name) if kernel and name else None)
    placed = {found.number: at for name, at in image.section_addresses.items() if (found := elf.section(name))}
    try:
        for number, at in sorted(placed.items(), key=lambda item: item[1]):
            if (section := elf.sections[number]).flags & abi.SHF_EXECINSTR and 0 <= at < _LARGEST_MODULE:
                code = code.ljust(at, b"\xcc") + _linked_section(elf, section, start, placed, address_of)
    except (SymbolFileError, IndexError):
        image.locator.diagnostics.add("damaged-binary", "its relocations cannot be read", path=elf.path)
        return b""
    return bytes(code)


def _linked_section(
    elf: ElfFile, section: Section, start: int, placed: dict[int, int], address_of: Callable[[str], int | None]
) -> bytearray:
    code = bytearray(elf.section_data(section))
    for table in (table for table in elf.sections if table.type == abi.SHT_RELA and table.info == section.number):
        symbol_table = elf.linked_section(table)
        symbols, names = elf.raw_symbols(symbol_table), elf.section_data(elf.linked_section(symbol_table))
        rows = elf.raw_relocations(table)
        for at, info, addend in rows[np.isin(rows["info"] & 0xFFFFFFFF, _RELATIVE_32)].tolist():
            opcode = _branch_opcode_before(code, at)
            if opcode is None:
                continue
            symbol = symbols[info >> 32]
            name, home = string_at(names, int(symbol["name"])), int(symbol["shndx"])
            target = start + placed[home] + int(symbol["value"]) if home in placed else address_of(name)
            if name == "__fentry__":  # ftrace does this on loading, and later changes come as text pokes.
                code[at - 1 : at + 4] = _FTRACE_NOP
            elif target is None:
                code[opcode : opcode + 2] = _NO_INSTRUCTION
            else:
                distance = target + addend - (start + placed[section.number] + at)
                code[at : at + 4] = (distance & 0xFFFFFFFF).to_bytes(4, "little")
    return code


def _branch_opcode_before(code: bytearray, at: int) -> int | None:
    """None if the field at `at` is a data reference. The ModRM byte of one is never a branch's opcode."""
    if not 0 < at <= len(code) - 4:
        return None
    if code[at - 1] in (_CALL, _JUMP):
        return at - 1
    return at - 2 if at > 1 and code[at - 2] == 0x0F and code[at - 1] >> 4 == 8 else None
