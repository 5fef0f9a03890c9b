"""Protocol buffer messages, a column of them at a time. A library would need a Python object for each."""

import numpy as np

from offperf.model.columns import Integers, Mask, starts_of
from offperf.model.strings import Part, Strings, render

_VARINT, _FIXED_64, _LENGTH_DELIMITED = 0, 1, 2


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


def _tag(field: int, wire_type: int) -> bytes:
    return varints(np.array([field << 3 | wire_type])).data.tobytes()


def numbers(field: int, values: Integers) -> list[Part]:
    return [_tag(field, _VARINT), varints(values)]


def constant(field: int, value: int) -> list[Part]:
    """The same number in every message."""
    return [render(numbers(field, np.array([value])), 1).data.tobytes()]


def fixed_numbers(field: int, values: Integers) -> list[Part]:
    return [_tag(field, _FIXED_64), Strings(values.astype("<u8").view(np.uint8), np.arange(len(values) + 1) * 8)]


def embedded(field: int, contents: Strings) -> list[Part]:
    """Text, a message or packed numbers."""
    return [_tag(field, _LENGTH_DELIMITED), varints(np.diff(contents.starts)), contents]


def only_where(is_present: Mask, field: list[Part]) -> list[Part]:
    if not is_present.any():
        return []
    whole = render(field, len(is_present))
    return [Strings.cut(whole.data, whole.starts[:-1], np.where(is_present, np.diff(whole.starts), 0))]


def messages(field: int, count: int, *fields: list[Part]) -> Strings:
    """`count` entries of a repeated field."""
    return render(embedded(field, render([part for parts in fields for part in parts], count)), count)
