"""Expands the zstd records that `perf record -z` writes."""

from collections.abc import Iterator

import zstandard

from offperf import _native
from offperf.io.spool import check_expansion
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import raise_if_out_of_memory
from offperf.perfdata.inputs import PAUSE
from offperf.perfdata.records import HEADER_SIZE, SIMPLEPERF_TYPES, Record, RecordType, record_at, type_and_size

# zstd expands at most about 32,000-fold, so this bounds what one step can put in memory.
_FEED_SIZE = 1024
_LONGEST_RECORD = 1 << 16
_LONGEST_OF_SIMPLEPERF = 1 << 28


class Expander:
    """Replaces the compressed records of one file, whose first record is at `offset`, with those inside them."""

    def __init__(self, big_endian: bool, path: str, diagnostics: Diagnostics, offset: int) -> None:
        self.compressed_records = 0
        self._big_endian = big_endian
        self._path = path
        self._diagnostics = diagnostics
        self._offset = offset
        self._plain_size = 0
        # The payloads are pieces of one stream, and the records inside straddle them.
        self._stream = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)
        self._unfinished = bytearray()
        self._awaited_size = 0
        self._has_failed = False

    def plain_pieces(self, pieces: Iterator[bytes | memoryview]) -> Iterator[bytes | memoryview]:
        """The same bytes, with each compressed record replaced by those inside it. Pieces may end anywhere."""
        unread = b""
        for piece in pieces:
            if piece is PAUSE:
                yield piece
                continue
            view = memoryview(unread + piece if unread else piece)
            offsets, whole_until, met_damage = _native.find_tool_records(view, self._big_endian)
            copied = 0
            for offset in offsets.tolist():
                record = record_at(view, offset, self._big_endian)
                if record.type in (RecordType.COMPRESSED, RecordType.COMPRESSED2):
                    yield view[copied:offset]
                    yield from self._expand(record, self._offset + offset)
                    copied = offset + HEADER_SIZE + len(record.body)
            yield view[copied:whole_until]
            unread, self._offset = bytes(view[whole_until:]), self._offset + whole_until
            if met_damage:
                break
        # What makes no record is for the scan to report and step over.
        yield memoryview(unread)
        yield from pieces
        if self._unfinished and not self._has_failed:
            message = "the compressed data ends within a record, which is left out"
            self._diagnostics.add("recording-cut", message, path=self._path)

    def _expand(self, record: Record, offset: int) -> Iterator[memoryview]:
        self.compressed_records += 1
        payload = b"" if self._has_failed else _payload(record)
        for start in range(0, len(payload), _FEED_SIZE):
            try:
                self._unfinished += self._stream.decompress(payload[start : start + _FEED_SIZE])
            except zstandard.ZstdError as error:
                raise_if_out_of_memory(error)
                self._has_failed = True
                message = f"the compressed record at offset {offset:#x} is damaged ({error})"
                self._diagnostics.add(
                    "recording-damaged", f"{message}; the samples from there on are lost", path=self._path
                )
                return
            if len(plain := self._unfinished) < self._awaited_size:
                continue
            whole = _native.find_tool_records(memoryview(plain), self._big_endian)[1]
            self._awaited_size = self._size_if_long(plain[whole : whole + HEADER_SIZE])
            # More than a record's worth that makes no record is damage.
            whole = len(plain) if len(plain) - whole > max(_LONGEST_RECORD, self._awaited_size) else whole
            self._plain_size += whole
            check_expansion(self._plain_size, offset + len(payload), self._path)
            self._unfinished = plain[whole:]
            yield memoryview(plain)[:whole]

    def _size_if_long(self, header: bytearray) -> int:
        """Only simpleperf writes records of more than 64 KiB, such as a whole kallsyms. 0 for any other."""
        kind, size = type_and_size(header.ljust(HEADER_SIZE, b"\0"), self._big_endian)
        return size if kind in SIMPLEPERF_TYPES and len(header) == HEADER_SIZE and size <= _LONGEST_OF_SIMPLEPERF else 0


def _payload(record: Record) -> bytes:
    if record.type == RecordType.COMPRESSED:
        return record.body
    # Some writers state the length of a whole flush in its first record; the slice stops at the record's end.
    return record.body[8 : 8 + int.from_bytes(record.body[:8], "big" if record.big_endian else "little")]
