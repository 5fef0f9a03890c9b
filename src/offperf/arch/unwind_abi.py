"""What unwinding needs to know about each architecture."""

import struct
from typing import NamedTuple

from offperf.arch.registers import Arch, arch_of_32_bit_process, register_names

_PC_NAMES = ("IP", "pc", "PC", "nip")
_SIGINFO_SIZE = 128
_HIGH_LINK_SLOT = 48
"""The number by which the unwinder knows PowerPC's link register, which is 65 in DWARF."""


class SignalTrampoline(NamedTuple):
    """The code that a signal handler returns to, and where it has the interrupted registers, from the stack pointer."""

    code: bytes
    pc_offset: int
    register_offsets: tuple[int, ...]
    """For each DWARF register from 0 up."""


class UnwindAbi(NamedTuple):
    """Registers are DWARF numbers, unless they are named as bits of a sample's register mask."""

    word_size: int
    pc_bit: int
    mask_bits: tuple[int, ...] = ()
    """For each DWARF register from 0 up; -1 when it has none. Empty where stacks cannot be unwound."""
    stack_pointer: int = 0
    frame_pointer: int = 0
    link_register: int = -1
    """-1 where a call pushes its return address."""
    frame_record_offset: int = 0
    """From the frame pointer to the caller's frame pointer, which the return address follows."""
    frame_record_floats: bool = False
    """The record may lie anywhere in its frame, so it does not give the caller's stack pointer."""
    marks_cut: bool = False
    """As in perf 6.12, a stack that outgrew its dump ends in a frame whose address is all ones."""
    address_widths: tuple[int, ...] = ()
    """Where the bits above an address may hold a signature: the widths that kernels are built with, widest first."""
    trampolines: tuple[SignalTrampoline, ...] = ()
    has_thumb: bool = False
    """It is 32-bit Arm, where a return address is odd if it leads to Thumb code."""
    always_chains: bool = False
    """Every frame begins with its caller's stack pointer, whatever the compiler was told."""
    frame_address_bias: int = 0
    """How far the CFI's frame address lies above the caller's stack pointer."""
    chain_link_offset: int = 0
    """Where frames are chained by stack pointers: from the caller's to the return address. Otherwise 0."""


def unwind_abis(kernel: Arch) -> tuple[UnwindAbi, UnwindAbi]:
    """For the kernel's 64-bit processes and for its 32-bit ones."""
    names = register_names(kernel)
    pc_bit = next((bit for bit, name in enumerate(names) if name in _PC_NAMES), -1)
    return _abi(kernel, 8, pc_bit), _abi(arch_of_32_bit_process(kernel), 4, pc_bit)


def _abi(arch: Arch, word_size: int, pc_bit: int) -> UnwindAbi:
    if arch is Arch.POWERPC:
        return _powerpc(word_size, pc_bit)
    if arch is Arch.S390 and word_size == 8:
        return _s390x(pc_bit)
    known = {Arch.X86_64: _x86_64, Arch.I386: _i386, Arch.AARCH64: _aarch64, Arch.ARM: _arm, Arch.RISCV64: _riscv64}
    return known[arch](pc_bit) if arch in known else UnwindAbi(word_size, pc_bit)


def _x86_bits(registers: list[str]) -> tuple[int, ...]:
    return tuple(register_names(Arch.X86_64).index(name) for name in registers)


def _x86_trampoline(code: str, start: int, word_size: int, saved: str, registers: list[str]) -> SignalTrampoline:
    offsets = {name: start + word_size * slot for slot, name in enumerate(saved.split())}
    return SignalTrampoline(bytes.fromhex(code), offsets["IP"], tuple(offsets[name] for name in registers))


def _x86_64(pc_bit: int) -> UnwindAbi:
    registers = ["AX", "DX", "CX", "BX", "SI", "DI", "BP", "SP", *(f"R{number}" for number in range(8, 16)), "IP"]
    saved = "R8 R9 R10 R11 R12 R13 R14 R15 DI SI BP BX DX AX CX SP IP"
    trampoline = _x86_trampoline("48c7c00f000000 0f05", 40, 8, saved, registers)
    return UnwindAbi(
        8, pc_bit, _x86_bits(registers), stack_pointer=7, frame_pointer=6, marks_cut=True, trampolines=(trampoline,)
    )


