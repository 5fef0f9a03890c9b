"""Puts samples and side-band records in order and prints them in blocks."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from offperf.model.columns import I32, I64, U8, U64, as_slice, rows_by_id
from offperf.model.strings import Part, Strings, interleave, render
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.options import Clock, ScriptOptions
from offperf.text.script.samples import EventPrinter, SampleLines

_FIRST_BLOCK_LINES = 512
_BLOCK_BYTES = 2 << 20
_MOST_BLOCK_LINES = 1 << 16


class _Printer(Protocol):
    def parts(self, rows: I64, shown_time_ns: U64, /) -> list[Part]: ...


class _Block(NamedTuple):
    """What is needed to make some lines, with no further look at the profile."""

    sources: list[tuple[list[Part], int]]
    source_of_line: I32

    def text(self) -> U8:
        return self.lines().data

    def lines(self) -> Strings:
        columns = [render(parts, rows) for parts, rows in self.sources]
        return columns[0] if len(columns) == 1 else interleave(columns, self.source_of_line)


class Script:
    """`samples` and `records` are the sample indexes and side rows to print, both ascending."""

    def __init__(self, profile: ResolvedProfile, samples: I64, records: I64, options: ScriptOptions) -> None:
        self._profile = profile
        self._options = options
        self._fields = options.fields.for_events(profile.recording, call_chains=options.call_chains)
        if options.fields.asks_for_sym_alone(self._fields) and not options.json:
            message = "the 'sym' field names an address, and -F chooses none"
            profile.diagnostics.add("sym-without-address", message, remedy="Add ip or addr, as in -F ip,sym,symoff.")
        if not all(self._fields):
            samples = samples[np.array([bool(fields) for fields in self._fields])[profile.samples.event[samples]]]
        self._samples, self._records = samples, records
        self._line_of_record = np.searchsorted(samples, profile.recording.side.position[records]) + np.arange(
            len(records)
        )
        self._printers: dict[int, _Printer] = {}
        self._reference_ns = 0
        self._record_times = profile.recording.side.time_ns
        if len(records):
            from offperf.text.script.side_records import SideRecordOrigins

            self._origins = SideRecordOrigins(profile)
            self._record_times = self._origins.time_ns

    def blocks(self) -> Iterator[U8]:
        total = len(self._samples) + len(self._records)
        if total <= 16 * _FIRST_BLOCK_LINES:
            return (self._block(start, total).text() for start in range(0, total, max(total, 1)))
        return self._blocks_in_parallel(total)

    def sample_lines(self) -> Iterator[tuple[int, str]]:
        """Each sample's index and text, for a script without side records."""
        for start in range(0, len(self._samples), _FIRST_BLOCK_LINES):
            samples = self._samples[start : start + _FIRST_BLOCK_LINES].tolist()
            yield from zip(samples, self._block(start, start + len(samples)).lines().tolist(), strict=True)

    def _blocks_in_parallel(self, total: int) -> Iterator[U8]:
        """Other threads make the text, which needs no GIL, while this one prepares and writes."""
        from concurrent.futures import Future, ThreadPoolExecutor

        pending: deque[tuple[int, Future[U8]]] = deque()
        start, lines = 0, _FIRST_BLOCK_LINES
        with ThreadPoolExecutor(2) as workers:
            while start < total or pending:
                while start < total and len(pending) < 3:
                    end = min(start + lines, total)
                    pending.append((end - start, workers.submit(self._block(start, end).text)))
                    start = end
                count, block = pending.popleft()
                text = block.result()
                lines = max(1, min(_BLOCK_BYTES * count // max(len(text), 1), 4 * count, _MOST_BLOCK_LINES))
                self._profile.progress("Printing", start, total)
                yield text

    def _block(self, start: int, end: int) -> _Block:
        """Printers are numbered by event: first those of samples, then those of side records."""
        columns, events = self._profile.samples, len(self._fields)
        first, last = np.searchsorted(self._line_of_record, (start, end)).tolist()
        rows = self._samples[start - first : end - last]
        printers, times = columns.event[as_slice(rows)].astype(np.int32), columns.time_ns[as_slice(rows)]
        if first < last:
            records = self._records[first:last]
            before = self._line_of_record[first:last] - start - np.arange(last - first)
            rows = np.insert(rows, before, records)
            printers = np.insert(
                printers, before, self._profile.recording.side.event[records].astype(np.int32) + events
            )
            times = np.insert(times, before, self._record_times[records])
        times = self._shown_times(times)
        if printers.min() == printers.max():
            return _Block([(self._printer(printers.item(0)).parts(rows, times), len(rows))], printers)
        sources = []
        source_of_line = np.empty(len(rows), np.int32)
        for source, (printer, lines) in enumerate(rows_by_id(printers.astype(np.min_scalar_type(2 * events)))):
            sources.append((self._printer(printer).parts(rows[lines], times[lines]), len(lines)))
            source_of_line[lines] = source
        return _Block(sources, source_of_line)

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

    def _printer(self, number: int) -> _Printer:
        if number not in self._printers:
            is_record, event = divmod(number, len(self._fields))
            self._printers[number] = self._record_printer(event) if is_record else self._sample_printer(event)
        return self._printers[number]

    def _sample_printer(self, event: int) -> _Printer:
        kind: type[EventPrinter] = SampleLines
        if self._options.json:
            from offperf.text.script.json_samples import SampleObjects

            kind = SampleObjects
        samples = self._samples
        if len(self._fields) > 1:
            samples = samples[self._profile.samples.event[samples] == event]
        return kind(self._profile, event, samples, self._fields[event], self._options)

    def _record_printer(self, event: int) -> _Printer:
        from offperf.text.script.side_records import SideRecordPrinter

        kind = SideRecordPrinter
        if self._options.json:
            from offperf.text.script.json_records import RecordObjects

            kind = RecordObjects
        rows = self._records[self._profile.recording.side.event[self._records] == event]
        return kind(self._profile, event, rows, self._fields[event], self._options, self._origins)
