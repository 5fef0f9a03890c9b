"""Columns of text, built from other columns without a Python object per row."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from offperf import _native
from offperf.model.columns import I32, I64, U8, U64, Integers, starts_of
from offperf.model.escaping import one_tabbed_line


def decode_name(raw: bytes) -> str:
    """Names are bytes on Linux; this decoding keeps those that are not UTF-8."""
    return raw.decode("utf-8", "surrogateescape")


def encode_name(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


class Strings:
    """Byte strings laid end to end: string i is `data[starts[i]:starts[i + 1]]`."""

    __slots__ = ("data", "starts")

    def __init__(self, data: U8, starts: I64) -> None:
        self.data = data
        self.starts = starts

    @classmethod
    def of(cls, texts: Iterable[str | bytes]) -> Self:
        raw = [text if isinstance(text, bytes) else encode_name(text) for text in texts]
        return cls(np.frombuffer(b"".join(raw), np.uint8), starts_of([len(text) for text in raw]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def cut(cls, data: U8, starts: I64, sizes: I64, *, stop_at_nul: bool = False) -> Self:
        """Copies one piece of `data` for each row."""
        return cls(*_native.cut_strings(data, starts, sizes, stop_at_nul))

    def take(self, rows: Integers) -> "Strings":
        return Strings.cut(self.data, self.starts[rows], self.starts[rows + 1] - self.starts[rows])

    def ids(self) -> I32:
        """Equal strings get equal ids, numbered in order of first appearance."""
        return _native.string_ids(self)

    def joined_in_runs(self, run_starts: I64) -> "Strings":
        """One string for each run of consecutive strings."""
        return Strings(self.data, self.starts[run_starts])

    def tolist(self) -> list[str]:
        raw, starts = self.data.tobytes(), self.starts.tolist()
        if raw.isascii():
            text = raw.decode()
            return [text[start:end] for start, end in pairwise(starts)]
        return [decode_name(raw[start:end]) for start, end in pairwise(starts)]


class Text(NamedTuple):
    """`table[ids[row]]`, or `table[row]` without ids. A negative width pads on the right."""

    table: Strings
    ids: I32 | None = None
    width: int = 0


class Number(NamedTuple):
    values: U64
    width: int = 0
    hex: bool = False
    signed: bool = False
    zero_padded: bool = False
    upper_case: bool = False


class Walk(NamedTuple):
    """`table[entry[node]]` for each node from `leaves[row]` up to the root of a tree."""

    table: Strings
    leaves: I32
    parent: I32
    entry: I32


class Blanks(NamedTuple):
    counts: I32


Part: TypeAlias = bytes | Strings | Text | Number | Walk | Blanks
"""A piece of each row. Bytes are the same in every row."""


def decimal(values: Integers, width: int = 0, *, zero_padded: bool = False) -> Number:
    signed = values.dtype.kind == "i"
    return Number(np.ascontiguousarray(values, np.uint64), width, signed=signed, zero_padded=zero_padded)


def hexadecimal(values: Integers, width: int = 0, *, zero_padded: bool = False) -> Number:
    return Number(np.ascontiguousarray(values, np.uint64), width, hex=True, zero_padded=zero_padded)


def render(parts: Iterable[Part], rows: int) -> Strings:
    return Strings(*_native.render(list(parts), rows))


def render_mixed(sources: list[list[Part]], source_of_row: I32, rows: range, expected_bytes: int) -> Strings:
    """Some rows of what interleaving the rendered sources would give. A single source needs no `source_of_row`."""
    return Strings(*_native.render_mixed(sources, source_of_row, rows.start, rows.stop, expected_bytes))


def interleave(sources: Sequence[Strings], source_of_row: I32) -> Strings:
    """Merges columns: each row takes the next unused string of its source."""
    return Strings(*_native.interleave(list(sources), source_of_row))


def without_forged_lines(texts: Strings, own_breaks: int) -> Strings:
    """Escapes the control characters of each text, but for a final newline and, if it has no more, `own_breaks`."""
    data = texts.data
    if not len(data) or (data.min() >= 0x20 and data.max() < 0x7F):
        return texts
    unusual = np.flatnonzero(((data < 0x20) & (data != ord("\t"))) | (data >= 0x7F))
    counts = np.bincount(np.searchsorted(texts.starts, unusual, "right") - 1, minlength=len(texts))
    suspect = counts > own_breaks

    def escaped(text: str) -> str:
        body = text.removesuffix("\n")
        lines = body.split("\n") if text.count("\n") <= own_breaks else [body]
        return "\n".join(map(one_tabbed_line, lines)) + text[len(body) :]

    changed = Strings.of(map(escaped, texts.take(np.flatnonzero(suspect)).tolist()))
    return interleave([texts.take(np.flatnonzero(~suspect)), changed], suspect.astype(np.int32))


def valid_text(name: str) -> str:
    """For formats that hold only Unicode: bytes that are not UTF-8 are spelled out, as in `\\xff`."""
    return name if name.isascii() else encode_name(name).decode("utf-8", "backslashreplace")
