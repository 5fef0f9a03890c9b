"""Puts samples and side records in order and prints them in blocks, as their batches come."""

from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.call_tree import CallTree
from offperf.model.columns import I32, NO_ID, U8, U64, Mask, look_up, rows_by_id
from offperf.model.errors import UsageError
from offperf.model.parallel import in_order
from offperf.model.strings import Part, Strings, render_mixed
from offperf.perfdata.side_records import SideRecords
from offperf.query.event_switch import EventSwitch
from offperf.query.filters import passing_rows
from offperf.query.frames import Detail
from offperf.query.query import Query
from offperf.query.samples import batches_in_scope, of_wanted_events, shaped
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.addresses import AddressText
from offperf.text.script.fields import PATH_FIELDS
from offperf.text.script.options import Clock, ScriptOptions
from offperf.text.script.samples import CODE_FIELDS, EventPrinter, SampleLines, prints_chain

if TYPE_CHECKING:
    from offperf.text.script.side_records import SideRecordPrinter

_FIRST_BLOCK_LINES = 512
_BLOCK_BYTES = 1 << 20
_MOST_BLOCK_LINES = 1 << 16
_MOST_PIECES = 32
_LINES_WORTH_THREADS = 8192
_USUAL_MAX_STACK = 127
"""perf script prints no more frames unless told to."""


