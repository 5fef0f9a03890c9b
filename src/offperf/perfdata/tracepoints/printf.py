"""Compiles a format string and its arguments into the parts of each sample's text."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from offperf.model.columns import group_rows
from offperf.model.strings import Number, Part, Strings, Text, hexadecimal
from offperf.perfdata.tracepoints import arithmetic, spelling
from offperf.perfdata.tracepoints.c_types import BYTE, INT, IntType
from offperf.perfdata.tracepoints.expressions import Compiler
from offperf.perfdata.tracepoints.fields import Payloads
from offperf.perfdata.tracepoints.syntax import Node, Unsupported
from offperf.perfdata.tracepoints.values import Integer, Words, choose_words, per_distinct_bytes, per_distinct_number

MAX_ARGUMENTS = 512
MAX_WIDTH = 1024
"""Wider padding is cut to this."""

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*+)(?P<width>\*|\d{0,9})(?:\.(?P<precision>\*|\d{0,9}))?"
    r"(?P<length>hh|ll|[hlLqzZtj]?)(?P<letter>p[a-zA-Z0-9]*|.?)",
    re.DOTALL | re.ASCII,
)
_SIZES = {"hh": 1, "h": 2, "": 4, "ll": 8, "L": 8, "q": 8, "j": 8}
_HEX_SEPARATORS = {"h": " ", "hC": ":", "hD": "-", "hN": ""}
_MAX_HEX_BYTES = 64


class _Conversion(NamedTuple):
    flags: str
    width: Integer | None
    precision: Integer | None
    length: str
    letter: str


def compile_printf(arguments: Sequence[Node], compiler: Compiler) -> Words:
    if not arguments or arguments[0].kind != "string":
        raise Unsupported("it does not start with a format string")
    if len(arguments) > MAX_ARGUMENTS:
        raise Unsupported(f"it has more than {MAX_ARGUMENTS} arguments")
    template, remaining = arguments[0].text, iter(arguments[1:])
    pieces, position = [], 0
    for match in _CONVERSION.finditer(template):
        pieces.append(Words.of(template[position : match.start()]))
        position = match.end()
        if match["letter"] == "%":
            pieces.append(Words.of("%"))
            continue
        width = _amount(match["width"] or None, remaining, compiler)
        precision = _amount(match["precision"], remaining, compiler)
        conversion = _Conversion(match["flags"], width, precision, match["length"], match["letter"])
        pieces.append(_convert(conversion, _next_argument(remaining), compiler))
    pieces.append(Words.of(template[position:]))
    return Words.joined([piece for piece in pieces if piece.constant != ""])


def _next_argument(remaining: Iterator[Node]) -> Node:
    argument = next(remaining, None)
    if argument is None:
        raise Unsupported("it has fewer arguments than conversions")
    return argument


def _amount(written: str | None, remaining: Iterator[Node], compiler: Compiler) -> Integer | None:
    if written == "*":
        return arithmetic.cast(compiler.integer(_next_argument(remaining)), INT)
    return None if written is None else Integer.of(int(written or 0), INT)


def _convert(conversion: _Conversion, argument: Node, compiler: Compiler) -> Words:
    letter = conversion.letter
    if letter in ("d", "i", "u", "x", "X", "o"):
        type_ = IntType(_SIZES.get(conversion.length, compiler.kernel.long_size), signed=letter in ("d", "i"))
        return _number(conversion, arithmetic.cast(compiler.integer(argument), type_))
    if letter == "c":
        code = arithmetic.cast(compiler.integer(argument), BYTE)
        return _padded(per_distinct_number(code, lambda byte: bytes([byte]).strip(b"\0")), conversion)
    if letter == "s":
        return _padded(_truncated(compiler.words(argument), conversion.precision), conversion)
    if letter[1:] in _HEX_SEPARATORS:
        return _hex_bytes(conversion, argument, compiler)
    if letter in ("pb", "pbl"):
        return _bitmap(conversion, argument, compiler)
    if letter.startswith("p"):
        return _padded(_pointer(letter[1:], argument, compiler), conversion)
    raise Unsupported(f"it has the conversion %{letter}")


def _number(conversion: _Conversion, number: Integer) -> Words:
    flags, width, precision, _, letter = conversion
    if precision is not None or letter == "o" or flags.strip("-0#") or (width and width.constant is None):
        return _number_by_value(conversion, number)
    is_hex = letter in "xX"
    if "#" in flags and is_hex and width:
        return _number_by_value(conversion, number)
    columns = min(width.constant or 0, MAX_WIDTH) if width else 0
    columns = -columns if "-" in flags else columns

    def parts(payloads: Payloads) -> list[Part]:
        values = number.column(payloads)
        digits = Number(values, columns, is_hex, number.type.signed, "0" in flags, upper_case=letter == "X")
        if "#" in flags and is_hex:
            return [Text(Strings.of(["", f"0{letter}"]), (values != 0).astype(np.int32)), digits]
        return [digits]

    return Words(parts)


def _number_by_value(conversion: _Conversion, number: Integer) -> Words:
    width, precision = conversion.width or Integer.of(0, INT), conversion.precision or Integer.of(-1, INT)

    def parts(payloads: Payloads) -> list[Part]:
        values = number.signed_column(payloads) if number.type.signed else number.column(payloads)
        amounts = [amount.signed_column(payloads).clip(-MAX_WIDTH, MAX_WIDTH) for amount in (width, precision)]
        distinct = group_rows(values, *amounts)
        rows = zip(*(column[distinct.first_row].tolist() for column in (values, *amounts)), strict=True)
        return [Text(Strings.of(_spell_number(conversion, *row) for row in rows), distinct.of_row)]

    return Words(parts)


def _spell_number(conversion: _Conversion, value: int, width: int, precision: int) -> str:
    flags, letter = conversion.flags, conversion.letter
    digits = format(abs(value), letter if letter in "xXo" else "d") if value or precision else ""
    digits = digits.zfill(precision)
    if letter in "di":
        prefix = "-" if value < 0 else "+" if "+" in flags else " " if " " in flags else ""
    elif letter == "o":
        prefix = "0" if "#" in flags and not digits.startswith("0") else ""
    else:
        prefix = f"0{letter}" if "#" in flags and value and letter != "u" else ""
    if "-" in flags or width < 0:
        return (prefix + digits).ljust(abs(width))
    if "0" in flags and precision < 0:
        return prefix + digits.zfill(width - len(prefix))
    return (prefix + digits).rjust(width)


def _truncated(words: Words, precision: Integer | None) -> Words:
    if precision is None:
        return words

    def parts(payloads: Payloads) -> list[Part]:
        whole, limits = words.strings(payloads), precision.signed_column(payloads)
        sizes = np.diff(whole.starts)
        return [Strings.cut(whole.data, whole.starts[:-1], np.where(limits < 0, sizes, np.minimum(sizes, limits)))]

    return Words(parts)


def _padded(words: Words, conversion: _Conversion) -> Words:
    width = conversion.width
    if width is None:
        return words

    def parts(payloads: Payloads) -> list[Part]:
        text, widths = words.strings(payloads), width.signed_column(payloads)
        missing = (np.minimum(np.abs(widths), MAX_WIDTH) - np.diff(text.starts)).clip(0)
        on_right = (widths < 0) | ("-" in conversion.flags)
        spaces, starts = np.full(MAX_WIDTH, ord(" "), np.uint8), np.zeros_like(missing)
        return [Strings.cut(spaces, starts, missing * ~on_right), text, Strings.cut(spaces, starts, missing * on_right)]

    return Words(parts)


def _hex_bytes(conversion: _Conversion, argument: Node, compiler: Compiler) -> Words:
    separator = _HEX_SEPARATORS[conversion.letter[1:]]
    memory = compiler.memory(argument).limited_to(conversion.width or Integer.of(1, INT))
    return per_distinct_bytes(memory, lambda raw: separator.join(f"{byte:02x}" for byte in raw[:_MAX_HEX_BYTES]))


def _bitmap(conversion: _Conversion, argument: Node, compiler: Compiler) -> Words:
    declared = conversion.width and conversion.width.constant

    def describe(raw: bytes) -> str:
        count = min(declared or 8 * len(raw), 8 * len(raw))
        bits = compiler.bits_of(raw) & (1 << count) - 1
        return spelling.bit_list(bits) if conversion.letter == "pbl" else spelling.bit_mask(bits, count)

    return per_distinct_bytes(compiler.memory(argument), describe)


def _pointer(extension: str, argument: Node, compiler: Compiler) -> Words:
    if describe := _pointee_speller(extension, compiler.byte_order):
        return per_distinct_bytes(compiler.memory(argument), describe)
    if extension in ("a", "ap", "ad"):
        # It points to an address, where every other conversion takes the address itself.
        argument = Node("unary", "*", (argument,))
    address = arithmetic.cast(compiler.integer(argument), IntType(compiler.kernel.long_size, signed=False))
    if extension[:1] in ("S", "s", "F", "f", "B"):
        return _symbol(address, with_offset=extension[0].isupper())
    in_hex = Words(lambda payloads: [b"0x", hexadecimal(address.column(payloads))])
    return choose_words(address, in_hex, Words.of("(nil)"))


def _pointee_speller(extension: str, order: spelling.ByteOrder) -> Callable[[bytes], str] | None:
    if extension[:1] in ("M", "m"):
        return lambda raw: spelling.mac_address(raw, extension)
    if extension[:1] == "U":
        return lambda raw: spelling.uuid(raw, extension)
    if extension[:2].upper() in ("I4", "I6", "IS"):
        return lambda raw: spelling.ip_address(raw, extension, order)
    return None


def _symbol(address: Integer, *, with_offset: bool) -> Words:
    def parts(payloads: Payloads) -> list[Part]:
        values = address.column(payloads)
        distinct = group_rows(values)
        addresses = values[distinct.first_row]
        symbols = payloads.namer(addresses) if payloads.namer else [None] * distinct.size
        names = (
            hex(value) if symbol is None else f"{symbol[0]}+{symbol[1]:#x}" if with_offset else symbol[0]
            for value, symbol in zip(addresses.tolist(), symbols, strict=True)
        )
        return [Text(Strings.of(names), distinct.of_row)]

    return Words(parts)
