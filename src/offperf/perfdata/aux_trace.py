"""The hardware trace in a recording: its bytes for each CPU or thread, and what it takes to give them times."""

from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.io.spool import Spool
from offperf.model.batch import RecordBuffer
from offperf.model.columns import U8, U64
from offperf.perfdata.chunks import Chunk
from offperf.perfdata.features import Feature
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.records import HEADER_SIZE, Record, RecordType, record_at
from offperf.perfdata.side_records import SideRecords

_INFO_WITHIN_BYTES = 1 << 20
"""perf writes AUXTRACE_INFO among the first few records."""
_PIECE_HEADER_SIZE = 48

AUX_RECORD = np.dtype(
    [("number", "i8"), ("time_ns", "u8"), ("offset", "u8"), ("size", "u8"), ("flags", "u8")]
    + [(name, "i4") for name in ("pid", "tid", "cpu")]
)
SWITCH = np.dtype(
    [("time_ns", "u8"), ("type", "u2"), ("misc", "u2")]
    + [(name, "i4") for name in ("cpu", "pid", "tid", "other_pid", "other_tid")]
)


class TraceKind(IntEnum):
    INTEL_PT = 1
    INTEL_BTS = 2
    CORESIGHT = 3
    ARM_SPE = 4


class AuxFlag(IntFlag):
    TRUNCATED = 1
    OVERWRITE = 2
    PARTIAL = 4
    COLLISION = 8


class Piece(NamedTuple):
    """What one AUXTRACE record carries. perf pads it with zeros to a multiple of 8 bytes."""

    data: U8
    offset: int
    """Of its first byte, among all that the hardware wrote to this buffer. Snapshots may overlap or leave gaps."""
    reference: int
    """The hardware's counter when perf copied it."""
    tid: int


class TraceBuffer(NamedTuple):
    index: int  # type: ignore[assignment]
    cpu: int
    """-1 for the buffer of a thread."""
    tid: int
    """That of its first piece. For the buffer of a CPU it is -1, or the process that perf was told to record."""
    pieces: list[Piece]


class TimeConversion(NamedTuple):
    """From the hardware's counter to the time of the records, as `perf_event_mmap_page` describes it."""

    shift: int
    multiplier: int
    zero: int
    cycles: int = 0
    mask: int = 0
    has_zero: bool = True
    is_short: bool = False
    """The counter has fewer than 64 bits, and was at `cycles` when the recording began."""

    def to_ns(self, counts: U64) -> U64:
        if self.is_short:
            counts = np.uint64(self.cycles) + ((counts - np.uint64(self.cycles)) & np.uint64(self.mask))
        shift, multiplier = np.uint64(self.shift), np.uint64(self.multiplier)
        low = counts & np.uint64((1 << self.shift) - 1)
        return np.uint64(self.zero) + (counts >> shift) * multiplier + (low * multiplier >> shift)


