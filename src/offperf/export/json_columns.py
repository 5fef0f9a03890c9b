"""JSON whose long arrays are written straight from columns."""

import json
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from offperf.model.catalog import Catalog
from offperf.model.columns import I64, U64, Integers
from offperf.model.strings import Part, Strings, decimal, interleave, render


class Json(NamedTuple):
    """Text that is JSON already."""

    text: bytes


def write_json(value: object, file: IO[bytes]) -> None:
    """As `json.dump`, but it also takes integer columns, `Json` and iterators."""
    if isinstance(value, Json):
        file.write(value.text)
    elif isinstance(value, np.ndarray):
        file.write(array([decimal(value)], len(value)).text)
    elif isinstance(value, dict):
        file.write(b"{")
        for position, (key, member) in enumerate(value.items()):
            file.write(b'%s"%s":' % (b"," if position else b"", key.encode()))
            write_json(member, file)
        file.write(b"}")
    elif isinstance(value, Iterator):
        file.write(b"[")
        for position, item in enumerate(value):
            file.write(b"," if position else b"")
            write_json(item, file)
        file.write(b"]")
    else:
        file.write(json.dumps(value, separators=(",", ":")).encode())


def array(item: list[Part], count: int) -> Json:
    return Json(b"[%s]" % render([b",", *item], count).data[1:].tobytes())


def arrays(item: list[Part], starts: I64) -> Strings:
    """An array for each run of items."""
    joined = render([b",", *item], starts.item(-1)).joined_in_runs(starts)
    bare = Strings.cut(joined.data, joined.starts[:-1] + 1, np.maximum(np.diff(joined.starts) - 1, 0))
    return render([b"[", bare, b"]"], len(bare))


def members(**values: list[Part]) -> list[Part]:
    """Those of an object, without its braces."""
    return [part for name, value in values.items() for part in (b",", f'"{name}":'.encode(), *value)][1:]


def or_null(ids: Integers) -> Strings:
    """-1 becomes null."""
    known = ids[ids >= 0]
    sources = [render([b"null"], len(ids) - len(known)), render([decimal(known)], len(known))]
    return interleave(sources, (ids >= 0).astype(np.int32))


def milliseconds(nanoseconds: U64) -> list[Part]:
    whole, fraction = np.divmod(nanoseconds, np.uint64(1_000_000))
    return [decimal(whole), b".", decimal(fraction, 6, zero_padded=True)]


def track_name(catalog: Catalog, comm: str, event: int) -> str:
    """Viewers that know of no events show each event of a thread as a thread of its own."""
    return comm if len(catalog.events) == 1 else f"{comm} [{catalog.events[event].name}]"
