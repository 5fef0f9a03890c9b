"""Where a tracepoint's fields lie, and their values in many samples at once."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from offperf import _native
from offperf.model.columns import I64, U8, U64, Integers, Mask
from offperf.model.strings import Strings
from offperf.perfdata.tracepoints.c_types import BYTE, IntType, int_type

MAX_FIELDS = 512
MAX_DECLARATION_LENGTH = 512
_FIELD = re.compile(
    rf"^[ \t]*field(?: special)?:([^;\n]{{1,{MAX_DECLARATION_LENGTH}}});"
    r"\s*offset:(\d{1,9});\s*size:(\d{1,9});(?:\s*signed:(\d);)?",
    re.MULTILINE | re.ASCII,
)
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_INTEGER_SIZES = (1, 2, 4, 8)

SymbolNamer: TypeAlias = Callable[[U64], Sequence[tuple[str, int] | None]]
"""Gives each kernel address its symbol's name and its offset in that symbol."""


class Kernel(NamedTuple):
    """`strings` are the constant strings that fields may point to, by address."""

    big_endian: bool
    long_size: int
    strings: Mapping[int, bytes]


class TraceField(NamedTuple):
    """One field of a tracepoint. `element` is the type of a scalar, or of each item of an array."""

    name: str
    type_name: str
    offset: int
    size: int
    element: IntType
    is_array: bool

    @property
    def is_common(self) -> bool:
        """Whether every tracepoint starts with it."""
        return self.name.startswith("common_")

    @property
    def is_dynamic(self) -> bool:
        """Whether the field only says where in the sample its data lies."""
        return self.type_name.startswith(("__data_loc", "__rel_loc"))

    @property
    def is_string(self) -> bool:
        words = self.type_name.split()
        return self.is_array and "char" in words and "unsigned" not in words and "*" not in self.type_name


def parse_fields(source: str, long_size: int) -> dict[str, TraceField]:
    fields = (
        _field(declaration, int(offset), int(size), signed == "1", long_size)
        for declaration, offset, size, signed in _FIELD.findall(source)[:MAX_FIELDS]
    )
    return {field.name: field for field in fields}


def _field(declaration: str, offset: int, size: int, signed: bool, long_size: int) -> TraceField:
    brackets = _BRACKETS.search(declaration)
    *type_words, name = _BRACKETS.sub(" ", declaration).replace("*", " * ").split() or [""]
    field = TraceField(name, " ".join(type_words), offset, size, IntType(size, signed), is_array=False)
    if not brackets and not field.is_dynamic and size in _INTEGER_SIZES:
        return field
    element = int_type(" ".join(type_words[field.is_dynamic :]), long_size)
    if element is None:
        lengths = {str(size // item_size): item_size for item_size in _INTEGER_SIZES if size and not size % item_size}
        element = IntType(lengths.get(brackets[1], 1), signed) if brackets else BYTE
    return field._replace(element=element, is_array=True)


class Extents(NamedTuple):
    """One run of bytes in each payload; `starts` count from the start of the whole buffer."""

    starts: I64
    sizes: I64

    def after(self, skipped: I64 | int) -> "Extents":
        skipped = np.where(np.less(skipped, 0), self.sizes, np.minimum(skipped, self.sizes))
        return Extents(self.starts + skipped, self.sizes - skipped)

    def at_most(self, sizes: I64 | int) -> "Extents":
        return Extents(self.starts, np.clip(sizes, 0, self.sizes))


class Payloads:
    """The raw data of some samples of one event. What lies beyond a payload's end reads as zero, or as empty."""

    def __init__(
        self, data: U8, starts: Integers, sizes: Integers, big_endian: bool, namer: SymbolNamer | None
    ) -> None:
        self.data = data
        self.whole = Extents(np.ascontiguousarray(starts, np.int64), np.ascontiguousarray(sizes, np.int64))
        self.big_endian = big_endian
        self.namer = namer
        self._shortest = int(sizes.min()) if len(sizes) else 0

    def __len__(self) -> int:
        return len(self.whole.starts)

    def take(self, rows: Mask | I64) -> "Payloads":
        return Payloads(self.data, self.whole.starts[rows], self.whole.sizes[rows], self.big_endian, self.namer)

    def number_at(self, offset: int, type_: IntType) -> U64:
        if offset + type_.size <= self._shortest:
            return self._gather(self.whole.starts, offset, type_)
        return self.first_number(self.whole.after(offset), type_)

    def first_number(self, extents: Extents, type_: IntType) -> U64:
        values = np.zeros(len(self), np.uint64)
        present = extents.sizes >= type_.size
        values[present] = self._gather(extents.starts[present], 0, type_)
        return values

    def extents(self, field: TraceField) -> Extents:
        if not field.is_dynamic:
            # An array of size 0 takes the rest of the payload.
            rest = self.whole.after(field.offset)
            return rest.at_most(field.size) if field.size else rest
        # The oldest kernels stored only the offset, in 16 bits.
        has_size = field.size >= 4
        location = self.number_at(field.offset, IntType(4 if has_size else 2, signed=False)).view(np.int64)
        base = field.offset + field.size if field.type_name.startswith("__rel_loc") else 0
        rest = self.whole.after(base + (location & 0xFFFF))
        return rest.at_most(location >> 16) if has_size else rest

    def cut(self, extents: Extents, *, stop_at_nul: bool = False) -> Strings:
        return Strings.cut(self.data, extents.starts, extents.sizes, stop_at_nul=stop_at_nul)

    def _gather(self, starts: I64, offset: int, type_: IntType) -> U64:
        values = _native.integers_at(self.data, self.big_endian, starts.view(np.uint64), offset, type_.size)
        return type_.convert(values) if type_.signed else values
