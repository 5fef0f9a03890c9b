"""Tells which addresses in a recorded chain stand for the call before them.

A chain holds return addresses. When a function ends in a call that never returns, its return address is the first
byte of whatever comes next, so a caller is looked up one byte earlier. But a chain also holds a few addresses that no
call produced: a trampoline that the kernel made a function return to, or the instruction that an interrupt stopped.
Where such an address begins a function, that function is the right name.
"""

import re
from collections.abc import Callable, Iterable

import numpy as np

from offperf.arch.registers import RISCV, X86, Arch
from offperf.model.columns import U64, Mask
from offperf.resolve.images import Image

_TRAMPOLINE = re.compile(
    r"__(default_\w+_)?restore(r|_rt)?|__kernel_\w*(sigreturn|sigtramp)\w*|__vdso_rt_sigreturn|__start_?context"
    r"|ret_from_fork(_asm)?|return_to_handler|\w*(rethook|kretprobe)_trampoline"
)
_INTERRUPT_ENTRY = re.compile(
    r"asm_(sysvec_\w+|exc_\w+|\w+_interrupt)|ret_from_(intr|exception)|apic_timer_interrupt|(async_)?page_fault"
    r"|el1h?_(64_)?(irq|fiq|sync|error)|__(irq|dabt|pabt|und)_svc|handle_exception|\w+_common_virt"
)
_PADDING_SYMBOLS = ("__pfx_", "__cfi_")

# A direct call, or an indirect one with each length of operand.
_X86_CALL = re.compile(
    rb"(\xe8.{4}|\xff([\x10-\x13\x16\x17\xd0-\xd7]|[\x14\x50-\x57].|\x54..|[\x15\x90-\x97].{4}|[\x14\x94].{5}))\Z",
    re.DOTALL,
)
_LONGEST_CALL = 7


def bytes_back_to_call(return_addrs: U64, arch: Arch) -> U64:
    """How far before each return address its call ends. A return to Thumb code has its lowest bit set."""
    return 1 + (return_addrs & np.uint64(arch is Arch.ARM))


def begin_functions_uncalled(
    image: Image, arch: Arch, elf_vaddrs: U64, callees_of: Callable[[int], Iterable[str]]
) -> Mask:
    """Which of a chain's addresses begin a function, with no call before them.

    `callees_of` is given an index into `elf_vaddrs`, and names the frames that the chains have just inside that one.
    """
    table = image.symbols
    rows = table.rows_at(elf_vaddrs)
    named = np.flatnonzero(rows >= 0)
    uncalled = np.zeros(len(rows), np.bool_)
    for at in named[table.start[rows[named]] == elf_vaddrs[named]].tolist():
        elf_vaddr = elf_vaddrs.item(at)
        before = image.symbol_at(max(elf_vaddr - 1, 0))
        uncalled[at] = (
            image.is_bytecode
            or bool(_TRAMPOLINE.fullmatch(image.symbol(rows.item(at)).name))
            or (before is not None and before.name.startswith(_PADDING_SYMBOLS))
            or not may_follow_a_call(image, arch, elf_vaddr)
            or any(map(_INTERRUPT_ENTRY.fullmatch, callees_of(at)))
        )
    return uncalled


def may_follow_a_call(image: Image, arch: Arch, elf_vaddr: int) -> bool:
    """True also where the code is not at hand, or its calls are not known here."""
    code = image.read_code(max(elf_vaddr - _LONGEST_CALL, 0), _LONGEST_CALL)
    if len(code) < _LONGEST_CALL:
        return True
    if arch in X86:
        return bool(_X86_CALL.search(code))
    word = int.from_bytes(code[-4:], "little")
    if arch is Arch.AARCH64:
        is_bl, is_blr = word >> 26 == 0b100101, word & 0xFEFF0000 == 0xD63F0000
        return is_bl or is_blr
    if arch in RISCV:
        is_jal_or_jalr = word & 0x77 == 0x67 and word & 0xF80 != 0
        is_compressed = word >> 16 & 0xF07F == 0x9002 or word >> 16 & 0xE003 == 0x2001
        return is_jal_or_jalr or is_compressed
    return True
