"""Machine code as text, through Capstone."""

import re
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from offperf.arch.registers import Arch
from offperf.model.columns import U64_MASK

UNDECODED = ".byte"
"""The mnemonic of bytes that Capstone does not know."""

_CHUNK_BYTES = 4096
_LONGEST_INSTRUCTION = 15

_X86 = (Arch.X86_64, Arch.I386)
_RISCV = (Arch.RISCV64, Arch.RISCV32)
_SUPPORTED = (*_X86, *_RISCV, Arch.AARCH64, Arch.ARM)


class Flow(StrEnum):
    """Where execution may go after an instruction."""

    NEXT = "next"
    JUMP = "jump"
    CALL = "call"
    RETURN = "return"


class Instruction(NamedTuple):
    address: int
    code: bytes
    mnemonic: str
    operands: str
    flow: Flow = Flow.NEXT
    target: int | None = None
    """Where a direct jump or call goes. The last operand spells it, except in a RISC-V `auipc` pair."""
    reference: int | None = None
    """The address of data that the instruction names relative to itself."""

    @property
    def text(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()


def undecoded(address: int, code: bytes) -> Instruction:
    return Instruction(address, code, UNDECODED, ", ".join(f"{byte:#04x}" for byte in code))


def can_disassemble(arch: Arch) -> bool:
    return arch in _SUPPORTED


class Disassembler:
    """For an architecture that `can_disassemble`. `intel` applies to x86 and `thumb` to 32-bit Arm."""

    def __init__(self, arch: Arch, *, intel: bool = False, thumb: bool = False) -> None:
        import capstone as cs

        family, mode = {
            Arch.X86_64: (cs.CS_ARCH_X86, cs.CS_MODE_64),
            Arch.I386: (cs.CS_ARCH_X86, cs.CS_MODE_32),
            Arch.AARCH64: (cs.CS_ARCH_ARM64, cs.CS_MODE_ARM),
            Arch.ARM: (cs.CS_ARCH_ARM, (cs.CS_MODE_THUMB if thumb else cs.CS_MODE_ARM) | cs.CS_MODE_V8),
            Arch.RISCV64: (cs.CS_ARCH_RISCV, cs.CS_MODE_RISCV64 | cs.CS_MODE_RISCVC),
            Arch.RISCV32: (cs.CS_ARCH_RISCV, cs.CS_MODE_RISCV32 | cs.CS_MODE_RISCVC),
        }[arch]
        self._arch = arch
        self._thumb = thumb
        self._engine = cs.Cs(family, mode)
        if arch in _X86 and not intel:
            self._engine.syntax = cs.CS_OPT_SYNTAX_ATT

    def disassemble(self, code: bytes, address: int) -> Iterator[Instruction]:
        """Instructions that cover all of `code`, which starts at `address`."""
        with_flow = (
            _with_x86_flow if self._arch in _X86 else _with_riscv_flow if self._arch in _RISCV else _with_arm_flow
        )
        previous: Instruction | None = None
        done = 0
        while done < len(code):
            before = done
            # In chunks, so that a run of unknown bytes does not copy the rest of the code for each of them.
            chunk = code[done : done + _CHUNK_BYTES]
            for at, size, mnemonic, operands in self._engine.disasm_lite(chunk, (address + done) & U64_MASK):
                previous = with_flow(Instruction(at, code[done : done + size], mnemonic, operands), previous)
                yield previous
                done += size
            if done == before:
                size = self._unknown_size(chunk[:_LONGEST_INSTRUCTION].ljust(_LONGEST_INSTRUCTION, b"\0"))
                previous = undecoded((address + done) & U64_MASK, chunk[:size])
                yield previous
                done += len(previous.code)

    def _unknown_size(self, code: bytes) -> int:
        """How far to skip to stay in step after an instruction that Capstone does not know."""
        if self._arch in _X86:
            return _x86_size(code)
        if self._arch in _RISCV:
            return 4 if code[0] & 3 == 3 else 2
        return 2 if self._thumb and code[1] < 0xE8 else 4


_X86_ESCAPE = re.compile(
    rb"[\x26\x2e\x36\x3e\x64-\x67\xf2\xf3]{0,3}([\x40-\x4f]?\x0f[\x38\x3a]?|\x62...|\xc4..|\xc5.)", re.S
)


def _x86_size(code: bytes) -> int:
    """New x86 instructions have an escape, an opcode and a ModRM byte, so their lengths follow from the encoding."""
    escape = _X86_ESCAPE.match(code)
    if escape is None:
        return 1
    lead = escape[1]
    opcode_map = (
        lead[1] & 7 if lead[0] in (0x62, 0xC4) else 1 if lead[0] == 0xC5 else {0x38: 2, 0x3A: 3}.get(lead[-1], 1)
    )
    opcode, modrm, sib = code[escape.end() : escape.end() + 3]
    mode, base = modrm >> 6, modrm & 7
    has_sib = mode != 3 and base == 4
    absolute = mode == 0 and (sib & 7 if has_sib else base) == 5
    displacement = 4 if absolute or mode == 2 else int(mode == 1)
    has_immediate = opcode_map == 3 or (opcode_map == 1 and opcode in (0x70, 0x71, 0x72, 0x73, 0xC2, 0xC4, 0xC5, 0xC6))
    return escape.end() + 2 + has_sib + displacement + has_immediate


_NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"
_LAST_NUMBER = re.compile(rf"(?:^|, )#?({_NUMBER})$")
_RIP_RELATIVE = re.compile(rf"({_NUMBER})?\(%rip\)|\[rip(?: ([+-] {_NUMBER}))?\]")
_CONDITIONS = "(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al|nv)?"
_ARM_JUMP = re.compile(rf"(?:b[x.]?{_CONDITIONS}(?:\.[wn])?|br(?:a[ab]z?)?|[ct]bn?z|tb[bh])$")
_ARM_CALL = re.compile(rf"(?:blx?{_CONDITIONS}|blr(?:a[ab]z?)?)$")
_ARM_PAGE_OFFSET = re.compile(rf"\w+, \[?(x\d+)(?:, #({_NUMBER}))?\]?$")
_RISCV_BASE_OFFSET = re.compile(rf"(?:\w+, )?(?:({_NUMBER})\((\w+)\)|(\w+)(?:, ({_NUMBER}))?)$")


def _last_number(operands: str) -> int | None:
    found = _LAST_NUMBER.search(operands)
    return int(found[1], 0) if found else None


@cache
def _x86_flow(mnemonic: str) -> Flow:
    name = mnemonic.rpartition(" ")[2]
    if name.startswith(("ret", "iret", "sysret")):
        return Flow.RETURN
    return (
        Flow.CALL if name.startswith("call") else Flow.JUMP if name.startswith(("j", "loop", "xbegin")) else Flow.NEXT
    )


def _with_x86_flow(instruction: Instruction, previous: Instruction | None) -> Instruction:
    address, code, mnemonic, operands, plain, target, reference = instruction
    flow = _x86_flow(mnemonic)
    if "rip" in operands and (found := _RIP_RELATIVE.search(operands)):
        reference = (address + len(code) + int((found[1] or found[2] or "0").replace(" ", ""), 0)) & U64_MASK
    elif flow is plain:
        return instruction
    elif operands.isalnum() and operands[0].isdigit() and flow is not Flow.RETURN:
        target = int(operands, 0)
    return Instruction(address, code, mnemonic, operands, flow, target, reference)


def _with_arm_flow(instruction: Instruction, previous: Instruction | None) -> Instruction:
    name, operands = instruction.mnemonic, instruction.operands
    pops_pc = name.startswith(("pop", "ldm")) and operands.endswith("pc}")
    if name.startswith(("ret", "eret")) or pops_pc or (name.startswith("bx") and operands == "lr"):
        return instruction._replace(flow=Flow.RETURN)
    if _ARM_JUMP.match(name):
        return instruction._replace(flow=Flow.JUMP, target=_last_number(operands))
    if _ARM_CALL.match(name):
        return instruction._replace(flow=Flow.CALL, target=_last_number(operands))
    if name == "adr" and operands.startswith("x"):
        return instruction._replace(reference=_last_number(operands))
    if previous and previous.mnemonic == "adrp" and name.startswith(("add", "ld", "st")):
        found, page = _ARM_PAGE_OFFSET.match(operands), _last_number(previous.operands)
        if found and page is not None and previous.operands.startswith(f"{found[1]},"):
            return instruction._replace(reference=(page + int(found[2] or "0", 0)) & U64_MASK)
    return instruction


def _with_riscv_flow(instruction: Instruction, previous: Instruction | None) -> Instruction:
    name, operands = instruction.mnemonic.removeprefix("c."), instruction.operands
    if name == "ret" or (name == "jr" and operands == "ra"):
        return instruction._replace(flow=Flow.RETURN)
    if name in ("jr", "jalr"):
        flow = Flow.JUMP if name == "jr" or operands.startswith("zero") else Flow.CALL
        return instruction._replace(flow=flow, target=_after_auipc(instruction, previous))
    if name.startswith(("j", "beq", "bne", "blt", "bge", "ble", "bgt")) and (found := _LAST_NUMBER.search(operands)):
        # Capstone prints the distance here, and the address on every other architecture.
        target = (instruction.address + int(found[1], 0)) & U64_MASK
        flow = Flow.CALL if name == "jal" else Flow.JUMP
        return instruction._replace(operands=f"{operands[: found.start(1)]}{target:#x}", flow=flow, target=target)
    return instruction._replace(reference=_after_auipc(instruction, previous))


def _after_auipc(instruction: Instruction, previous: Instruction | None) -> int | None:
    """The address that `auipc` and the instruction after it build together."""
    if previous is None or previous.mnemonic != "auipc":
        return None
    found, upper = _RISCV_BASE_OFFSET.match(instruction.operands), _last_number(previous.operands)
    if not found or upper is None or not previous.operands.startswith(f"{found[2] or found[3]},"):
        return None
    signed_upper = ((upper & 0xFFFFF) ^ 0x80000) - 0x80000
    return (previous.address + (signed_upper << 12) + int(found[1] or found[4] or "0", 0)) & U64_MASK
