"""The distribution of the lengths of spans, in memory that does not grow with their number."""

from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.model.columns import F64, I64, U64, GrowingTable, Integers, RowGrouper, rows_by_id

_SIGNIFICANT_BITS = 11
"""Lengths that agree in so many leading bits share a bin, so a percentile is at most 0.1% too high."""


class Lengths(NamedTuple):
    """Of one group of spans, in nanoseconds."""

    count: int = 0  # type: ignore[assignment]
    total: int = 0
    shortest: int = 0
    median: int = 0
    p99: int = 0
    longest: int = 0
    deviation: float = 0.0
    """The sample's standard deviation."""
    histogram: tuple[int, ...] = ()
    """Entry i counts the lengths of i bits: from 2**(i-1) up to 2**i."""

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)


class _Bins(GrowingTable):
    group: I64
    bottom: U64
    count: U64
    total: U64
    shortest: U64
    longest: U64
    squares: F64
    """Of the distances from `bottom`, which stay small enough to be summed without loss."""


def _bit_lengths(values: U64) -> Integers:
    return np.frexp(values.astype(np.float64))[1]


class LengthCounter:
    def __init__(self) -> None:
        self._grouper = RowGrouper()
        self._bins = _Bins(group="i8", bottom="u8", count="u8", total="u8", shortest="u8", longest="u8", squares="f8")

    def add(self, group: Integers, lengths: U64) -> None:
        shift = np.maximum(_bit_lengths(lengths) - _SIGNIFICANT_BITS, 0).astype(np.uint64)
        bottom, bins = lengths >> shift << shift, self._bins
        found = self._grouper.add(group.astype(np.int64), bottom)
        new, ids = found.first_row, found.of_row.astype(np.intp)
        bins.extend(found.size, group=group[new], bottom=bottom[new], shortest=lengths[new])
        _native.count_by_group(bins.count, found.of_row)
        _native.add_by_group(bins.total, found.of_row, lengths)
        # Few lengths set a record, and these two are slow.
        shorter, longer = lengths < bins.shortest[ids], lengths > bins.longest[ids]
        np.minimum.at(bins.shortest, ids[shorter], lengths[shorter])
        np.maximum.at(bins.longest, ids[longer], lengths[longer])
        bins.squares[:] += np.bincount(ids, (lengths - bottom).astype(np.float64) ** 2, len(bins))

    def by_group(self) -> dict[int, Lengths]:
        return {group: self._lengths(rows) for group, rows in rows_by_id(self._bins.group)}

    def _lengths(self, rows: I64) -> Lengths:
        bins = self._bins
        rows = rows[np.argsort(bins.bottom[rows])]
        counts, bottom, longest = bins.count[rows], bins.bottom[rows], bins.longest[rows]
        count, total = int(counts.sum()), int(bins.total[rows].sum())
        median, p99 = longest[np.searchsorted(np.cumsum(counts), [-(-count // 2), -(-count * 99 // 100)])].tolist()
        below_mean, above_bottom = bottom - total / count, bins.total[rows] - bottom * counts
        squares = float((bins.squares[rows] + 2 * below_mean * above_bottom + counts * below_mean**2).sum())
        deviation = (max(squares, 0) / max(count - 1, 1)) ** 0.5
        histogram = tuple(np.bincount(_bit_lengths(bottom), counts).astype(np.int64).tolist())
        return Lengths(count, total, bins.shortest.item(rows[0]), median, p99, longest.item(-1), deviation, histogram)