class _Block(NamedTuple):
    """What is needed to make some lines, with no further look at the profile."""

    sources: list[list[Part]]
    source_of_line: I32
    wanted: range

    def lines(self) -> Strings:
        # Room to spare costs nothing until it is written, and saves copying a block that turns out long.
        return render_mixed(self.sources, self.source_of_line, self.wanted, _BLOCK_BYTES * 3 // 2)

    @property
    def bytes_made(self) -> int:
        """Of the text that is already there for each line."""
        return sum(len(part.data) for parts in self.sources for part in parts if isinstance(part, Strings))


class Script:
    def __init__(
        self, profile: ResolvedProfile, query: Query, options: ScriptOptions, switch: EventSwitch | None = None
    ) -> None:
        recording = profile.recording
        self._profile, self._options, self._switch = profile, options, switch
        self._fields = options.fields.for_events(recording, call_chains=options.call_chains)
        if options.fields.asks_for_sym_alone(self._fields) and not options.json:
            message = "the 'sym' field names an address, and -F chooses none"
            profile.diagnostics.add("sym-without-address", message, remedy="Add ip or addr, as in -F ip,sym,symoff.")
        self.with_stacks = any(
            prints_chain(recording.layout_of(event), fields, options) for event, fields in enumerate(self._fields)
        )
        self._reads_stacks = self.with_stacks or any("waker_symbol" in own for own in self._fields)
        self._query = query if self.with_stacks else query._replace(inline=False)
        of_places = frozenset().union(*(fields for fields in self._fields if "ip" in fields))
        detail = Detail.LINES if "srcline" in of_places else Detail.NAMES if "sym" in of_places else Detail.ADDRESSES
        if self.with_stacks:
            detail = max(detail, Detail.NAMES)
        self._shaper = StackShaper(profile, self._query, detail, as_recorded=True)
        self._addresses = {
            fields: AddressText(profile, self._shaper.catalog.frames, fields, options) for fields in set(self._fields)
        }
        if options.json and any(fields.intersection(PATH_FIELDS) for fields in self._fields):
            raise UsageError("the instructions between branches are only for text", remedy="With --json, use +brstack.")
        if any(fields & {*CODE_FIELDS, *PATH_FIELDS} for fields in self._fields):
            _ = profile.text_pokes  # Later ones say what the code was before, so all are read first.
        self._sample_printers: dict[int, EventPrinter] = {}
        self._record_printers: dict[int, SideRecordPrinter] = {}
        self._calls = None
        if options.within:
            from offperf.query.within_calls import WithinCalls

            self._calls = WithinCalls(profile, options.within)
        self._reference_ns = 0
        self._block_lines = self._lines_to_prepare = _FIRST_BLOCK_LINES

    def blocks(self) -> Iterator[U8 | None]:
        """The text. None says that the recorder has paused, and that what has been written should be shown."""
        blocks = self._blocks()
        lines_so_far = 0
        for block in blocks:
            texts: Iterator[Strings] = iter([block.lines()] if block else [])
            if block and lines_so_far > _LINES_WORTH_THREADS:
                # Other threads make the text, which needs no lock, while this one prepares and writes.
                texts = in_order(_Block.lines, _starting_with(block, blocks))
                block = None
            for text in texts:
                lines_so_far += len(text)
                fitting = _BLOCK_BYTES * len(text) // max(len(text.data), 1)
                self._block_lines = max(1, min(fitting, 4 * self._block_lines, _MOST_BLOCK_LINES))
                yield text.data
            if block is None:
                yield None

    def sample_lines(self, batch: SampleBatch) -> dict[int, str]:
        """By its number, the text of each sample that is printed. For a script without side records."""
        found = self._printed(batch)
        lines = self._block(found, None, np.zeros(found.rows.size, bool)).lines().tolist() if found.rows.size else []
        return dict(zip(found.rows.number.tolist(), lines, strict=True))

    def _blocks(self) -> Iterator[_Block | None]:
        for batch in batches_in_scope(self._profile, self._query, stacks=self._reads_stacks):
            found, side = self._printed(batch), self._printed_records(batch.side)
            is_record = np.zeros(found.rows.size + (side.size if side else 0), bool)
            if side:
                is_record[np.searchsorted(found.rows.number, side.position) + np.arange(side.size)] = True
            samples = records = 0
            while len(lines := is_record[samples + records :][: self._lines_to_prepare]):
                next_records = records + int(np.count_nonzero(lines))
                next_samples = samples + len(lines) - (next_records - records)
                own_side = side.take(slice(records, next_records)) if side and next_records > records else None
                yield from self._in_pieces(self._block(found.take(slice(samples, next_samples)), own_side, lines))
                samples, records = next_samples, next_records
            if batch.is_followed_by_pause:
                yield None

    def _in_pieces(self, block: _Block) -> Iterator[_Block]:
        """Long lines that are put together from tables are prepared in larger numbers than they are made."""
        rest, fitting = block.wanted, _BLOCK_BYTES * len(block.wanted) // max(block.bytes_made, 1)
        while rest:
            wanted, rest = rest[: self._block_lines], rest[self._block_lines :]
            yield block._replace(wanted=wanted)
        self._lines_to_prepare = max(self._block_lines, min(fitting, _MOST_PIECES * self._block_lines))

    def _printed(self, batch: SampleBatch) -> Aggregate:
        if self._calls:
            batch = batch.take(self._calls.passing(batch))
        if self._switch:
            batch = batch.take(passing_rows(self._profile, self._query.filters, batch))
            batch = batch.take(self._switch.passing(batch))
        batch = of_wanted_events(self._profile, self._query, batch)
        if not all(self._fields):
            batch = batch.take(np.array([bool(fields) for fields in self._fields])[batch.event])
        found = shaped(self._profile, self._query, self._shaper, batch)
        if self._query.max_stack is None and found.tree.size > _USUAL_MAX_STACK:
            found = self._within_usual_depth(found)
        if not self._options.stop_at:
            return found
        stops = self._profile.symbols.functions_named(self._options.stop_at.__contains__)
        is_last = stops[found.catalog.frames.function[found.tree.frame]]
        return found._replace(tree=CallTree(np.where(is_last, np.int32(NO_ID), found.tree.parent), found.tree.frame))

    def _within_usual_depth(self, found: Aggregate) -> Aggregate:
        depths = found.tree.depths()
        if depths.max() <= _USUAL_MAX_STACK:
            return found
        tree, stacks = self._shaper.innermost_part(found.tree, found.rows.stack, _USUAL_MAX_STACK)
        if (look_up(tree.depths(), stacks) < look_up(depths, found.rows.stack)).any():
            message = f"some stacks are deeper than {_USUAL_MAX_STACK} frames, and their outer frames are not printed"
            path, remedy = self._profile.recording.path, "Raise --max-stack to see them."
            self._profile.diagnostics.add("stacks-shortened", message, path=path, remedy=remedy)
        return found._replace(tree=tree, rows=found.rows._replace(stack=stacks))

    def _printed_records(self, side: SideRecords | None) -> SideRecords | None:
        if side is None or not self._options.records:
            return None
        side, cpus = side.take(side.rows_of(*self._options.records)), self._query.filters.cpus
        return side.take(np.isin(side.cpu, (-1, *cpus))) if cpus else side

    def _block(self, found: Aggregate, side: SideRecords | None, is_record: Mask) -> _Block:
        """Printers are numbered by event: first those of samples, then those of side records."""
        events, rows = len(self._fields), found.rows
        if side is None and (events == 1 or rows.event.min() == rows.event.max()):
            parts = self._sample_printer(rows.event.item(0)).parts(found, self._shown_times(rows.time_ns))
            return _Block([parts], np.empty(0, np.int32), range(rows.size))
        printer, row = np.empty((2, len(is_record)), np.int64)
        times = np.empty(len(is_record), np.uint64)
        printer[~is_record], times[~is_record], row[~is_record] = rows.event, rows.time_ns, np.arange(rows.size)
        if side is not None:
            from offperf.text.script.side_records import origins_of

            origins = origins_of(self._profile, side)
            printer[is_record], times[is_record] = side.event.astype(np.int32) + events, origins.time_ns
            row[is_record] = np.arange(side.size)
        times = self._shown_times(times)
        sources = []
        source_of_line = np.empty(len(is_record), np.int32)
        for source, (number, lines) in enumerate(rows_by_id(printer.astype(np.min_scalar_type(2 * events)))):
            if side is None or number < events:
                parts = self._sample_printer(number).parts(found.take(row[lines]), times[lines])
            else:
                own = origins.take(row[lines])._replace(shown_time_ns=times[lines])
                parts = self._record_printer(number - events).parts(side.take(row[lines]), own)
            sources.append(parts)
            source_of_line[lines] = source
        return _Block(sources, source_of_line, range(len(is_record)))

    def _shown_times(self, times: U64) -> U64:
        """Records that perf made up at the start have time 0, which stays 0 and is no reference for the others."""
        timed = np.flatnonzero(times) if self._options.clock is not Clock.RECORDED else ()
        if not len(timed):
            return times
        known = times[timed]
        reference = np.full(len(known), self._reference_ns or known[0], np.uint64)
        self._reference_ns = reference.item(0)
        if self._options.clock is Clock.SINCE_LAST_LINE:
            reference[1:], self._reference_ns = known[:-1], known.item(-1)
        shown = np.zeros_like(times)
        shown[timed] = known - np.minimum(reference, known)
        return shown

    def _sample_printer(self, event: int) -> EventPrinter:
        if event not in self._sample_printers:
            kind: type[EventPrinter] = SampleLines
            if self._options.json:
                from offperf.text.script.json_samples import SampleObjects

                kind = SampleObjects
            self._sample_printers[event] = kind(self._profile, event, self._addresses[self._fields[event]])
        return self._sample_printers[event]

    def _record_printer(self, event: int) -> "SideRecordPrinter":
        if event not in self._record_printers:
            from offperf.text.script.side_records import SideRecordPrinter

            kind = SideRecordPrinter
            if self._options.json:
                from offperf.text.script.json_records import RecordObjects

                kind = RecordObjects
            self._record_printers[event] = kind(self._profile, event, self._fields[event], self._options)
        return self._record_printers[event]


def _starting_with(first: _Block, blocks: Iterator[_Block | None]) -> Iterator[_Block]:
    """Up to the next pause."""
    yield first
    yield from filter(None, takewhile(bool, blocks))
