"""Protocol buffer messages, a column of them at a time. A library would need a Python object for each."""

import numpy as np

from offperf.model.columns import Integers, starts_of
from offperf.model.strings import Part, Strings, render

_LENGTH_DELIMITED = 2


def varints(values: Integers) -> Strings:
    wide = values.astype(np.uint64)
    longest = max((int(wide.max(initial=0)).bit_length() + 6) // 7, 1)
    groups = np.empty((len(wide), longest), np.uint8)
    present = np.ones(groups.shape, bool)
    for position in range(longest):
        rest = wide >> np.uint64(7 * position)
        groups[:, position] = (rest & np.uint64(0x7F)).astype(np.uint8) | (rest > 0x7F).astype(np.uint8) << 7
        present[:, position] = (rest > 0) | (position == 0)
    return Strings(groups[present], starts_of(present.sum(axis=1)))


def numbers(field: int, values: Integers) -> list[Part]:
    """Field numbers are below 16, so that a tag is one byte."""
    return [bytes([field << 3]), varints(values)]


def embedded(field: int, contents: Strings) -> list[Part]:
    """Text, a message or packed numbers."""
    return [bytes([field << 3 | _LENGTH_DELIMITED]), varints(np.diff(contents.starts)), contents]


def messages(field: int, count: int, *fields: list[Part]) -> Strings:
    """`count` entries of a repeated field."""
    return render(embedded(field, render([part for parts in fields for part in parts], count)), count)
