"""Prints the records in the order in which they are delivered."""

import os
from collections.abc import Iterator
from itertools import islice

import numpy as np

from offperf.model.columns import I64
from offperf.model.escaping import one_line
from offperf.model.tables import CPU_MODE_MASK, CpuMode
from offperf.perfdata.attr import SampleField
from offperf.perfdata.records import HEADER_SIZE, RecordType, record_name
from offperf.resolve.profile import ResolvedProfile
from offperf.text.dump.samples import sample_details
from offperf.text.dump.side_records import side_details
from offperf.text.script.pokes import named_pokes

_BLOCK_RECORDS = 256
_BYTES_PER_LINE = 16
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


class Dump:
    """`script_lines` gives, in order, the index and the text of the samples that `script` prints as well."""

    def __init__(self, profile: ResolvedProfile, script_lines: Iterator[tuple[int, str]] | None = None) -> None:
        self._profile = profile
        self._recording = profile.recording
        self._script_lines = script_lines or iter(())
        self._next_line = next(self._script_lines, None)
        self._pokes = named_pokes(profile, profile.recording.side.rows_of(RecordType.TEXT_POKE), disassemble=False)
        path = profile.recording.path
        self._file = one_line(os.path.join(path, "data") if os.path.isdir(path) else path)
        self._shows_cpu = self._recording.has(SampleField.CPU)
        self._shows_time = self._recording.has(SampleField.TIME)

    def blocks(self) -> Iterator[str]:
        pieces = self._pieces()
        while block := "".join(islice(pieces, _BLOCK_RECORDS)):
            yield block

    def _pieces(self) -> Iterator[str]:
        side = self._recording.side
        row = 0
        for sample, text in enumerate(self._samples()):
            while row < len(side.position) and side.position[row] <= sample:
                yield self._side_record(row)
                row += 1
            yield text
        yield from map(self._side_record, range(row, len(side.position)))

    def _side_record(self, row: int) -> str:
        side = self._recording.side
        offset, kind = side.record_offset.item(row), side.type.item(row)
        if kind >= RecordType.ATTR:
            stamp = self._stamp(0, 0)
        else:
            stamp = self._stamp(side.cpu.item(row), side.time_ns.item(row))
        has_trailer = self._recording.events[0].attr.sample_id_all
        details = self._pokes[row].text() if row in self._pokes else side_details(self._recording, row)
        return self._heading(offset, stamp if has_trailer else "-1 -1 ") + details

    def _samples(self) -> Iterator[str]:
        """With leader sampling, several samples come from one record, which is shown before the first."""
        columns = self._profile.samples
        shown = None
        for start in range(0, len(columns), _BLOCK_RECORDS):
            self._profile.progress("Printing", start, len(columns))
            rows = np.arange(start, min(start + _BLOCK_RECORDS, len(columns)))
            for row, details, place in zip(
                rows.tolist(), sample_details(self._profile, rows), self._places(rows), strict=True
            ):
                text = place + self._script_line(row)
                if shown != (offset := columns.record_offset.item(row)):
                    stamp = self._stamp(columns.cpu.item(row), columns.time_ns.item(row))
                    text, shown = self._heading(offset, stamp) + details + text, offset
                yield text

    def _places(self, rows: I64) -> Iterator[str]:
        profile, columns = self._profile, self._profile.samples
        binaries = profile.symbols.binary_of(columns.location[rows]).tolist()
        for row, binary in zip(rows.tolist(), binaries, strict=True):
            in_hypervisor = columns.misc.item(row) & CPU_MODE_MASK == CpuMode.HYPERVISOR
            path = profile.binaries[binary].path if binary >= 0 else "[hypervisor]" if in_hypervisor else "<not found>"
            comm, tid = profile.comms.names[columns.comm.item(row)], profile.threads.tid[columns.thread.item(row)]
            yield f" ... thread: {one_line(comm)}:{tid}\n ...... dso: {one_line(path)}\n"

    def _script_line(self, sample: int) -> str:
        if self._next_line is None or self._next_line[0] != sample:
            return ""
        text, self._next_line = self._next_line[1], next(self._script_lines, None)
        return text

    def _stamp(self, cpu: int, time_ns: int) -> str:
        return f"{cpu & 0xFFFFFFFF} " * self._shows_cpu + f"{time_ns} " * self._shows_time

    def _heading(self, offset: int, stamp: str) -> str:
        record = self._recording.record_at(offset)
        size = HEADER_SIZE + len(record.body)
        raw = self._recording.data[offset : offset + size].tobytes()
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
