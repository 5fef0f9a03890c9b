"""Unwinding rules for a stripped Go program: the `.debug_frame` that its frame sizes amount to."""

import struct

from offperf._native import CfiTable
from offperf.objfile.elf import EM_386, EM_AARCH64, EM_ARM, EM_RISCV, EM_X86_64, ElfFile
from offperf.objfile.go_table import FrameSizes, GoTable

_STACK_POINTER_AND_RETURN_ADDRESS = {
    EM_X86_64: (7, 16),
    EM_386: (4, 8),
    EM_AARCH64: (31, 30),
    EM_ARM: (13, 14),
    EM_RISCV: (2, 1),
}
"""As DWARF numbers the registers."""
_ADVANCE_LOC4, _UNDEFINED, _SAME_VALUE, _DEF_CFA, _DEF_CFA_OFFSET, _OFFSET = 0x04, 0x07, 0x08, 0x0C, 0x0E, 0x80
_FACTORS_OF_CODE_AND_DATA = b"\x01\x7f"
"""1 and -1, so that offsets are in bytes below the top of the frame."""


def go_frame_table(table: GoTable, elf: ElfFile) -> CfiTable | None:
    if elf.machine not in _STACK_POINTER_AND_RETURN_ADDRESS:
        return None
    stack_pointer, return_address = _STACK_POINTER_AND_RETURN_ADDRESS[elf.machine]
    word = "Q" if elf.is_64 else "I"
    pushed_by_call = struct.calcsize(word) if elf.machine in (EM_X86_64, EM_386) else 0
    head, advance = struct.Struct(elf.byte_order + "I" + 2 * word), struct.Struct(elf.byte_order + "BI")

    def rules(function: FrameSizes) -> bytes:
        """With a link register, a function that has a frame keeps its return address at the bottom of that."""
        program, at = bytearray(), 0
        for end, size in function.sizes:
            program += bytes([_DEF_CFA_OFFSET]) + _unsigned(size + pushed_by_call)
            if function.is_outermost:
                program += bytes([_UNDEFINED, return_address])
            elif below := pushed_by_call or size:
                program += bytes([_OFFSET | return_address]) + _unsigned(below)
            else:
                program += bytes([_SAME_VALUE, return_address])
            program += advance.pack(_ADVANCE_LOC4, end - at)
            at = end
        return head.pack(0, function.start, at) + program

    common = b"\xff\xff\xff\xff\x01\0" + _FACTORS_OF_CODE_AND_DATA + bytes([return_address, _DEF_CFA, stack_pointer, 0])
    entries = [common, *map(rules, table.frame_sizes())]
    section = b"".join(struct.pack(elf.byte_order + "I", len(entry)) + entry for entry in entries)
    return CfiTable(memoryview(section), 0, False, elf.big_endian, elf.is_64)


def _unsigned(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _unsigned(number >> 7)
