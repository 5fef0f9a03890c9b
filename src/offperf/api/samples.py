"""The samples of a profile as NumPy columns."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from offperf.model.columns import I32, U64, Integers, group_rows, sorted_distinct
from offperf.query.query import Query
from offperf.query.samples import every_sample
from offperf.resolve.profile import ResolvedProfile

NameColumn: TypeAlias = NDArray[np.object_]
"""Strings, shared between the entries that are equal; None where there is no name."""


class SampleColumns:
    """Each attribute is a column with one entry per sample."""

    def __init__(self, profile: ResolvedProfile) -> None:
        self._profile = profile
        self._samples = every_sample(profile, Query(), stacks=False)
        for column in (self._samples.time_ns, self._samples.period, self._samples.cpu):
            column.flags.writeable = False

    def __len__(self) -> int:
        return self._samples.size

    @property
    def time_ns(self) -> U64:
        """0 when not recorded."""
        return self._samples.time_ns

    @property
    def period(self) -> U64:
        """How many events the sample stands for."""
        return self._samples.period

    @property
    def cpu(self) -> I32:
        """-1 when not recorded."""
        return self._samples.cpu

    @property
    def pid(self) -> I32:
        return self._profile.threads.pid[self._samples.thread]

    @property
    def tid(self) -> I32:
        return self._profile.threads.tid[self._samples.thread]

    @property
    def ip(self) -> U64:
        return self._profile.locations.runtime_addr[self._samples.location]

    @property
    def event(self) -> NameColumn:
        return _named(self._samples.event, [event.name for event in self._profile.recording.events])

    @property
    def comm(self) -> NameColumn:
        return _named(self._profile.threads.comm[self._samples.thread], self._profile.comms)

    @property
    def dso(self) -> NameColumn:
        locations = group_rows(self._samples.location)
        symbols = self._profile.symbols
        binaries = symbols.binary_of(self._samples.location[locations.first_row])
        names = {binary: symbols.binary_name(binary) for binary in sorted_distinct(binaries[binaries >= 0]).tolist()}
        return _named(locations.of_row, [names.get(binary) for binary in binaries.tolist()])

    @property
    def symbol(self) -> NameColumn:
        functions = self._profile.symbols.function_of(self._samples.location)
        return _named(functions, [function.name for function in self._profile.symbols.functions])


def _named(ids: Integers, names: Sequence[str | None]) -> NameColumn:
    return np.array([*names, None], object)[ids]
