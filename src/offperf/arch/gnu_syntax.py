"""Spells Capstone's instructions as objdump does, which is what readers of `perf annotate` know."""

import re
from functools import cache

from offperf.arch.instruction import UNDECODED, Instruction
from offperf.arch.registers import X86, Arch

_SIZED = re.compile(
    r"(mov|movabs|add|adc|sub|sbb|and|or|xor|cmp|test|lea|push|pop|inc|dec|neg|not|i?mul|i?div|xchg|xadd|cmpxchg|bswap"
    r"|bs[fr]|bt[crs]?|(?:pop|lz|tz)cnt|cmov\w+|s[ah][lr]|r[oc][lr]|sh[lr]d|call|jmp|ret|leave|nop)[bwlq]"
)
_ALWAYS_FULL_WIDTH = ("call", "jmp", "ret", "leave", "push", "pop")
_MEMORY_OPERAND = re.compile(r"\([^)]*\)|%[c-gs]s:")
_SUFFIX_BITS = {"b": 8, "w": 16, "l": 32, "q": 64}
_IMMEDIATE = re.compile(r"\$(-?(?:0x[0-9a-f]+|\d+))")
_UNSCALED_INDEX = re.compile(r"(,%\w+)\)")
_SMALL_DISPLACEMENT = re.compile(r"\b(?=\d\()")
_AARCH64_NUMBER = re.compile(
    r"(?P<shift>(?:[la]s[lr]|ror|msl|[su]xt[bhwx]) )?#(?P<value>-?(?:0x[0-9a-f]+|\d+))(?![.\w])"
)
_AARCH64_IN_HEX = re.compile(r"(?:add|sub|and)s?|c?cm[pn]|mov[knzi]?|mvni|orr|eor|tst|bic|fccmpe?|svc|hvc|smc|brk|hint")
_AARCH64_CONDITION = re.compile(r"\b(?:hs|lo)$")


def gnu_spelling(instruction: Instruction, arch: Arch, *, intel: bool) -> tuple[str, str]:
    """The mnemonic and the operands."""
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if arch is Arch.AARCH64 and mnemonic != UNDECODED:
        return _carry_condition(mnemonic), _carry_condition(_aarch64_numbers(mnemonic, operands))
    if arch not in X86 or mnemonic == UNDECODED:
        return mnemonic, operands
    operands = operands.replace(", ", ",")
    if intel:
        return mnemonic, operands.replace(" + ", "+").replace(" - ", "-")
    name, mask = _name_and_mask(mnemonic)
    if "$" in operands:
        operands = _IMMEDIATE.sub(lambda number: f"${int(number[1], 0) & mask:#x}", operands)
    if "(" in operands:
        operands = _UNSCALED_INDEX.sub(r"\1,1)", _SMALL_DISPLACEMENT.sub("0x", operands))
    return mnemonic[:-1] if name and _size_is_implied(name, operands) else mnemonic, operands


def _aarch64_numbers(mnemonic: str, operands: str) -> str:
    """Offsets, shifts and bit positions are decimal; the values that are computed with are hexadecimal."""
    in_hex = _AARCH64_IN_HEX.fullmatch(mnemonic)

    def spelled(number: re.Match[str]) -> str:
        value = int(number["value"], 0)
        if number["shift"] or not in_hex:
            return f"{number['shift'] or ''}#{value - (1 << 64) if value >= 1 << 63 else value}"
        return f"#{value % (1 << (32 if operands.startswith('w') else 64)):#x}"

    return _AARCH64_NUMBER.sub(spelled, operands)


def _carry_condition(text: str) -> str:
    return text[:-2] + {"hs": "cs", "lo": "cc"}[text[-2:]] if _AARCH64_CONDITION.search(text) else text


@cache
def _name_and_mask(mnemonic: str) -> tuple[str, int]:
    """For a mnemonic that ends in a size, its name without that, and the bits of an operand."""
    sized = _SIZED.fullmatch(mnemonic.rpartition(" ")[2])
    return (sized[1], (1 << _SUFFIX_BITS[mnemonic[-1]]) - 1) if sized else ("", -1)


def _size_is_implied(name: str, operands: str) -> bool:
    if name in _ALWAYS_FULL_WIDTH:
        return True
    # A shift's count says nothing about the size of what is shifted, and `movq` also names a vector move.
    registers = _MEMORY_OPERAND.sub("", operands.removeprefix("%cl,") if name[0] in "sr" else operands)
    return "%" in registers and "mm" not in registers
