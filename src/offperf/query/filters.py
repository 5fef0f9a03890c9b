"""Which samples a view looks at."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from offperf.model.columns import I32, I64, Mask, distinct_ids
from offperf.model.errors import UsageError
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


def in_scope(profile: ResolvedProfile, filters: Filters) -> Mask | None:
    """The samples in the time ranges and on the CPUs; None when that is all of them."""
    samples = profile.samples
    mask = None
    if filters.time.strip():
        from offperf.query.time_ranges import time_ranges

        mask = samples.time_ns == 0
        for first, last in time_ranges(profile, filters.time, relative=filters.time_is_relative):
            mask |= (samples.time_ns >= np.uint64(first)) & (samples.time_ns <= np.uint64(last))
    if filters.cpus:
        if len(samples) and samples.cpu.max() < 0:
            cause, remedy = (
                "the samples do not say which CPU they are from",
                "Record with --sample-cpu, or leave out -C.",
            )
            raise UsageError(cause, path=profile.recording.path, remedy=remedy)
        mask = _both(mask, np.isin(samples.cpu, (-1, *filters.cpus)))
    return mask


def threads_match(profile: ResolvedProfile, filters: Filters, threads: I32, comms: I32) -> Mask | None:
    mask = None
    if filters.comms:
        mask = np.array([name in filters.comms for name in profile.comms.names], bool)[comms]
    for wanted, ids in ((filters.pids, profile.threads.pid), (filters.tids, profile.threads.tid)):
        if wanted:
            mask = _both(mask, np.isin(ids, wanted)[threads])
    return mask


def locations_match(profile: ResolvedProfile, filters: Filters, locations: I32) -> Mask | None:
    if not filters.dsos and not filters.symbols:
        return None
    symbols = profile.symbols
    candidates = distinct_ids(locations, len(profile.locations))
    if filters.dsos:
        binaries = symbols.binary_of(candidates)
        wanted = [
            binary
            for binary in np.unique(binaries[binaries >= 0]).tolist()
            if symbols.binary_name(binary) in filters.dsos or symbols.binary_path(binary) in filters.dsos
        ]
        candidates = candidates[np.isin(binaries, wanted)]
    if filters.symbols:
        candidates = candidates[_symbols_match(profile, filters, candidates)]
    matching = np.zeros(len(profile.locations), bool)
    matching[candidates] = True
    return matching[locations]


def matching_samples(profile: ResolvedProfile, filters: Filters) -> Mask | None:
    """The samples that pass every filter; None when that is all of them."""
    samples = profile.samples
    mask = _both(in_scope(profile, filters), threads_match(profile, filters, samples.thread, samples.comm))
    return _both(mask, locations_match(profile, filters, samples.location))


def select_samples(profile: ResolvedProfile, filters: Filters) -> I64:
    mask = matching_samples(profile, filters)
    return np.arange(len(profile.samples)) if mask is None else np.flatnonzero(mask)


def _symbols_match(profile: ResolvedProfile, filters: Filters, locations: I32) -> Mask:
    symbols = profile.symbols
    functions = symbols.function_of(locations)
    mask: Mask = symbols.functions_named(set(filters.symbols).__contains__)[functions]
    addresses = profile.locations.runtime_addr[locations]
    for text in filters.symbols:
        with suppress(ValueError, OverflowError):
            mask |= addresses - np.uint64(int(text, 16)) < filters.address_range
    return mask


def _both(first: Mask | None, second: Mask | None) -> Mask | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second