def _i386(pc_bit: int) -> UnwindAbi:
    registers = ["AX", "CX", "DX", "BX", "SP", "BP", "SI", "DI", "IP"]
    saved = "GS FS ES DS DI SI BP SP BX DX CX AX trap error IP"
    # sigreturn, before and after it pops the signal's number, and rt_sigreturn.
    contexts = (("58 b877000000 cd80", 4), ("b877000000 cd80", 0), ("b8ad000000 cd80", 12 + _SIGINFO_SIZE + 20))
    trampolines = tuple(_x86_trampoline(code, start, 4, saved, registers) for code, start in contexts)
    return UnwindAbi(4, pc_bit, _x86_bits(registers), stack_pointer=4, frame_pointer=5, trampolines=trampolines)


def _aarch64(pc_bit: int) -> UnwindAbi:
    x0 = _SIGINFO_SIZE + 184
    vector_granules = 46  # SVE code measures its frames in these.
    return UnwindAbi(
        8,
        pc_bit,
        (*range(33), *[-1] * (vector_granules - 33), vector_granules),
        stack_pointer=31,
        frame_pointer=29,
        link_register=30,
        frame_record_floats=True,
        address_widths=(52, 48, 47, 42, 39, 36),
        trampolines=(SignalTrampoline(bytes.fromhex("681180d2 010000d4"), x0 + 256, tuple(range(x0, x0 + 256, 8))),),
    )


def _arm(pc_bit: int) -> UnwindAbi:
    # sigreturn and rt_sigreturn, each in Arm code of the C library and of the kernel, and in wide and narrow Thumb.
    calls = ("{0}70a0e3 000000ef", "{0}70a0e3 {0}0090ef", "4ff0{0}07 00df", "{0}27 00df")
    trampolines = tuple(
        SignalTrampoline(bytes.fromhex(call.format(number)), r0 + 60, tuple(range(r0, r0 + 60, 4)))
        for number, r0 in (("77", 32), ("ad", _SIGINFO_SIZE + 32))
        for call in calls
    )
    return UnwindAbi(
        4,
        pc_bit,
        tuple(range(16)),
        stack_pointer=13,
        frame_pointer=11,
        link_register=14,
        frame_record_floats=True,
        trampolines=trampolines,
        has_thumb=True,
    )


def _powerpc(word_size: int, pc_bit: int) -> UnwindAbi:
    def with_link(general: range, link: int, absent: int) -> tuple[int, ...]:
        return (*general, *[absent] * (_HIGH_LINK_SLOT - len(general)), link)

    # The kernel's own frame, the start of the ucontext, and the start of its mcontext.
    r0 = 128 + 168 + 64
    saved = with_link(range(r0, r0 + 256, 8), r0 + 8 * 36, r0)
    rt_sigreturn = (0x38210080, 0x380000AC, 0x44000002)
    trampolines = tuple(SignalTrampoline(struct.pack(f"{order}3I", *rt_sigreturn), r0 + 256, saved) for order in "<>")
    return UnwindAbi(
        word_size,
        pc_bit,
        with_link(range(32), register_names(Arch.POWERPC).index("link"), -1),
        stack_pointer=1,
        frame_pointer=31,
        link_register=_HIGH_LINK_SLOT,
        trampolines=trampolines if word_size == 8 else (),
        always_chains=True,
        chain_link_offset=16 if word_size == 8 else 4,
    )


def _s390x(pc_bit: int) -> UnwindAbi:
    # A leaf keeps general registers in floating-point ones, which DWARF numbers in this order.
    floating = (0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15)
    # sigreturn and rt_sigreturn. Each has the address first, then the general, access and floating-point registers.
    trampolines = tuple(
        SignalTrampoline(
            bytes.fromhex(code), pc, (*range(pc + 8, pc + 136, 8), *(pc + 208 + 8 * number for number in floating))
        )
        for code, pc in (("0a77", 184), ("0aad", 344))
    )
    return UnwindAbi(
        8,
        pc_bit,
        (*range(16), *(16 + number for number in floating)),
        stack_pointer=15,
        frame_pointer=11,
        link_register=14,
        trampolines=trampolines,
        frame_address_bias=160,
        chain_link_offset=112,
    )


def _riscv64(pc_bit: int) -> UnwindAbi:
    pc = _SIGINFO_SIZE + 176  # It takes the place of x0, which is always zero.
    return UnwindAbi(
        8,
        pc_bit,
        (-1, *range(1, 32)),
        stack_pointer=2,
        frame_pointer=8,
        link_register=1,
        frame_record_offset=-16,
        trampolines=(SignalTrampoline(bytes.fromhex("9308b008 73000000"), pc, tuple(range(pc, pc + 256, 8))),),
    )
