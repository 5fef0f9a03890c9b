"""One machine instruction, whatever its architecture."""

import re
from enum import StrEnum
from typing import NamedTuple

UNDECODED = ".byte"
"""The mnemonic of bytes that Capstone does not know."""

LONGEST_INSTRUCTION = 15
NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"
LAST_NUMBER = re.compile(rf"(?:^|, )#?({NUMBER})$")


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


def last_number(operands: str) -> int | None:
    found = LAST_NUMBER.search(operands)
    return int(found[1], 0) if found else None
