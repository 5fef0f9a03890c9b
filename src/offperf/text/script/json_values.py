"""Pieces of JSON, as columns."""

import json
from collections.abc import Iterable

import numpy as np

from offperf.model.columns import I64, U64, Integers, Mask
from offperf.model.strings import Part, Strings, Text, decimal, hexadecimal, render
from offperf.text.script.parts import choose, only_where, per_distinct
from offperf.text.script.prefix import Origins, misc_letters


def key(name: str) -> bytes:
    """A member's name after a comma, and so for any member but the first."""
    return f',"{name}":'.encode()


def address(name: str, values: U64) -> list[Part]:
    """In hex, as a string: many readers of JSON would round a 64-bit number."""
    return [key(name) + b'"0x', hexadecimal(values), b'"']


def number(name: str, values: Integers, known: Mask | None = None) -> list[Part]:
    if known is None:
        return [key(name), decimal(values)]
    return [key(name), only_where(known, [decimal(values[known])]), choose(("null", ""), known)]


def boolean(name: str, values: Mask) -> list[Part]:
    return [key(name), choose(("false", "true"), values)]


def array(items: Strings) -> list[Part]:
    """Each string lists one row's items, with a comma in front of each item."""
    filled = np.diff(items.starts) > 0
    items.data[items.starts[:-1][filled]] = ord("[")
    return [items, choose(("[]", "]"), filled)]


def runs_as_arrays(item: Iterable[Part], starts: I64) -> list[Part]:
    return array(render([b",", *item], starts.item(-1)).joined_in_runs(starts))


def quoted(texts: Iterable[str]) -> Strings:
    return Strings.of(map(json.dumps, texts))


def origin_members(origins: Origins, fields: frozenset[str], comms: Strings, wall_offset_ns: int | None) -> list[Part]:
    parts: list[Part] = [key("comm"), Text(comms, origins.comm)] if "comm" in fields else []
    for name, values in (("pid", origins.pid), ("tid", origins.tid), ("cpu", origins.cpu)):
        parts += number(name, values, None if (values >= 0).all() else values >= 0) if name in fields else []
    if "misc" in fields:
        parts += [key("misc") + b'"', per_distinct(misc_letters, origins.record_type, origins.misc), b'"']
    if "tod" in fields and wall_offset_ns is not None:
        parts += number("unix_time_ns", origins.time_ns + np.uint64(wall_offset_ns % (1 << 64)))
    return parts + (number("time_ns", origins.shown_time_ns) if "time" in fields else [])
