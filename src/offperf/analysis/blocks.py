"""Blocks: the code that ran from one recorded branch's target up to the next branch, and the cycles that it took."""

from typing import Any, NamedTuple

import numpy as np

from offperf.analysis.report.keys.code import srcline_labels
from offperf.analysis.report.options import ReportOptions
from offperf.analysis.report.places import Places
from offperf.model.aggregate import Fold
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, NO_ID, U16, U64, Integers, Mask, group_rows
from offperf.model.errors import UsageError
from offperf.query.filters import locations_match, threads_match
from offperf.query.query import Query
from offperf.query.samples import batches_in_scope, of_wanted_events
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.branches import events_with_branches

_SAMPLES_AT_ONCE = 2048
_AMOUNTS = ("timed", "cycles", "predicted", "mispredicted")


class Blocks(NamedTuple):
    """One row for each distinct block in a known function, whichever process ran it."""

    event: U16
    function: I32
    start: I64
    """An offset in the function. It is -1 for a sample's oldest branch, or if a filter hid the branches between."""
    end: I64
    """The offset of the branch."""
    start_location: I32
    end_location: I32
    runs: U64
    timed: U64
    """How many of the runs have cycles."""
    cycles: U64
    predicted: U64
    mispredicted: U64

    def take(self, rows: Integers | Mask) -> "Blocks":
        return Blocks._make(column[rows] for column in self)

    def summed_by(self, *columns: Integers) -> "Blocks":
        """A sum has the start of its longest block."""
        order = np.argsort(self.start.view(np.uint64), kind="stable")
        ordered, groups = self.take(order), group_rows(*(column[order] for column in columns))
        sums: dict[str, Any] = {name: groups.sum(getattr(ordered, name)) for name in ("runs", *_AMOUNTS)}
        return ordered.take(groups.first_row)._replace(**sums)

    def timed_by_branch(self) -> "Blocks":
        """As in perf, the blocks that end at one branch are one, though some entered it further down."""
        timed = self.take(self.timed > 0)
        return timed.summed_by(timed.event, timed.function, timed.end)

    @property
    def mean_cycles(self) -> U64:
        """Rounded down, as perf does."""
        return self.cycles // np.maximum(self.timed, np.uint64(1))


class RecordedBlocks(NamedTuple):
    blocks: Blocks
    branches: dict[int, int]
    """By event, how many were recorded in the scope, also in unknown code and whatever the filters hide."""
    cycles: dict[int, int]
    """Likewise."""


def read_blocks(profile: ResolvedProfile, query: Query) -> RecordedBlocks:
    """Makes one pass, and leaves a stream readable for another."""
    profile.recording.stream.can_read_again()
    fold, events = Fold(), events_with_branches(profile)
    _add(fold, profile, SampleBatch.joined([]))
    for batch in batches_in_scope(profile, query, stacks=False):
        batch = of_wanted_events(profile, query, batch.take(np.isin(batch.event, events)))
        for first in range(0, batch.size, _SAMPLES_AT_ONCE):
            _add(fold, profile, batch.take(slice(first, first + _SAMPLES_AT_ONCE)))
    rows = fold.rows()
    by_event = group_rows(rows.event)
    branches, cycles = (
        dict(zip(rows.event[by_event.first_row].tolist(), by_event.sum(amounts).tolist(), strict=True))
        for amounts in (rows.count, rows.extra["cycles"])
    )
    rows = rows.take(threads_match(profile, query.filters, rows.thread))
    rows = rows.take(locations_match(profile, query.filters, rows.location))
    return RecordedBlocks(_in_functions(profile, rows), branches, cycles)


def _add(fold: Fold, profile: ResolvedProfile, samples: SampleBatch) -> None:
    """A row's location is its branch's. Most branches repeat, so they are summed before they are looked up."""
    branches, contexts = profile.fields(samples).branches, group_rows(samples.thread, samples.epoch, samples.event)
    counts = np.diff(branches.starts)
    # Branches are newest first, so a block starts at the next one's target.
    start = np.roll(branches.target, -1)
    start[branches.starts[1:][counts > 0] - 1] = 0
    context = np.repeat(contexts.of_row, counts)
    alike = group_rows(context, branches.source, start)
    rows, start = samples.take(contexts.first_row[context[alike.first_row]]), start[alike.first_row]
    first = np.where(start > 0, profile.locate(rows, start), np.int32(NO_ID))
    location, count = profile.locate(rows, branches.source[alike.first_row]), alike.row_counts().view(np.uint64)
    values = (branches.cycles > 0, branches.cycles, branches.predicted, branches.mispredicted)
    amounts = {name: alike.sum(column.astype(np.uint64)) for name, column in zip(_AMOUNTS, values, strict=True)}
    fold.add(rows._replace(location=location, count=count, extra={"start": first}, records=None), [first], amounts)


def _in_functions(profile: ResolvedProfile, rows: SampleBatch) -> Blocks:
    symbols = profile.symbols
    rows = rows.take(symbols.function_of(rows.location) >= 0)
    function, is_known = symbols.function_of(rows.location), rows.extra["start"] >= 0
    first = np.where(is_known, rows.extra["start"], rows.location)
    start, end = (symbols.symbol_offset_of(locations).astype(np.int64) for locations in (first, rows.location))
    is_known &= (symbols.function_of(first) == function) & (start <= end)
    is_known &= np.isin(rows.event, events_with_branches(profile, unfiltered=True))
    start, first = np.where(is_known, start, NO_ID), np.where(is_known, first, np.int32(NO_ID))
    amounts = (rows.extra[name] for name in _AMOUNTS)
    blocks = Blocks(rows.event, function, start, end, first, rows.location, rows.count, *amounts)
    return blocks.summed_by(blocks.event, function, start, end)


def read_timed_blocks(profile: ResolvedProfile, query: Query) -> RecordedBlocks:
    """One row for each branch. It is an error that there are no cycles."""
    path = profile.recording.path
    if not events_with_branches(profile):
        raise UsageError("the samples hold no branches", path=path, remedy="Record with -b.")
    found = read_blocks(profile, query)
    if found.branches and not any(found.cycles.values()):
        remedy = "Record on a processor that times branches, such as Intel's from Skylake on."
        raise UsageError("its branches have no cycle counts", path=path, remedy=remedy)
    return found._replace(blocks=found.blocks.timed_by_branch())


def source_ranges(profile: ResolvedProfile, blocks: Blocks, *, full_paths: bool = False) -> list[str]:
    """As in `[ledger.c:26 -> ledger.c:29]`, with `?` for a start that is not known."""
    is_known, options = blocks.start >= 0, ReportOptions(full_source_path=full_paths)
    starts, ends = (
        srcline_labels(Places.at(profile, options, locations, lines=True))
        for locations in (np.where(is_known, blocks.start_location, blocks.end_location), blocks.end_location)
    )
    return [f"[{start if known else '?'} -> {end}]" for start, end, known in zip(starts, ends, is_known, strict=True)]
