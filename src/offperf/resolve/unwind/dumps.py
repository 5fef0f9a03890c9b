"""User frames from the registers, stack dumps and chains that samples hold, read with the binaries' CFI."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from offperf import _native
from offperf.arch.registers import Arch
from offperf.arch.unwind_abi import unwind_abis
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, U32, U64, starts_of
from offperf.model.diagnostics import StackEnd
from offperf.model.parallel import all_of, thread_count
from offperf.model.tables import AddressKind
from offperf.resolve.symbols.symbolizer import Symbolizer
from offperf.resolve.unwind.tables import UnwindTables
from offperf.resolve.unwind.user_chains import UserChains

_LEAST_SAMPLES_PER_THREAD = 400

_Found = TypeVar("_Found")


class Unwinders:
    """One native unwinder for each thread. The methods take a batch and some of its rows, in ascending order."""

    def __init__(self, symbols: Symbolizer, spaces: _native.AddressSpaces, arch: Arch) -> None:
        self._mappings = symbols.mappings
        self._spaces = spaces
        self._tables = UnwindTables(symbols)
        self._abis = unwind_abis(arch)
        self._unwinders: list[_native.Unwinder] = []

    def unwind_dumps(self, batch: SampleBatch, rows: I64) -> tuple[UserChains, U32]:
        """The user stacks of `--call-graph dwarf` samples and, for those cut short, the size of dump that they want."""
        lengths, addresses, ends, wanted_sizes = _joined(self._run(_native.Unwinder.unwind, batch, self._shares(rows)))
        kinds = np.full(len(addresses), AddressKind.UNWOUND, np.uint8)
        return UserChains(rows, starts_of(lengths), addresses, kinds, ends), wanted_sizes

    def leaf_callers(self, batch: SampleBatch, rows: I64) -> UserChains:
        """For frame-pointer samples, the callers that only the link register holds."""
        callers = np.concatenate(self._run(_native.Unwinder.leaf_callers, batch, self._shares(rows)))
        found = np.flatnonzero(callers)
        # Each address already lies in its call instruction, and unlike an unwound one it has no inlines unless asked.
        kinds = np.full(len(found), AddressKind.EXACT, np.uint8)
        ends = np.full(len(found), StackEnd.COMPLETE, np.uint8)
        return UserChains(rows[found], np.arange(len(found) + 1), callers[found], kinds, ends, follow_leaf=True)

    def cleaned_chains(self, batch: SampleBatch, rows: I64) -> UserChains:
        """PowerPC's user chains, without the entries that the CFI shows to be no callers."""
        shares = self._shares(rows)
        parts = self._run(_native.Unwinder.clean_chains, batch, shares)
        changed, lengths, addresses, kinds = _joined(
            [(share[part[0]], *part[1:]) for share, part in zip(shares, parts, strict=True)]
        )
        ends = np.full(len(changed), StackEnd.COMPLETE, np.uint8)
        return UserChains(changed, starts_of(lengths), addresses, kinds, ends)

    def _shares(self, rows: I64) -> list[I64]:
        return np.array_split(rows, min(max(len(rows) // _LEAST_SAMPLES_PER_THREAD, 1), thread_count()))

    def _run(
        self,
        find: Callable[[_native.Unwinder, _native.Records, _native.AddressSpaces, I32, U64], _Found],
        batch: SampleBatch,
        shares: list[I64],
    ) -> list[_Found]:
        assert batch.records
        parser, offsets, mappings = batch.records.parser, batch.extra["record_offset"], self._mappings
        self._unwinders += [_native.Unwinder(self._tables, *self._abis) for _ in shares[len(self._unwinders) :]]

        def run(task: tuple[_native.Unwinder, I64]) -> _Found:
            unwinder, rows = task
            unwinder.learn_mappings(mappings.start, mappings.file_offset, mappings.binary)
            return find(unwinder, parser, self._spaces.another(), batch.epoch[rows], offsets[rows])

        return all_of(run, list(zip(self._unwinders, shares, strict=False)))


def _joined(parts: list[Any]) -> list[Any]:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
