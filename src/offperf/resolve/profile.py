"""A recording with all that it takes to give its samples threads, mappings, stacks and symbols."""

import copy
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from offperf import _native
from offperf.arch.registers import Arch, arch_of_name
from offperf.model.batch import SampleBatch
from offperf.model.call_tree import CallTree
from offperf.model.catalog import Catalog
from offperf.model.columns import I32, I64, U8, U16, U64, GrowingTable, Integers
from offperf.model.progress import Progress
from offperf.model.tables import CPU_MODE_MASK, AddressKind, CpuMode
from offperf.perfdata.attr import SampleField
from offperf.perfdata.chunks import Chunk
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Event, Recording
from offperf.perfdata.records import RecordType, parse_cgroup
from offperf.perfdata.sample_fields import SampleFields
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.symbols.symbolizer import Symbolizer
from offperf.resolve.tally import Tally
from offperf.resolve.timeline.replay import Timeline
from offperf.resolve.timeline.text_pokes import TextPokes
from offperf.resolve.unwind.cut_stacks import CutStacks
from offperf.resolve.unwind.methods import UserFrames

Source: TypeAlias = Callable[["ResolvedProfile", bool], Iterator[SampleBatch]]
"""Makes one pass over a profile's samples, with their stacks if asked. Every pass gives the same samples."""


class _Nodes(GrowingTable):
    parent: I32
    location: I32


