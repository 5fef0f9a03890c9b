"""Prints the records in the order in which they are delivered."""

import os
from collections.abc import Iterator
from itertools import islice

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.escaping import one_line
from offperf.model.tables import CPU_MODE_MASK, CpuMode
from offperf.perfdata.attr import SampleField
from offperf.perfdata.chunks import Chunk
from offperf.perfdata.records import HEADER_SIZE, RecordType, record_at, record_name
from offperf.query.filters import Scope
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.records import chunks_with_samples
from offperf.text.dump.samples import sample_details
from offperf.text.dump.side_records import side_details
from offperf.text.script.pokes import NamedPoke, named_pokes
from offperf.text.script.stream import Script

_BLOCK_RECORDS = 256
_BYTES_PER_LINE = 16
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


class Dump:
    """With a `script`, the samples that it prints are followed by their lines."""

    def __init__(self, profile: ResolvedProfile, query: Query, script: Script | None = None) -> None:
        self._profile = profile
        self._recording = profile.recording
        self._scope = Scope(profile, query.filters)
        self._script = script
        path = profile.recording.path
        self._file = one_line(os.path.join(path, "data") if os.path.isdir(path) else path)
        self._shows_cpu = self._recording.has(SampleField.CPU)
        self._shows_time = self._recording.has(SampleField.TIME)

    def blocks(self) -> Iterator[str]:
        with_stacks = bool(self._script) and self._profile.has_stacks
        for chunk, batch in chunks_with_samples(self._profile, with_stacks):
            pieces = self._pieces(chunk, batch)
            while block := "".join(islice(pieces, _BLOCK_RECORDS)):
                yield block

    def _pieces(self, chunk: Chunk, batch: SampleBatch) -> Iterator[str]:
        side, row = chunk.side, 0
        pokes = named_pokes(self._profile, side, disassemble=False)
        for sample, text in enumerate(self._samples(chunk, batch), chunk.first_sample):
            while row < side.size and side.position[row] <= sample:
                yield self._side_record(chunk, row, pokes)
                row += 1
            yield text
        yield from (self._side_record(chunk, rest, pokes) for rest in range(row, side.size))

    def _side_record(self, chunk: Chunk, row: int, pokes: dict[int, NamedPoke]) -> str:
        side = chunk.side
        offset, kind = side.record_offset.item(row), side.type.item(row)
        if kind >= RecordType.ATTR:
            stamp = self._stamp(0, 0)
        else:
            stamp = self._stamp(side.cpu.item(row), side.time_ns.item(row))
        has_trailer = self._recording.events[0].attr.sample_id_all
        details = pokes[row].text() if row in pokes else side_details(self._recording, side, row)
        return self._heading(chunk, offset, stamp if has_trailer else "-1 -1 ") + details

    def _samples(self, chunk: Chunk, batch: SampleBatch) -> Iterator[str]:
        """With leader sampling, several samples come from one record, which is shown before the first."""
        shown = None
        for start in range(0, batch.size, _BLOCK_RECORDS):
            rows = batch.take(slice(start, start + _BLOCK_RECORDS))
            lines = self._script.sample_lines(self._scope.narrowed(rows)) if self._script else {}
            for row, (details, place) in enumerate(
                zip(sample_details(self._profile, rows), self._places(rows), strict=True)
            ):
                text = place + lines.get(rows.number.item(row), "")
                if shown != (offset := rows.extra["record_offset"].item(row)):
                    stamp = self._stamp(rows.cpu.item(row), rows.time_ns.item(row))
                    text, shown = self._heading(chunk, offset, stamp) + details + text, offset
                yield text

    def _places(self, rows: SampleBatch) -> Iterator[str]:
        profile, threads = self._profile, self._profile.threads
        binaries = profile.symbols.binary_of(rows.location).tolist()
        for binary, misc, thread in zip(binaries, rows.misc.tolist(), rows.thread.tolist(), strict=True):
            in_hypervisor = misc & CPU_MODE_MASK == CpuMode.HYPERVISOR
            path = profile.binaries[binary].path if binary >= 0 else "[hypervisor]" if in_hypervisor else "<not found>"
            comm, tid = profile.comms[threads.comm[thread]], threads.tid[thread]
            yield f" ... thread: {one_line(comm)}:{tid}\n ...... dso: {one_line(path)}\n"

    def _stamp(self, cpu: int, time_ns: int) -> str:
        return (f"{cpu & 0xFFFFFFFF} " if self._shows_cpu else "") + (f"{time_ns} " if self._shows_time else "")

    def _heading(self, chunk: Chunk, kept_at: int, stamp: str) -> str:
        record = record_at(chunk.buffer.data.data, kept_at, chunk.buffer.big_endian)
        size, offset = HEADER_SIZE + len(record.body), chunk.input_offsets(np.array([kept_at], np.uint64)).item()
        raw = chunk.buffer.data[kept_at : kept_at + size].tobytes()
        return (
            f"\n{offset:#x}@{self._file} [{size:#x}]: event: {record.type}\n.\n"
            f". ... raw event: size {size} bytes\n{_hex_lines(raw)}\n"
            f"{stamp}{offset:#x} [{size:#x}]: PERF_RECORD_{record_name(record.type)}"
        )


def _hex_lines(raw: bytes) -> str:
    digits, letters, width = raw.hex(" "), raw.translate(_PRINTABLE).decode(), _BYTES_PER_LINE
    return "".join(
        f".  {at:04x}:  {digits[3 * at : 3 * (at + width) - 1]:47}  {letters[at : at + width]:16}\n"
        for at in range(0, len(raw), width)
    )
