"""Column types, and the few operations on columns that NumPy lacks."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from offperf import _native

U8: TypeAlias = NDArray[np.uint8]
U16: TypeAlias = NDArray[np.uint16]
U32: TypeAlias = NDArray[np.uint32]
U64: TypeAlias = NDArray[np.uint64]
I32: TypeAlias = NDArray[np.int32]
I64: TypeAlias = NDArray[np.int64]
F64: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.integer[Any]]
_Value = TypeVar("_Value", bound=Hashable)
_Item = TypeVar("_Item", bound=np.generic)

NO_ID = -1
"""In a column of ids: there is no such row."""

U64_MASK = (1 << 64) - 1


class Groups(NamedTuple):
    """Distinct rows, numbered in order of first appearance."""

    of_row: I32
    first_row: I64

    @property
    def size(self) -> int:
        return len(self.first_row)

    def sum(self, values: U64) -> U64:
        return sum_by_id(self.of_row, values, self.size)

    def row_counts(self) -> I64:
        return count_by_id(self.of_row, self.size)


class RowGrouper:
    """Groups rows that come a part at a time. A row that was met before keeps its id."""

    def __init__(self) -> None:
        self._native = _native.RowGrouper()

    def add(self, *columns: NDArray[Any]) -> Groups:
        """`first_row` lists only the groups that are new. It is fastest with the slowly changing columns first."""
        return Groups(*self._native.add([np.ascontiguousarray(column) for column in columns], len(columns[0])))


def group_rows(*columns: NDArray[Any]) -> Groups:
    """Groups the rows that are equal in every column, in linear time."""
    return RowGrouper().add(*columns)


def sum_by_id(ids: I32, values: U64, id_count: int) -> U64:
    sums = np.zeros(id_count, np.uint64)
    _native.add_by_group(sums, ids, values)
    return sums


def add_by_id(sums: NDArray[Any], ids: I32, values: NDArray[Any]) -> None:
    """Adds in place. Where all the values are one broadcast 1, it only counts."""
    if values.dtype.kind == "f":
        np.add.at(sums, ids, values)
    elif not values.strides[0] and values[0] == 1:
        _native.count_by_group(sums, ids)
    else:
        _native.add_by_group(sums, ids, values)


def count_by_id(ids: I32, id_count: int) -> I64:
    counts = np.zeros(id_count, np.uint64)
    _native.count_by_group(counts, ids)
    return counts.view(np.int64)


def look_up(column: NDArray[_Item], ids: Integers, missing: int | bool = NO_ID) -> NDArray[_Item]:
    """`column[ids]`, with `missing` for the id -1."""
    return np.append(column, np.array(missing, column.dtype))[ids]


class GrowingTable:
    """Columns to which rows are only ever added. A column that was read earlier stays valid, and lacks the new rows."""

    def __init__(self, **types: DTypeLike) -> None:
        self._room = {name: np.empty(0, kind) for name, kind in types.items()}
        self._size = 0
        vars(self).update(self._room)

    def __len__(self) -> int:
        return self._size

    def extend(self, count: int, **values: ArrayLike) -> I32:
        """Adds rows, and gives their ids. A value may be one for all rows; a column that is not named gets zeros."""
        self._append(count, values)
        return np.arange(self._size - count, self._size, dtype=np.int32)

    def extend_by(self, columns: Sequence[NDArray[Any]]) -> None:
        """Adds whole columns, in the table's order."""
        if len(columns[0]):
            self._append(len(columns[0]), dict(zip(self._room, columns, strict=True)))

    def _append(self, count: int, values: dict[str, ArrayLike]) -> None:
        first, end = self._size, self._size + count
        for name, room in self._room.items():
            if end > len(room):
                grown = self._room[name] = np.empty(end + first // 2, room.dtype)  # Its spare pages stay untouched.
                grown[:first], room = room[:first], grown
            room[first:end] = values.get(name, 0)
            setattr(self, name, room[:end])
        self._size = end

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._room}

    def __setstate__(self, columns: dict[str, Any]) -> None:
        self._room, self._size = columns, len(next(iter(columns.values())))
        vars(self).update(columns)


def rows_by_id(ids: Integers) -> list[tuple[int, I64]]:
    """Each distinct id, ascending, with the rows that hold it."""
    if not len(ids):
        return []
    order = np.argsort(ids, kind="stable")
    ordered = ids[order]
    cuts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    return list(zip(ordered[np.append(0, cuts)].tolist(), np.split(order, cuts), strict=True))


def as_slice(ascending: I64) -> I64 | slice:
    """Indexing by a slice copies nothing, so distinct ascending rows become one when they leave no gap."""
    if len(ascending) and ascending[-1] - ascending[0] == len(ascending) - 1:
        return slice(ascending.item(0), ascending.item(-1) + 1)
    return ascending


def starts_of(lengths: Integers | Sequence[int]) -> I64:
    """Where each run starts when runs of these lengths lie end to end; the last entry is the total."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def take_runs(starts: I64, runs: Integers) -> tuple[I64, I64]:
    """The item indexes of the chosen runs, end to end, and where each run starts among them."""
    lengths = starts[runs + 1] - starts[runs]
    new_starts = starts_of(lengths)
    return np.arange(new_starts[-1]) + np.repeat(starts[runs] - new_starts[:-1], lengths), new_starts


def distinct_values(values: Iterable[_Value]) -> tuple[list[_Value], I32]:
    """Each different value once, in order of first appearance, and which of those each value is."""
    known: dict[_Value, int] = {}
    ids = np.array([known.setdefault(value, len(known)) for value in values], np.int32)
    return list(known), ids


def interned(value: _Value, values: list[_Value], id_of: dict[_Value, int]) -> int:
    """The value's index in `values`, to which it is added unless `id_of` knows it already."""
    number = id_of.setdefault(value, len(values))
    if number == len(values):
        values.append(value)
    return number


def sorted_distinct(values: NDArray[_Item]) -> NDArray[_Item]:
    """As `numpy.unique`, whose first call takes longer than a small report: it imports the masked arrays."""
    return np.sort(values[group_rows(values).first_row])


def distinct_ids(ids: Integers, id_count: int) -> I32:
    """The ids that occur, ascending, without a sort."""
    present = np.zeros(id_count, bool)
    present[ids] = True
    return np.flatnonzero(present).astype(np.int32)


def pooled_values(lists: Sequence[Sequence[_Value]]) -> tuple[list[_Value], list[I32]]:
    """Each different value once, and which of those each value of each list is."""
    values, ids = distinct_values(value for own in lists for value in own)
    return values, np.split(ids, np.cumsum([len(own) for own in lists])[:-1])
