"""C's integer operators, on columns."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offperf.model.columns import U64
from offperf.perfdata.tracepoints.c_types import INT, WIDEST, IntType
from offperf.perfdata.tracepoints.syntax import Unsupported
from offperf.perfdata.tracepoints.values import Integer

_LITERAL = re.compile(r"(0x[0-9a-f]{1,32}|0[0-7]{0,32}|[1-9][0-9]{0,19})([ul]{0,3})")


def _remainder(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return np.asarray(np.fmod(left, right))


def _quotient(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Rounds towards zero. Division by zero gives zero."""
    with np.errstate(all="ignore"):
        return np.asarray((left - np.fmod(left, right)) // right)


_ARITHMETIC: dict[str, Callable[..., NDArray[Any]]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": _quotient,
    "%": _remainder,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
}
_TESTS: dict[str, Callable[..., NDArray[Any]]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&&": np.logical_and,
    "||": np.logical_or,
}


def _derive(operation: Callable[..., U64], type_: IntType, *operands: Integer) -> Integer:
    """Operations on constants are done here, once."""
    constants = [operand.constant for operand in operands]
    if None not in constants:
        return Integer.of(int(operation(*np.array(constants, np.uint64)[:, None])[0]), type_)
    return Integer(lambda payloads: type_.convert(operation(*[each.column(payloads) for each in operands])), type_)


def literal(token: str, long_size: int) -> Integer:
    match = _LITERAL.fullmatch(token.lower())
    if not match:
        raise Unsupported(f"'{token}' is no integer")
    digits, suffix = match.groups()
    base = 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10
    value = int(digits, base)
    signs = [False] if "u" in suffix else [True] if base == 10 else [True, False]
    candidates = (IntType(size, signed) for size in (4, long_size, 8)[suffix.count("l") :] for signed in signs)
    return Integer.of(value, next((each for each in candidates if value < 1 << 8 * each.size - each.signed), WIDEST))


def cast(operand: Integer, type_: IntType) -> Integer:
    return operand if operand.type == type_ else _derive(lambda values: values, type_, operand)


def unary(operator: str, operand: Integer) -> Integer:
    if operator == "!":
        return binary("==", operand, Integer.of(0, INT))
    return binary("^" if operator == "~" else operator, Integer.of(-(operator == "~"), INT), operand)


def binary(operator: str, left: Integer, right: Integer) -> Integer:
    type_ = left.type.promoted() if operator in ("<<", ">>") else left.type.common_with(right.type)
    operation = _TESTS.get(operator) or _ARITHMETIC[operator]
    dtype = np.int64 if type_.signed else np.uint64

    def apply(first: U64, second: U64) -> U64:
        return operation(first.view(dtype), second.view(dtype)).astype(np.uint64, copy=False)

    return _derive(apply, INT if operator in _TESTS else type_, cast(left, type_), cast(right, type_))


def choose(condition: Integer, if_true: Integer, if_false: Integer) -> Integer:
    return _derive(np.where, if_true.type.common_with(if_false.type), condition, if_true, if_false)


def swap_bytes(operand: Integer, size: int) -> Integer:
    return _derive(lambda values: values.astype(f"u{size}").byteswap().astype(np.uint64), IntType(size, False), operand)