class AuxTrace(NamedTuple):
    kind: int
    info: Record
    """AUXTRACE_INFO."""
    buffers: list[TraceBuffer]
    time: TimeConversion | None
    aux_records: np.ndarray
    """Of AUX_RECORD, in time order: each stretch that the kernel said it had written, with its AuxFlag."""
    switches: np.ndarray
    """Of SWITCH, in time order: the records SWITCH, SWITCH_CPU_WIDE and ITRACE_START.

    `pid` and `tid` are the trailer's. The `other` ones are those in the body of the last two kinds, or else -1.
    """

    @property
    def info_words(self) -> tuple[int, ...]:
        """What the recorder noted for the decoder of this kind."""
        return self.info.reader().words(len(self.info.body) // 8)[1:]


def trace_kind(recording: Recording) -> int | None:
    """None if it has no hardware trace. No sample is read to find that out."""
    stream, (start, end) = recording.stream, recording.stream.extent
    head = stream.files.main[start : min(end, start + _INFO_WITHIN_BYTES)]
    offsets = _native.find_tool_records(head, recording.big_endian)[0].tolist()
    records = (record_at(head.data, offset, recording.big_endian) for offset in offsets)
    info = next((record for record in records if record.type == RecordType.AUXTRACE_INFO), None)
    if info is None and Feature.AUXTRACE in recording.features:
        info = next((record for _, record in recording.side_records(RecordType.AUXTRACE_INFO)), None)
    return info.reader().u32() if info and len(info.body) >= 8 else None


def read_aux_trace(recording: Recording, chunks: Iterable[Chunk]) -> AuxTrace:
    """`chunks` is one pass over a recording that has a `trace_kind`.

    The pieces are views of the mapped file. Only those of a compressed recording go to a temporary one.
    """
    pieces = _Pieces(recording)
    aux_records, switches = [np.empty(0, AUX_RECORD)], [np.empty(0, SWITCH)]
    for chunk in chunks:
        pieces.add(chunk.side)
        aux_records.append(_aux_records(chunk.side))
        switches.append(_switches(chunk.side))
    infos = (record for _, record in recording.side_records(RecordType.AUXTRACE_INFO) if len(record.body) >= 8)
    info = next(infos)
    in_order = (
        rows[np.argsort(rows["time_ns"], kind="stable")] for rows in map(np.concatenate, (aux_records, switches))
    )
    return AuxTrace(info.reader().u32(), info, pieces.buffers(), _time_conversion(recording), *in_order)


class _Pieces:
    """Collects the payloads of AUXTRACE records, and sorts them into the buffers that they were copied from."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._spool = Spool(recording.path)
        self._found: list[tuple[Record, U8 | slice]] = []
        """A slice is one of the spool."""
        self._last_in_file = recording.stream.extent[0]

    def add(self, side: SideRecords) -> None:
        for row, record in side.records(RecordType.AUXTRACE):
            if HEADER_SIZE + len(record.body) < _PIECE_HEADER_SIZE:
                continue
            offset = side.record_offset.item(row)
            data = _payload(side.buffer.data, offset, record)
            if side.buffer.is_the_file:
                self._found.append((record, data))
                self._last_in_file = offset
            else:
                self._found.append((record, slice(self._spool.size, self._spool.size + len(data))))
                self._spool.write(data.data)

    def buffers(self) -> list[TraceBuffer]:
        spooled = self._spool.finish()
        buffers: dict[int, TraceBuffer] = {}
        for record, where in [*self._found, *self._cut_piece()]:
            offset, reference, index, tid, cpu = record.reader().unpack("8xQQIii")
            data = spooled[where] if isinstance(where, slice) else where
            piece = Piece(data, offset, reference, tid)
            buffers.setdefault(index, TraceBuffer(index, cpu, tid, [])).pieces.append(piece)
        return [buffers[index] for index in sorted(buffers)]

    def _cut_piece(self) -> list[tuple[Record, U8]]:
        """The scan hands out only whole records, but the start of a piece can still be decoded."""
        stream, big_endian = self._recording.stream, self._recording.big_endian
        rest = stream.files.main[self._last_in_file : stream.extent[1]]
        _, whole_until, met_damage = _native.find_tool_records(rest, big_endian)
        if met_damage or len(rest) - whole_until <= _PIECE_HEADER_SIZE:
            return []
        record = record_at(rest.data, whole_until, big_endian)
        is_piece = record.type == RecordType.AUXTRACE and HEADER_SIZE + len(record.body) >= _PIECE_HEADER_SIZE
        return [(record, _payload(rest, whole_until, record))] if is_piece else []


def _payload(data: U8, offset: int, record: Record) -> U8:
    start = offset + HEADER_SIZE + len(record.body)
    return data[start : start + record.reader().u64()]


def _long_enough(side: SideRecords, kind: RecordType, body_size: int) -> np.ndarray:
    rows = side.rows_of(kind)
    return rows[side.buffer.sizes_at(side.record_offset[rows]) >= HEADER_SIZE + body_size]


def _field(buffer: RecordBuffer, records: U64, at: int, size: int) -> U64:
    return buffer.integers_at(records + np.uint64(HEADER_SIZE + at), size)


def _aux_records(side: SideRecords) -> np.ndarray:
    side = side.take(_long_enough(side, RecordType.AUX, 24))
    rows = np.empty(side.size, AUX_RECORD)
    for name in ("number", "time_ns", "pid", "tid", "cpu"):
        rows[name] = getattr(side, name)
    for word, name in enumerate(("offset", "size", "flags")):
        rows[name] = _field(side.buffer, side.record_offset, 8 * word, 8)
    return rows


def _switches(side: SideRecords) -> np.ndarray:
    with_body = [_long_enough(side, kind, 8) for kind in (RecordType.SWITCH_CPU_WIDE, RecordType.ITRACE_START)]
    side = side.take(np.sort(np.concatenate([side.rows_of(RecordType.SWITCH), *with_body])))
    rows, has_body = np.empty(side.size, SWITCH), side.type != RecordType.SWITCH
    for name in ("time_ns", "type", "misc", "cpu", "pid", "tid"):
        rows[name] = getattr(side, name)
    for at, name in ((0, "other_pid"), (4, "other_tid")):
        rows[name] = -1
        rows[name][has_body] = _field(side.buffer, side.record_offset[has_body], at, 4).astype(np.int32)
    return rows


def _time_conversion(recording: Recording) -> TimeConversion | None:
    for _, record in recording.side_records(RecordType.TIME_CONV):
        reader = record.reader()
        with suppress(ShortData):
            found = TimeConversion(*reader.unpack("QQQQQ??" if reader.remaining > 24 else "QQQ"))
            if found.shift < 64 and found.multiplier:
                return found
    return None
