"""Where Arm, Thumb and AArch64 instructions lead."""

import re
from collections.abc import Iterator

import numpy as np

from offperf.arch.decoded import DecodedCode
from offperf.arch.instruction import NUMBER, Flow, Instruction, last_number
from offperf.model.columns import U64_MASK

_CONDITIONS = "(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al|nv)?"
_JUMP = re.compile(rf"(?:b(?:x|c?\.)?{_CONDITIONS}(?:\.[wn])?|br(?:a[ab]z?)?|[ct]bn?z|tb[bh])$")
_CALL = re.compile(rf"(?:blx?{_CONDITIONS}|blr(?:a[ab]z?)?)$")
_PAGE_OFFSET = re.compile(rf"\w+, \[?(x\d+)(?:, #({NUMBER}))?\]?$")
_FIRST_PRESERVED_REGISTER = 19
_PAGE_LIFETIME = 64
"""For how many instructions the uses of an `adrp` are looked for."""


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
    if name in ("ldr", "ldrsw") and "[" not in operands:
        return instruction._replace(reference=last_number(operands))
    return instruction


def reads_pc(instruction: Instruction) -> bool:
    """True for the AArch64 instructions, other than branches, whose operand counts from their own address."""
    name = instruction.mnemonic
    return name.startswith("adr") or (name in ("ldr", "ldrsw", "prfm") and "[" not in instruction.operands)


def with_page_references(code: DecodedCode) -> DecodedCode:
    """AArch64 builds an address in two steps: `adrp` gives the page, and a later instruction the offset.

    Both get the whole address as their reference. An `adrp` whose use is not certain refers to its page.
    """
    rows = np.flatnonzero(np.array([form.mnemonic == "adrp" for form in code.forms], np.bool_)[code.form]).tolist()
    if not rows:
        return code
    is_direct, targets = code.targets()
    joins = set(targets[is_direct].tolist())
    changed: dict[int, Instruction] = {}
    for row in rows:
        adrp = code[row]
        page = last_number(adrp.operands) or 0
        uses = {at: (page + offset) & U64_MASK for at, offset in _page_offsets(code, row, joins)}
        changed |= {at: code[at]._replace(reference=address) for at, address in uses.items()}
        changed[row] = adrp._replace(reference=next(iter(uses.values()), page & U64_MASK))
    return code.replaced(changed)


def _page_offsets(code: DecodedCode, adrp_row: int, joins: set[int]) -> Iterator[tuple[int, int]]:
    """The rows that add to the page, and what they add, until the register may hold something else."""
    register = code[adrp_row].operands.partition(",")[0]
    mentions = re.compile(rf"\b[xw]{register[1:]}\b")
    survives_calls = register[1:].isdigit() and int(register[1:]) >= _FIRST_PRESERVED_REGISTER
    for row in range(adrp_row + 1, min(adrp_row + _PAGE_LIFETIME, len(code))):
        address, _, name, operands, flow, _, _ = code[row]
        if address in joins or flow is Flow.RETURN or name in ("b", "br") or (flow is Flow.CALL and not survives_calls):
            return
        if count := len(mentions.findall(operands)):
            found = _PAGE_OFFSET.match(operands) if name.startswith(("add", "ld", "st")) else None
            if found is None or found[1] != register:
                return
            yield row, int(found[2] or "0", 0)
            if count > 1:
                return
