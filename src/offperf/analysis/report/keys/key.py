"""What a sort key is."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from offperf.analysis.report.observations import Observations
from offperf.analysis.report.options import Mode
from offperf.analysis.report.places import Places
from offperf.analysis.report.table import KeyColumn
from offperf.model.columns import I32, I64, Integers, group_rows


class Cells(NamedTuple):
    """A key's cell in each row; the fields are those of `KeyColumn`."""

    values: list[Any]
    labels: list[str]
    order: Sequence[Integers] = ()
    """Columns that sort the rows, smallest first. By default, the key's identity."""
    width: int = 0
    details: Mapping[str, list[Any]] = {}
    clipped: bool = False


class SortKey(NamedTuple):
    """One thing by which a report tells its rows apart, such as the command or the function.

    A key describes either whole samples (`of_samples`) or addresses (`of_places`). With Children, a sample is credited
    to a row for each frame of its stack: the first kind of key is the same in all those rows, and the second differs.
    """

    name: str
    header: str
    help: str
    cells: Callable[[Observations, Places], Cells]
    """Given the sample and the place that each row began with."""
    of_samples: Callable[[Observations], Sequence[Integers]] = lambda observations: ()
    of_places: Callable[[Places], Sequence[Integers]] = lambda places: ()
    reads: Callable[[Observations], Sequence[Integers]] | None = None
    """For a key that needs more of a sample than its thread, event, location and stack: columns that differ wherever
    the key does, and whose values mean the same in every batch."""
    align: str = "<"
    mode: Mode | None = None
    """The only mode in which it has a meaning."""
    needs_lines: bool = False
    needs_field: int = 0
    """The bit of `sample_type` that its values come from."""
    event: int | None = None
    """The only event that has it."""
    per_sample: bool = False
    """Whether the cell is to be multiplied by the row's samples."""

    @property
    def describes_place(self) -> bool:
        return self.of_places is not self._field_defaults["of_places"]

    def column(self, observations: Observations, places: Places, samples: Integers) -> KeyColumn:
        cells = self.cells(observations, places)
        ids = dense_ranks([*self.of_samples(observations), *self.of_places(places)], places.size)
        ranks = dense_ranks(cells.order, places.size) if cells.order else ids
        values, labels = cells.values, cells.labels
        if self.per_sample:
            values = [value * times for value, times in zip(values, samples.tolist(), strict=True)]
            labels = list(map(str, values))
        return KeyColumn(
            self.name, self.header, values, labels, ids, ranks, cells.width, self.align, cells.details, cells.clipped
        )


def dense_ranks(columns: Sequence[Integers], size: int) -> I64:
    """Each row's place among the distinct rows, in ascending order."""
    columns = [column for column in columns if size and column.min() != column.max()]
    if not columns:
        return np.zeros(size, np.int64)
    groups = group_rows(*columns)
    ranks = np.empty(groups.size, np.int64)
    ranks[np.lexsort([column[groups.first_row] for column in reversed(columns)])] = np.arange(groups.size)
    return ranks[groups.of_row]


def ranks_of(values: Sequence[Any]) -> I32:
    """The same for names, or for anything else that sorts."""
    rank = dict(zip(sorted(set(values)), count()))
    return np.fromiter(map(rank.__getitem__, values), np.int32, len(values))


def each_distinct(ids: Integers, describe: Callable[[int], Any]) -> list[Any]:
    groups = group_rows(ids)
    described = np.fromiter(map(describe, ids[groups.first_row].tolist()), object, groups.size)
    found: list[Any] = described[groups.of_row].tolist()
    return found


def ranks_by(ids: Integers, describe: Callable[[int], Any]) -> I32:
    """Ranks a long column by what its few distinct ids stand for."""
    groups = group_rows(ids)
    return ranks_of([describe(row) for row in ids[groups.first_row].tolist()])[groups.of_row]


def number_key(
    name: str,
    header: str,
    help: str,
    column: Callable[[Observations], Integers],
    label: Callable[[int], str] = str,
    *,
    width: int = 0,
    descending: bool = False,
    named: bool = False,
) -> SortKey:
    """A key whose cell follows from one number of each sample. With `named`, the label is also the value."""

    def cells(observations: Observations, places: Places) -> Cells:
        numbers = column(observations)
        labels = each_distinct(numbers, label)
        values = [text.strip() for text in labels] if named else numbers.tolist()
        return Cells(values, labels, width=width)

    def ids(found: Observations) -> list[Integers]:
        return [~column(found) if descending else column(found)]

    return SortKey(name, header, help, cells, ids, reads=ids)
