"""Where x86 instructions lead, and how long the unknown ones are."""

import re
from functools import cache

from offperf.arch.instruction import NUMBER, Flow, Instruction
from offperf.model.columns import U64_MASK

_RIP_RELATIVE = re.compile(rf"({NUMBER})?\(%rip\)|\[rip(?: ([+-] {NUMBER}))?\]")
_ESCAPE = re.compile(
    rb"[\x26\x2e\x36\x3e\x64-\x67\xf2\xf3]{0,3}([\x40-\x4f]?\x0f[\x38\x3a]?|\x62...|\xc4..|\xc5.)", re.S
)


def unknown_size(code: bytes) -> int:
    """New x86 instructions have an escape, an opcode and a ModRM byte, so their lengths follow from the encoding."""
    escape = _ESCAPE.match(code)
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


@cache
def _flow(mnemonic: str) -> Flow:
    name = mnemonic.rpartition(" ")[2]
    if name.startswith(("ret", "iret", "sysret")):
        return Flow.RETURN
    return (
        Flow.CALL if name.startswith("call") else Flow.JUMP if name.startswith(("j", "loop", "xbegin")) else Flow.NEXT
    )


def with_flow(instruction: Instruction, previous: Instruction | None) -> Instruction:
    address, code, mnemonic, operands, plain, target, reference = instruction
    flow = _flow(mnemonic)
    if "rip" in operands and (found := _RIP_RELATIVE.search(operands)):
        reference = (address + len(code) + int((found[1] or found[2] or "0").replace(" ", ""), 0)) & U64_MASK
    elif flow is plain:
        return instruction
    elif operands.isalnum() and operands[0].isdigit() and flow is not Flow.RETURN:
        target = int(operands, 0)
    return Instruction(address, code, mnemonic, operands, flow, target, reference)
