"""Which samples a view looks at."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, Mask, distinct_ids, sorted_distinct
from offperf.model.errors import UsageError
from offperf.perfdata.attr import SampleField
from offperf.resolve.profile import ResolvedProfile


class Filters(NamedTuple):
    """An empty filter lets everything through.

    `time` and `cpus` decide which samples exist for a view. The others hide samples that still count in a report's
    total, as in perf.
    """

    comms: tuple[str, ...] = ()
    pids: tuple[int, ...] = ()
    tids: tuple[int, ...] = ()
    cpus: tuple[int, ...] = ()
    dsos: tuple[str, ...] = ()
    """Short names or full paths."""
    symbols: tuple[str, ...] = ()
    """Names, or runtime addresses in hex."""
    time: str = ""
    time_is_relative: bool = False
    address_range: int = 1
    """How many bytes each address in `symbols` covers."""

    def single_values(self) -> dict[str, str]:
        """By sort key, the one value to which a filter limits it."""
        lists = {"comm": self.comms, "dso": self.dsos, "symbol": self.symbols}
        return {key: values[0] for key, values in lists.items() if len(set(values)) == 1}


class Scope:
    """The time ranges and CPUs of some filters."""

    def __init__(self, profile: ResolvedProfile, filters: Filters) -> None:
        self._cpus = filters.cpus
        self._ranges = None
        if filters.time.strip():
            from offperf.query.time_ranges import time_ranges

            self._ranges = time_ranges(profile, filters.time, relative=filters.time_is_relative)
        if filters.cpus and not profile.recording.has(SampleField.CPU):
            remedy = "Record with --sample-cpu, or leave out -C."
            raise UsageError(
                "the samples do not say which CPU they are from", path=profile.recording.path, remedy=remedy
            )

    def narrowed(self, batch: SampleBatch) -> SampleBatch:
        if self._ranges is not None and "state" in batch.extra:
            batch = _cut_to(batch, self._ranges)
        elif self._ranges is not None:
            inside = batch.time_ns == 0
            for first, last in self._ranges:
                inside |= (batch.time_ns >= np.uint64(first)) & (batch.time_ns <= np.uint64(last))
            batch = batch.take(inside)
        return batch.take(np.isin(batch.cpu, (-1, *self._cpus))) if self._cpus else batch


def _cut_to(stretches: SampleBatch, ranges: Iterable[tuple[int, int]]) -> SampleBatch:
    """For samples that stand for the time up to their own: the parts of that time which lie in the ranges."""
    ends = stretches.time_ns
    starts = ends - np.minimum(stretches.period, ends)
    period, cut_ends, covered_ns = np.zeros_like(ends), ends, 0
    for first, last in sorted(ranges):
        low, high = np.maximum(starts, np.uint64(max(first, covered_ns))), np.minimum(ends, np.uint64(last))
        period += np.where(high > low, high - low, np.uint64(0))
        cut_ends, covered_ns = np.where(high > low, high, cut_ends), max(covered_ns, last)
    return stretches._replace(time_ns=cut_ends, period=period).take(period > 0)


def passing_rows(profile: ResolvedProfile, filters: Filters, rows: SampleBatch) -> Mask:
    """Which pass the filters on threads, binaries and symbols."""
    return threads_match(profile, filters, rows.thread) & locations_match(profile, filters, rows.location)


def threads_match(profile: ResolvedProfile, filters: Filters, threads: I32) -> Mask:
    if not (filters.comms or filters.pids or filters.tids):
        return np.ones(len(threads), bool)
    table = profile.threads
    matching = np.ones(len(table), bool)
    if filters.comms:
        matching &= np.array([name in filters.comms for name in profile.comms], bool)[table.comm]
    for wanted, ids in ((filters.pids, table.pid), (filters.tids, table.tid)):
        if wanted:
            matching &= np.isin(ids, wanted)
    return matching[threads]


def locations_match(profile: ResolvedProfile, filters: Filters, locations: I32) -> Mask:
    if not filters.dsos and not filters.symbols:
        return np.ones(len(locations), bool)
    symbols = profile.symbols
    candidates = distinct_ids(locations, len(profile.locations))
    if filters.dsos:
        binaries = symbols.binary_of(candidates)
        wanted = [
            binary
            for binary in sorted_distinct(binaries[binaries >= 0]).tolist()
            if symbols.binary_name(binary) in filters.dsos or symbols.binary_path(binary) in filters.dsos
        ]
        candidates = candidates[np.isin(binaries, wanted)]
    if filters.symbols:
        candidates = candidates[_symbols_match(profile, filters, candidates)]
    matching = np.zeros(len(profile.locations), bool)
    matching[candidates] = True
    return matching[locations]


def _symbols_match(profile: ResolvedProfile, filters: Filters, locations: I32) -> Mask:
    symbols = profile.symbols
    functions = symbols.function_of(locations)
    mask: Mask = symbols.functions_named(set(filters.symbols).__contains__)[functions]
    addresses = profile.locations.runtime_addr[locations]
    for text in filters.symbols:
        with suppress(ValueError, OverflowError):
            mask |= addresses - np.uint64(int(text, 16)) < filters.address_range
    return mask
