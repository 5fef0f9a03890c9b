"""One tracepoint's format."""

import re
from functools import cached_property

import numpy as np

from offperf.model.columns import U8, Integers
from offperf.model.errors import unknown_name
from offperf.model.strings import Number, Strings
from offperf.perfdata.tracepoints import arithmetic
from offperf.perfdata.tracepoints.expressions import Compiler, field_value
from offperf.perfdata.tracepoints.fields import Kernel, Payloads, SymbolNamer, TraceField, parse_fields
from offperf.perfdata.tracepoints.printf import compile_printf
from offperf.perfdata.tracepoints.syntax import Unsupported, parse_arguments
from offperf.perfdata.tracepoints.values import Pointer, Words, per_distinct_bytes

MAX_PAYLOAD_SIZE = 1 << 16
_PRINTABLE = re.compile(rb"[ -~\t-\r]*")
_NAMED_BITS = re.compile(r'\{\s*(0x[0-9a-fA-F]{1,8}|[0-9]{1,9})\s*,\s*"(\w+)"\s*\}')
_MAY_HOLD_TEXT = re.compile(r"char|[us]8")


class TraceFormat:
    """Gives the fields and the text of one tracepoint's samples.

    Its methods take samples of this event, as the offsets and sizes of their raw data within `data`.
    """

    def __init__(self, name: str, source: str, kernel: Kernel) -> None:
        declarations, _, self._print_fmt = source.partition("\nprint fmt:")
        self.name = name
        self.fields = parse_fields(declarations, kernel.long_size)
        self._kernel = kernel

    @property
    def problem(self) -> str | None:
        """Why `text` can give only `field=value`, if so."""
        return str(self._compiled) if isinstance(self._compiled, Unsupported) else None

    def column(self, field: str, data: U8, raw_offsets: Integers, raw_sizes: Integers) -> Integers | Strings:
        """Integers of the field's own type, with a second axis for a fixed array; else its text or its bytes."""
        found, payloads = self._field(field), self._payloads(data, raw_offsets, raw_sizes)
        element = found.element
        if not found.is_array:
            return payloads.number_at(found.offset, element).astype(element.dtype)
        if found.is_string or found.is_dynamic or not 0 < element.size <= found.size <= MAX_PAYLOAD_SIZE:
            return payloads.cut(payloads.extents(found), stop_at_nul=found.is_string)
        offsets = range(found.offset, found.offset + found.size - element.size + 1, element.size)
        return np.column_stack([payloads.number_at(offset, element).astype(element.dtype) for offset in offsets])

    def field_text(self, field: str, data: U8, raw_offsets: Integers, raw_sizes: Integers) -> Strings:
        """One field's value as `raw_text` shows it."""
        return _plain_value(self._field(field)).strings(self._payloads(data, raw_offsets, raw_sizes))

    def raw_text(self, data: U8, raw_offsets: Integers, raw_sizes: Integers) -> Strings:
        """` field=value` for each of the event's own fields."""
        return self._listed_fields().strings(self._payloads(data, raw_offsets, raw_sizes))

    def text(
        self, data: U8, raw_offsets: Integers, raw_sizes: Integers, symbol_namer: SymbolNamer | None = None
    ) -> Strings:
        """What the event's `print fmt` prints."""
        words = self._compiled
        if isinstance(words, Unsupported):
            words = Words.joined([Words.of("[FAILED TO PARSE]"), self._listed_fields()])
        return words.strings(self._payloads(data, raw_offsets, raw_sizes, symbol_namer))

    @property
    def line_breaks(self) -> int:
        """How many the format itself can print, as against those in a payload's strings."""
        return self._print_fmt.count("\\n")

    def named_bits(self) -> dict[str, int]:
        """The flags that the `print fmt` spells out, such as the letters of a thread's state."""
        return {name: int(bits, 16 if "x" in bits else 10) for bits, name in _NAMED_BITS.findall(self._print_fmt)}

    @cached_property
    def _compiled(self) -> Words | Unsupported:
        try:
            return compile_printf(parse_arguments(self._print_fmt), Compiler(self.fields, self._kernel))
        except Unsupported as error:
            return error

    def _field(self, name: str) -> TraceField:
        if name not in self.fields:
            raise unknown_name(f"field of {self.name}", name, self.fields)
        return self.fields[name]

    def _payloads(self, data: U8, offsets: Integers, sizes: Integers, namer: SymbolNamer | None = None) -> Payloads:
        return Payloads(data, offsets, sizes, self._kernel.big_endian, namer)

    def _listed_fields(self) -> Words:
        own = [field for field in self.fields.values() if not field.is_common]
        return Words.joined([piece for field in own for piece in (Words.of(f" {field.name}="), _plain_value(field))])


def _plain_value(field: TraceField) -> Words:
    value = field_value(field)
    if isinstance(value, Pointer):
        return per_distinct_bytes(value, _text_or_bytes if _MAY_HOLD_TEXT.search(field.type_name) else _listed_bytes)
    signed = field.element.signed
    # perf takes longs for addresses, except signed 64-bit ones.
    is_long = "long" in field.type_name and not (signed and field.size == 8)
    if is_long or "*" in field.type_name:
        unsigned = arithmetic.cast(value, field.element._replace(signed=False))
        return Words(lambda payloads: [b"0x", Number(unsigned.column(payloads), hex=True)])
    width = 2 if signed and field.size == 2 else 0
    return Words(lambda payloads: [Number(value.column(payloads), width, signed=signed)])


def _text_or_bytes(raw: bytes) -> str | bytes:
    text = raw.partition(b"\0")[0]
    return text if _PRINTABLE.fullmatch(text) else _listed_bytes(raw)


def _listed_bytes(raw: bytes) -> str:
    return f"ARRAY[{raw.hex(' ').replace(' ', ', ')}]"
