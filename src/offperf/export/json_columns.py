"""JSON whose long arrays are written straight from columns."""

import json
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from offperf.analysis.stack_table import StackTable
from offperf.model.columns import U64, Integers
from offperf.model.runs import Runs
from offperf.model.strings import Part, Strings, decimal, render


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
            file.write(b'%s"%s":' % (b"," * (position > 0), key.encode()))
            write_json(member, file)
        file.write(b"}")
    elif isinstance(value, Iterator):
        file.write(b"[")
        for position, item in enumerate(value):
            file.write(b"," * (position > 0))
            write_json(item, file)
        file.write(b"]")
    else:
        file.write(json.dumps(value, separators=(",", ":")).encode())


def array(item: list[Part], count: int) -> Json:
    return Json(b"[%s]" % render([b",", *item], count).data[1:].tobytes())


def repeated(item: bytes, count: int) -> Json:
    return array([item], count)


def nullable(ids: Integers) -> Json:
    """-1 becomes null."""
    return Json(array([decimal(ids)], len(ids)).text.replace(b"-1", b"null"))


def milliseconds(nanoseconds: U64) -> Json:
    whole, fraction = np.divmod(nanoseconds, np.uint64(1_000_000))
    return array([decimal(whole), b".", decimal(fraction, 6, zero_padded=True)], len(nanoseconds))


def array_of_each(runs: Runs) -> Strings:
    """No run may be empty."""
    joined = render([b",", decimal(runs.items)], len(runs.items)).joined_in_runs(runs.starts)
    return render([b"[", Strings.cut(joined.data, joined.starts[:-1] + 1, np.diff(joined.starts) - 1), b"]"], runs.size)


def track_name(table: StackTable, thread: int, event: int) -> str:
    """Viewers that know of no events show each event of a thread as a thread of its own."""
    return table.threads[thread].comm + f" [{table.events[event].name}]" * (len(table.events) > 1)
