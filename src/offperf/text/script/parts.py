"""Ways to make a piece of each line that the fields share."""

from collections.abc import Callable, Iterable, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offperf.model.columns import I32, GrowingTable, Integers, Mask, group_rows
from offperf.model.strings import Part, Strings, Text, interleave, render


class _Column(GrowingTable):
    values: NDArray[Any]


class GrowingTexts:
    """The text of each row of a table that grows. `spell` is given the ids of the rows that have none yet."""

    def __init__(self, table: Sized, spell: Callable[[I32], Strings]) -> None:
        self._table = table
        self._spell = spell
        self._data, self._starts = _Column(values="u1"), _Column(values="i8")
        self._starts.extend(1)

    def current(self) -> Strings:
        if len(new := np.arange(len(self._starts) - 1, len(self._table), dtype=np.int32)):
            texts = self._spell(new)
            self._starts.extend_by([texts.starts[1:] + len(self._data)])
            self._data.extend_by([texts.data])
        return Strings(self._data.values, self._starts.values)

    def at(self, ids: I32) -> Text:
        return Text(self.current(), ids)


def texts_of(names: list[str], spell: Callable[[str], str | bytes]) -> GrowingTexts:
    return GrowingTexts(names, lambda ids: Strings.of(map(spell, names[ids.item(0) :])))


def choose(texts: Iterable[str | bytes], ids: Integers | Mask, width: int = 0) -> Text:
    """The text that each id indexes; -1 gives the last."""
    table = Strings.of(texts)
    return Text(table, np.where(ids < 0, len(table) - 1, ids).astype(np.int32), width)


def per_distinct(spell: Callable[..., str | bytes], *columns: NDArray[Any], width: int = 0) -> Text:
    """Calls `spell` once for each distinct row of the columns."""
    groups = group_rows(*columns)
    rows = zip(*(column[groups.first_row].tolist() for column in columns), strict=True)
    return Text(Strings.of(spell(*row) for row in rows), groups.of_row, width)


def only_where(mask: Mask, parts: Iterable[Part]) -> Strings:
    """Text for all rows, of which `parts` make those that `mask` marks. The others are empty."""
    count = int(np.count_nonzero(mask))
    marked = render(parts, count)
    if count == len(mask):
        return marked
    return interleave([render([], len(mask) - count), marked], mask.astype(np.int32))
