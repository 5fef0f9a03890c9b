"""Recognises PLT stubs by their instructions, and works out the GOT slot through which each one jumps.

Linkers differ in the size of the PLT's header, in the size and order of its stubs, and in what else they put among
them. What they share is the instruction that loads the slot, so nothing here counts stubs off.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I64, Mask
from offperf.objfile import elf as e
from offperf.objfile.elf import ElfFile, Section


class Jumps(NamedTuple):
    """Addresses are signed here, so that a displacement can be added as it is."""

    offset: I64
    """Where in its section each stub starts, ascending."""
    slot: I64


def jumps_through_slots(elf: ElfFile, section: Section, got_pointer: int) -> Jumps:
    """`got_pointer` is the value of the register from which i386 and ppc64 code addresses the GOT."""
    code = elf.section_data(section)
    decode = _DECODERS.get(elf.machine)
    if decode is None or len(code) < 8:
        return Jumps(np.empty(0, np.int64), np.empty(0, np.int64))
    offset, slot = decode(_Code(code, _signed_address(section.addr), _signed_address(got_pointer), elf))
    return Jumps(offset, slot if elf.is_64 else slot & 0xFFFFFFFF)


class _Code(NamedTuple):
    data: memoryview
    address: int
    got_pointer: int
    elf: ElfFile

    def words(self, byte_order: str) -> "_Words":
        return _Words(self.data, byte_order)


class _Words:
    """The instructions of an architecture that gives each four bytes."""

    def __init__(self, data: memoryview, byte_order: str) -> None:
        self._words = np.frombuffer(data, byte_order + "u4", len(data) // 4)

    def find(self, mask: int, value: int) -> I64:
        return np.flatnonzero(self._words & mask == value)

    def at(self, rows: I64) -> I64:
        """0 outside the section."""
        return np.where((rows >= 0) & (rows < len(self._words)), self._words.take(rows, mode="clip"), np.int64(0))

    def match(self, rows: I64, mask: int, value: int) -> Mask:
        matches: Mask = self.at(rows) & mask == value
        return matches


_FROM_NEXT_INSTRUCTION, _ABSOLUTE, _FROM_GOT_POINTER = range(3)
# The bytes from the start of a stub up to the slot's 32-bit displacement.
_X86_64_FORMS = {
    "ff 25": _FROM_NEXT_INSTRUCTION,  # jmp *slot(%rip)
    "f2 ff 25": _FROM_NEXT_INSTRUCTION,  # The same with MPX's bnd prefix.
    "41 bb ?? ?? ?? ?? ff 25": _FROM_NEXT_INSTRUCTION,  # mold first puts the stub's number in %r11d.
    "4c 8b 1d": _FROM_NEXT_INSTRUCTION,  # lld's retpoline: mov slot(%rip), %r11
}
_I386_FORMS = {
    "ff 25": _ABSOLUTE,
    "ff a3": _FROM_GOT_POINTER,
    "b9 ?? ?? ?? ?? ff 25": _ABSOLUTE,  # mold
    "b9 ?? ?? ?? ?? ff a3": _FROM_GOT_POINTER,
    "50 a1": _ABSOLUTE,  # lld's retpoline
    "50 8b 83": _FROM_GOT_POINTER,
}
_ENDBR64, _ENDBR32 = 0xFA1E0FF3, 0xFB1E0FF3
_X86_STUB_ALIGNMENT = 8


def _x86(code: _Code) -> Jumps:
    masks, values, lengths, bases = _x86_forms(code.elf.machine)
    endbr = _ENDBR32 if code.elf.machine == e.EM_386 else _ENDBR64
    padded = bytes(code.data) + bytes(24)
    eight_bytes_at = np.ndarray((len(code.data) + 16,), "<i8", padded, strides=(1,))
    start = np.arange(0, len(code.data), _X86_STUB_ALIGNMENT)
    body = start + 4 * (eight_bytes_at[start] & 0xFFFFFFFF == endbr)
    rows, form = np.nonzero(eight_bytes_at[body][:, None] & masks == values)
    field = body[rows] + lengths[form]
    base = np.choose(bases[form], [field + 4 + code.address, 0, code.got_pointer])
    return Jumps(start[rows], base + _signed(eight_bytes_at[field], 32))


@cache
def _x86_forms(machine: int) -> tuple[I64, I64, I64, I64]:
    """As columns: which bits each fixes, their values, its length, and what its displacement counts from."""
    forms = _I386_FORMS if machine == e.EM_386 else _X86_64_FORMS
    patterns = [form.split() for form in forms]
    masks = [_packed(["00" if byte == "??" else "ff" for byte in pattern]) for pattern in patterns]
    values = [_packed(["00" if byte == "??" else byte for byte in pattern]) for pattern in patterns]
    return np.array(masks), np.array(values), np.array([*map(len, patterns)]), np.array([*forms.values()])


def _aarch64(code: _Code) -> Jumps:
    words = code.words("<")
    rows = words.find(0x9F00001F, 0x90000010)  # adrp x16, page
    rows = rows[words.match(rows + 1, 0xBFC003FF, 0xB9400211)]  # ldr x17, [x16, #offset]
    adrp, load = words.at(rows), words.at(rows + 1)
    pages = _signed((adrp >> 5 & 0x7FFFF) << 2 | adrp >> 29 & 3, 21)
    slot = ((4 * rows + code.address) & ~0xFFF) + (pages << 12) + ((load >> 10 & 0xFFF) << (load >> 30))
    return Jumps(4 * (rows - words.match(rows - 1, 0xFFFFFFFF, 0xD503245F)), slot)  # bti c


def _arm(code: _Code) -> Jumps:
    words = code.words("<" if code.elf.flags & _EF_ARM_BE8 else code.elf.byte_order)
    short = words.find(0xFFFFF000, 0xE28FC000)  # add ip, pc, #high
    distance, row = _arm_immediate(words.at(short)), short + 1
    for _ in range(2):
        adds = words.match(row, 0xFFFFF000, 0xE28CC000)  # add ip, ip, #middle
        distance, row = distance + np.where(adds, _arm_immediate(words.at(row)), 0), row + adds
    loads = words.match(row, 0xFFFFF000, 0xE5BCF000)  # ldr pc, [ip, #low]!
    short_slot = 4 * short + 8 + distance + (words.at(row) & 0xFFF)
    long = words.find(0xFFFFFFFF, 0xE59FC004)  # ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; .word distance
    long = long[words.match(long + 2, 0xFFFFFFFF, 0xE59CF000)]
    long_slot = 4 * long + 12 + code.words(code.elf.byte_order).at(long + 3)
    rows, slot = np.append(short[loads], long), np.append(short_slot[loads], long_slot) + code.address
    order = np.argsort(rows)
    rows -= words.match(rows - 1, 0xFFFF, 0x4778)  # bx pc, by which Thumb code enters
    return Jumps(4 * rows[order], slot[order])


def _arm_immediate(instruction: I64) -> I64:
    value, rotation = instruction & 0xFF, instruction >> 7 & 0x1E
    rotated: I64 = (value >> rotation | value << (32 - rotation)) & 0xFFFFFFFF
    return rotated


def _riscv(code: _Code) -> Jumps:
    words = code.words("<")
    rows = words.find(0xFFF, 0xE17)  # auipc t3, high
    rows = rows[words.match(rows + 1, 0xFEFFF, 0xE2E03)]  # ld t3, low(t3), or lw
    slot = 4 * rows + code.address + _signed(words.at(rows) & ~0xFFF, 32) + _signed(words.at(rows + 1) >> 20, 12)
    return Jumps(4 * (rows - words.match(rows - 1, 0xFFF, 0x017)), slot)  # lpad


def _loongarch(code: _Code) -> Jumps:
    words = code.words("<")
    rows = words.find(0xF800001F, 0x1800000F)  # pcaddu12i $t3, high, or pcalau12i
    rows = rows[words.match(rows + 1, 0xFF8003FF, 0x288001EF)]  # ld.d $t3, $t3, low, or ld.w
    here = 4 * rows + code.address
    base = np.where(words.match(rows, 0xFE000000, 0x1A000000), here & ~0xFFF, here)
    return Jumps(4 * rows, base + (_signed(words.at(rows) >> 5, 20) << 12) + _signed(words.at(rows + 1) >> 10, 12))


def _mips(code: _Code) -> Jumps:
    words = code.words(code.elf.byte_order)
    rows = words.find(0xFFFF0000, 0x3C0F0000)  # lui $15, high; then a load from low($15)
    return Jumps(4 * rows, _high_and_low(words.at(rows), words.at(rows + 1)))


def _ppc64(code: _Code) -> Jumps:
    words = code.words(code.elf.byte_order)
    rows = words.find(0xFFFFFFFF, 0x7D8903A6) - 1  # ld r12, low(...); mtctr r12; bctr
    rows = rows[words.match(rows + 2, 0xFFFFFFFF, 0x4E800420)]
    far = words.match(rows, 0xFFFF0003, 0xE98C0000) & words.match(rows - 1, 0xFFFF0000, 0x3D820000)  # addis r12, r2
    from_toc = far | words.match(rows, 0xFFFF0003, 0xE9820000)
    slot = _high_and_low(np.where(far, words.at(rows - 1), 0), words.at(rows)) + code.got_pointer
    rows -= far
    rows -= words.match(rows - 1, 0xFFFFFFFF, 0xF8410018)  # std r2, 24(r1)
    return Jumps(4 * rows[from_toc], slot[from_toc])


def _s390(code: _Code) -> Jumps:
    words = code.words(">")
    rows = words.find(0xFFFF0000, 0xC0100000)  # larl %r1, slot
    rows = rows[words.match(rows + 1, 0xFFFF, 0xE310)]  # lg %r1, 0(%r1)
    halfwords = _signed(words.at(rows) << 16 | words.at(rows + 1) >> 16, 32)
    return Jumps(4 * rows, 4 * rows + code.address + 2 * halfwords)


def _sparc(code: _Code) -> Jumps:
    """The loader rewrites the stub itself, so that is where its relocation points."""
    offset = np.arange(0, len(code.data), 32)
    return Jumps(offset, offset + code.address)


def _high_and_low(high: I64, low: I64) -> I64:
    return (_signed(high, 16) << 16) + _signed(low, 16)


def _signed(field: I64, bits: int) -> I64:
    """The low bits, as a two's complement number."""
    return field << (64 - bits) >> (64 - bits)


def _signed_address(address: int) -> int:
    return (address + (1 << 63)) % (1 << 64) - (1 << 63)


def _packed(hex_bytes: list[str]) -> int:
    return int.from_bytes(bytes.fromhex("".join(hex_bytes)).ljust(8, b"\0"), "little", signed=True)


_EF_ARM_BE8 = 0x800000
_DECODERS: dict[int, Callable[[_Code], Jumps]] = {
    e.EM_386: _x86,
    e.EM_X86_64: _x86,
    e.EM_AARCH64: _aarch64,
    e.EM_ARM: _arm,
    e.EM_RISCV: _riscv,
    e.EM_LOONGARCH: _loongarch,
    e.EM_MIPS: _mips,
    e.EM_PPC64: _ppc64,
    e.EM_S390: _s390,
    e.EM_SPARCV9: _sparc,
}
