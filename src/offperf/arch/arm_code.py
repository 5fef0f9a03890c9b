"""Where Arm, Thumb and AArch64 instructions lead."""

import re

from offperf.arch.instruction import NUMBER, Flow, Instruction, last_number
from offperf.model.columns import U64_MASK

_CONDITIONS = "(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al|nv)?"
_JUMP = re.compile(rf"(?:b[x.]?{_CONDITIONS}(?:\.[wn])?|br(?:a[ab]z?)?|[ct]bn?z|tb[bh])$")
_CALL = re.compile(rf"(?:blx?{_CONDITIONS}|blr(?:a[ab]z?)?)$")
_PAGE_OFFSET = re.compile(rf"\w+, \[?(x\d+)(?:, #({NUMBER}))?\]?$")


def with_flow(instruction: Instruction, previous: Instruction | None) -> Instruction:
    name, operands = instruction.mnemonic, instruction.operands
    pops_pc = name.startswith(("pop", "ldm")) and operands.endswith("pc}")
    if name.startswith(("ret", "eret")) or pops_pc or (name.startswith("bx") and operands == "lr"):
        return instruction._replace(flow=Flow.RETURN)
    if _JUMP.match(name):
        return instruction._replace(flow=Flow.JUMP, target=last_number(operands))
    if _CALL.match(name):
        return instruction._replace(flow=Flow.CALL, target=last_number(operands))
    if name == "adr" and operands.startswith("x"):
        return instruction._replace(reference=last_number(operands))
    if previous and previous.mnemonic == "adrp" and name.startswith(("add", "ld", "st")):
        found, page = _PAGE_OFFSET.match(operands), last_number(previous.operands)
        if found and page is not None and previous.operands.startswith(f"{found[1]},"):
            return instruction._replace(reference=(page + int(found[2] or "0", 0)) & U64_MASK)
    return instruction