class ResolvedProfile:
    """What every view reads: `batches` gives the samples, and `symbols` names their addresses.

    Its tables grow as samples are read, and symbols are looked up on first use, so one thread at a time uses it.
    """

    def __init__(
        self,
        recording: Recording,
        source: Source,
        options: SymbolOptions,
        progress: Progress,
        cache: SymbolCache | None = None,
        supplier: Supplier | None = None,
    ) -> None:
        self.recording = recording
        self.diagnostics = recording.diagnostics
        self.progress = progress
        catalog = Catalog()
        self.binaries, self.mappings, self.locations = catalog.binaries, catalog.mappings, catalog.locations
        self.threads, self.comms = catalog.threads, catalog.comms
        self._location_table = _native.LocationTable()
        self._tree = _native.TreeBuilder()
        self._nodes = nodes = _Nodes(parent="i4", location="i4")
        locator = Locator(options, recording, cache, progress, supplier)
        self.symbols = Symbolizer(locator, catalog, lambda: CallTree(nodes.parent, nodes.location), recording.kcore_dir)
        self.timeline = Timeline(recording, catalog, locator)
        self._user_frames = UserFrames(recording, self.symbols, self.timeline.spaces)
        self._recorded: ResolvedProfile | None = None
        self._use(source)

    @property
    def recorded(self) -> "ResolvedProfile":
        """The profile whose samples are the file's records: this one, unless it came from `with_source`."""
        return self._recorded or self

    def with_source(self, source: Source, events: list[Event], sums: Source | None = None) -> "ResolvedProfile":
        """The same recording, seen through other samples, whose `event` column indexes `events`.

        `sums` is a quicker source, in which one row may stand for `count` samples that differ only in time and period.
        """
        other = copy.copy(self)
        other.recording = self.recording._replace(events=events)
        other._recorded = self.recorded
        other._use(source, sums)
        return other

    def _use(self, source: Source, sums: Source | None = None) -> None:
        self._source, self._sums = source, sums or source
        self.derived: dict[Any, ResolvedProfile | None] = {}
        """The profiles with other sources that have been asked for, under the request."""
        self.tally_so_far = Tally(len(self.recording.events))
        self.last_fold: dict[Any, SampleBatch] = {}
        """The sums of the latest pass, under what they were asked for, since the next question is often the same."""

    @property
    def catalog(self) -> Catalog:
        return self.symbols.catalog

    @property
    def arch(self) -> Arch:
        return arch_of_name(self.recording.features.arch)

    @property
    def has_stacks(self) -> bool:
        return self.recording.has(SampleField.CALLCHAIN | SampleField.STACK_USER) or any(
            event.is_bpf_wait and event.attr.has(SampleField.RAW) for event in self.recording.events
        )

    @property
    def stacks(self) -> CallTree:
        """Those that batches have referred to so far. Its frames are locations."""
        return CallTree(self._nodes.parent, self._nodes.location)

    def batches(self, *, stacks: bool = False, may_sum: bool = False) -> Iterator[SampleBatch]:
        """One pass over all the samples. A batch may be empty, and bring only side records."""
        tally = None if self.tally_so_far.is_complete else Tally(len(self.recording.events))
        for batch in (self._sums if may_sum else self._source)(self, stacks and self.has_stacks):
            if tally and not self.tally_so_far.is_complete:
                tally.add(batch, len(self.locations))
                self.tally_so_far = tally
            yield batch
        if tally and self.tally_so_far is tally:
            tally.is_complete = True
        self.tally_so_far.is_complete |= not self.tally_so_far.total

    @property
    def tally(self) -> Tally:
        """Of all the samples."""
        self.read_to_end()
        return self.tally_so_far

    def read_to_end(self) -> None:
        """Makes the tally, threads and mappings complete, with a pass of its own unless there has been one.

        In the midst of a stream that is not kept, they stay as they are.
        """
        if not self.tally_so_far.is_complete and self.recording.stream.can_read_again():
            deque(self.batches(), maxlen=0)

    def chunks(self) -> Iterator[Chunk]:
        """For sources: the recording's own records, each chunk once its side records have taken effect."""
        for chunk in self.recording.stream.chunks():
            self.timeline.advance(chunk)
            self.symbols.learn_mappings()
            yield chunk
        if malformed := self.timeline.malformed_records:
            message = f"{malformed} thread or mapping records are too short and were skipped"
            self.diagnostics.add("records-malformed", message, path=self.recording.path)

    def fields(self, batch: SampleBatch) -> SampleFields:
        return SampleFields(self.recording, batch)

    def cgroups(self) -> dict[int, str]:
        """The paths of those that have been met so far, by id."""
        paths: dict[int, str] = {}
        for _, record in self.recording.stream.side_band.kept().records(RecordType.CGROUP):
            with suppress(ShortData):
                paths.setdefault(*parse_cgroup(record))
        return paths

    @cached_property
    def text_pokes(self) -> TextPokes:
        return TextPokes(self.recording)

    def locate(self, batch: SampleBatch, addresses: U64, rows: Integers | slice = slice(None)) -> I32:
        """The location of each address as the sample in that row of the batch saw it.

        A branch or a data access may lie on the other side of the kernel boundary from its sample.
        """
        modes = batch.misc[rows] & np.uint16(CPU_MODE_MASK)
        if self.arch is not Arch.S390:
            on_host = (modes == CpuMode.KERNEL) | (modes == CpuMode.USER)
            in_kernel = addresses >= np.uint64(self.kernel_start())
            modes = np.where(on_host, np.where(in_kernel, CpuMode.KERNEL, CpuMode.USER), modes).astype(np.uint16)
        return self.locate_at(batch.epoch[rows], self.threads.pid[batch.thread[rows]], addresses, modes)

    def locate_in_kernel(self, epochs: I32, addresses: U64) -> I32:
        modes = np.full(len(addresses), CpuMode.KERNEL, np.uint16)
        return self.locate_at(epochs, np.zeros(len(addresses), np.int32), addresses, modes)

    def locate_at(
        self, epochs: I32, pids: I32, addresses: U64, misc: U16, kind: AddressKind = AddressKind.EXACT
    ) -> I32:
        """`misc` holds each address's CpuMode, as a record's does."""
        ids = self._location_table.locate(self.timeline.spaces, epochs, pids, addresses, misc, kind)
        self._take_new_rows()
        return ids

    def stand_in_location(self, name: str) -> int:
        """For samples that have no address: a location whose symbol is `name`."""
        space, epoch = (np.full(1, number, np.int32) for number in self.timeline.stand_in(name))
        self.symbols.learn_mappings()
        return self.locate_at(epoch, space, np.zeros(1, np.uint64), np.full(1, CpuMode.USER, np.uint16)).item()

    def recorded_stacks(self, batch: SampleBatch, deferred: _native.DeferredChains, cut: CutStacks) -> tuple[I32, U8]:
        """For samples that are records: the stack of each, unwound where need be, and its StackEnd."""
        assert batch.records
        chains, offsets = self._user_frames.of(batch, cut), batch.extra["record_offset"]
        found = self._location_table.add_stacks(
            self._tree, self.timeline.spaces, batch.records.parser, offsets, batch.epoch, deferred, chains
        )
        self._take_new_rows()
        return found

    def add_stacks(self, callers: I32, starts: I64, locations: I32) -> I32:
        """For other samples: stack i is `locations[starts[i]:starts[i + 1]]`, innermost first, below `callers[i]`."""
        stacks = self._tree.add_paths(callers, starts, locations)
        self._take_new_rows()
        return stacks

    def kernel_start(self) -> int:
        """32-bit kernels start where their text or their modules do; 64-bit ones own the upper half."""
        starts = self.mappings.start[self.mappings.pid < 0]
        return int(starts[starts >= 1 << 30].min(initial=1 << 63))

    def _take_new_rows(self) -> None:
        self.locations.extend_by(self._location_table.rows_from(len(self.locations)))
        self._nodes.extend_by(self._tree.rows_from(len(self._nodes)))
