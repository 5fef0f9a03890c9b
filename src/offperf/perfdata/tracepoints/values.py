"""What an expression compiles to: a function from many payloads to a column."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from offperf.model.columns import I64, U64, U64_MASK, Mask, group_rows
from offperf.model.strings import Part, Strings, Text, encode_name, interleave, render
from offperf.perfdata.tracepoints.c_types import IntType
from offperf.perfdata.tracepoints.fields import Extents, Payloads


class Integer(NamedTuple):
    """An expression whose value is a number."""

    column: Callable[[Payloads], U64]
    type: IntType
    constant: int | None = None
    """The value's 64 bits, if it is the same in every sample."""

    @classmethod
    def of(cls, value: int, type_: IntType) -> "Integer":
        bits = type_.convert(np.array([value & U64_MASK], np.uint64))
        return cls(lambda payloads: bits.repeat(len(payloads)), type_, int(bits[0]))

    def signed_column(self, payloads: Payloads) -> I64:
        return self.column(payloads).view(np.int64)


class Pointer(NamedTuple):
    """A pointer into the payload."""

    extents: Callable[[Payloads], Extents]
    element: IntType

    def limited_to(self, count: Integer, item_size: int = 1) -> "Pointer":
        def extents(payloads: Payloads) -> Extents:
            return self.extents(payloads).at_most(count.signed_column(payloads) * item_size)

        return Pointer(extents, self.element)


class Words(NamedTuple):
    """An expression whose value is text."""

    parts: Callable[[Payloads], Sequence[Part]]
    constant: str | None = None

    @classmethod
    def of(cls, text: str) -> "Words":
        parts = [encode_name(text)]
        return cls(lambda _: parts, text)

    @classmethod
    def joined(cls, pieces: Sequence["Words"]) -> "Words":
        return cls(lambda payloads: [part for piece in pieces for part in piece.parts(payloads)])

    def strings(self, payloads: Payloads) -> Strings:
        parts = self.parts(payloads)
        return parts[0] if len(parts) == 1 and isinstance(parts[0], Strings) else render(parts, len(payloads))


Value: TypeAlias = Integer | Pointer | Words


def per_distinct_number(number: Integer, describe: Callable[[int], str | bytes]) -> Words:
    def parts(payloads: Payloads) -> list[Part]:
        values = number.column(payloads)
        distinct = group_rows(values)
        return [Text(Strings.of(map(describe, values[distinct.first_row].tolist())), distinct.of_row)]

    return Words(parts)


def per_distinct_bytes(memory: Pointer, describe: Callable[[bytes], str | bytes]) -> Words:
    def parts(payloads: Payloads) -> list[Part]:
        contents = payloads.cut(memory.extents(payloads))
        distinct = group_rows(contents.ids())
        table = Strings.of(describe(encode_name(text)) for text in contents.take(distinct.first_row).tolist())
        return [Text(table, distinct.of_row)]

    return Words(parts)


def choose_words(condition: Integer, if_true: Words, if_false: Words) -> Words:
    def parts(payloads: Payloads) -> Sequence[Part]:
        holds: Mask = condition.column(payloads) != 0
        if holds.all() or not holds.any():
            return (if_true if holds.any() else if_false).parts(payloads)
        if if_true.constant is not None and if_false.constant is not None:
            return [Text(Strings.of([if_false.constant, if_true.constant]), holds.astype(np.int32))]
        sides = [if_false.strings(payloads.take(~holds)), if_true.strings(payloads.take(holds))]
        return [interleave(sides, holds.astype(np.int32))]

    return Words(parts)
