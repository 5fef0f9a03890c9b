"""Where RISC-V instructions lead."""

import re

from offperf.arch.instruction import LAST_NUMBER, NUMBER, Flow, Instruction, last_number
from offperf.model.columns import U64_MASK

_BASE_OFFSET = re.compile(rf"(?:\w+, )?(?:({NUMBER})\((\w+)\)|(\w+)(?:, ({NUMBER}))?)$")


def with_flow(instruction: Instruction, previous: Instruction | None) -> Instruction:
    name, operands = instruction.mnemonic.removeprefix("c."), instruction.operands
    if name == "ret" or (name == "jr" and operands == "ra"):
        return instruction._replace(flow=Flow.RETURN)
    if name in ("jr", "jalr"):
        flow = Flow.JUMP if name == "jr" or operands.startswith("zero") else Flow.CALL
        return instruction._replace(flow=flow, target=_after_auipc(instruction, previous))
    if name.startswith(("j", "beq", "bne", "blt", "bge", "ble", "bgt")) and (found := LAST_NUMBER.search(operands)):
        # Capstone prints the distance here, and the address on every other architecture.
        target = (instruction.address + int(found[1], 0)) & U64_MASK
        flow = Flow.CALL if name == "jal" else Flow.JUMP
        return instruction._replace(operands=f"{operands[: found.start(1)]}{target:#x}", flow=flow, target=target)
    return instruction._replace(reference=_after_auipc(instruction, previous))


def _after_auipc(instruction: Instruction, previous: Instruction | None) -> int | None:
    """The address that `auipc` and the instruction after it build together."""
    if previous is None or previous.mnemonic != "auipc":
        return None
    found, upper = _BASE_OFFSET.match(instruction.operands), last_number(previous.operands)
    if not found or upper is None or not previous.operands.startswith(f"{found[2] or found[3]},"):
        return None
    signed_upper = ((upper & 0xFFFFF) ^ 0x80000) - 0x80000
    return (previous.address + (signed_upper << 12) + int(found[1] or found[4] or "0", 0)) & U64_MASK
