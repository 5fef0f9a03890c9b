"""Passes over a recording's records, which come out in time order, a chunk at a time."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from offperf import _native
from offperf.io.spool import Spool
from offperf.model import batch
from offperf.model.batch import RecordBuffer
from offperf.model.columns import U8, U64
from offperf.model.diagnostics import Diagnostics
from offperf.model.parallel import one_ahead
from offperf.model.progress import Progress
from offperf.perfdata.inputs import PAUSE, RecordingFiles
from offperf.perfdata.side_records import SideBand, SideRecords

_BLOCK_BYTES = 2 << 20
_MOST_HELD_BYTES = 48 << 20
"""Records that wait for their turn. If a stream never says that their turn has come, the rest go to disk."""
_WORTH_A_THREAD_BYTES = 8 << 20


class Chunk(NamedTuple):
    buffer: RecordBuffer
    first_sample: int
    """How many samples came before."""
    first_side_record: int
    samples: dict[str, Any]
    """The columns of `SampleColumns` in native/records/scan.hpp."""
    side: SideRecords
    copy_offset: U64
    input_offset: U64
    is_followed_by_pause: bool
    """The recorder has sent nothing more so far."""

    @property
    def size(self) -> int:
        return len(self.samples["event"])

    def input_offsets(self, offsets: U64) -> U64:
        """Where records stand in the recording, once it is expanded and its files are joined."""
        if self.buffer.is_the_file:
            return offsets
        stretch = np.searchsorted(self.copy_offset, offsets, "right") - 1
        return self.input_offset[stretch] + (offsets - self.copy_offset[stretch])


class RecordStream:
    """The way to a recording's records, which `chunks` reads in time order.

    Unless its input is a stream that is not kept, it can be read any number of times.
    """

    def __init__(
        self,
        files: RecordingFiles,
        extent: tuple[int, int],
        empty: RecordBuffer,
        diagnostics: Diagnostics,
        progress: Progress,
        *,
        by_time: bool,
    ) -> None:
        self.files = files
        self.extent = extent
        """Where the records start and end in the main file."""
        self.empty = empty
        self.diagnostics = diagnostics
        self.progress = progress
        self.by_time = by_time
        self.side_band = SideBand(empty)
        self._has_begun = False

    def can_read_again(self) -> bool:
        """Asking this before the first pass over a stream has the stream kept."""
        if self.files.rest is not None and not self._has_begun:
            self.files = self.files.whole(self.progress)
            self.extent = (self.extent[0], len(self.files.main))
        return self.files.rest is None

    def read_side_band(self) -> SideBand:
        """All of it, even if that takes a pass of its own. In the midst of a stream, what has come so far."""
        if not self.side_band.is_complete and self.can_read_again():
            deque(self.chunks(), maxlen=0)
        return self.side_band

    def chunks(self) -> Iterator[Chunk]:
        if self._has_begun and self.files.rest is not None:
            raise RuntimeError("a stream that was not kept cannot be read again")
        self._has_begun = True
        one_pass, files = _Pass(self), self.files
        total = 0 if files.rest else sum(map(len, (files.main, *files.thread_files)))
        # A thread that waits for a pipe could not be stopped.
        for chunk in one_ahead(one_pass.chunks()) if total > _WORTH_A_THREAD_BYTES else one_pass.chunks():
            self.side_band.add(chunk.side)
            self.progress("Reading records", one_pass.bytes_read, total if one_pass.bytes_read <= total else 0)
            if chunk.size or chunk.side.size or chunk.is_followed_by_pause:
                yield chunk
        self.side_band.complete(one_pass.findings())


class _Pass:
    """One reading of all the records. It feeds the input to the native scanner a block at a time."""

    def __init__(self, stream: RecordStream) -> None:
        self._stream = stream
        self._files = stream.files
        self._scanner = _native.Scanner(stream.empty.parser, stream.by_time, not stream.files.thread_files)
        self._blocks: deque[U8] = deque()
        """Those that the scanner still reads."""
        self._blocks_dropped = 0
        self._file_buffer: RecordBuffer | None = None
        """Set for as long as all records have come straight from one file, and so need no copy."""
        self._samples = self._side_records = self._compressed = 0
        self.bytes_read = 0

    def findings(self) -> dict[str, int]:
        return self._scanner.findings() | {"compressed": self._compressed}

    def chunks(self) -> Iterator[Chunk]:
        files, (start, end) = self._files, self._stream.extent
        if files.rest is not None:
            self.bytes_read = start
            yield from self._read_pieces(chain([files.main[start:].data], files.rest), is_expanded=False)
        else:
            if not files.thread_files:
                self._file_buffer = self._stream.empty.holding(files.main)._replace(is_the_file=True)
            yield from self._read_file(files.main[:end], start)
            for thread_file in files.thread_files:
                yield from self._read_file(thread_file, 0)
        self._scanner.finish()
        yield from self._full_chunks()
        yield self._chunk()

    def _read_file(self, data: U8, start: int) -> Iterator[Chunk]:
        yield from self._read_block(data, start, ends_file=True)
        if self._scanner.met_compressed:
            yield self._chunk()
            self._file_buffer, rest = None, data[self._scanner.read_until :].data
            pieces = (rest[at : at + _BLOCK_BYTES] for at in range(0, len(rest), _BLOCK_BYTES))
            yield from self._read_pieces(self._expanded(pieces), is_expanded=True)

    def _read_pieces(self, pieces: Iterator[bytes | memoryview], *, is_expanded: bool) -> Iterator[Chunk]:
        """Pieces may end anywhere, even within a record."""
        unread: bytes | memoryview = b""
        while True:
            block, last_piece = self._gather(unread, pieces)
            yield from self._read_block(block, 0, ends_file=last_piece is None)
            unread = block[self._scanner.read_until :].data
            if self._scanner.met_compressed and is_expanded:
                message = (
                    "compressed records follow damaged ones and cannot be read; the samples from there on are lost"
                )
                self._stream.diagnostics.add(
                    "recording-damaged", message, path=self._files.path, remedy="Copy the file again."
                )
                return
            if self._scanner.met_compressed:
                pieces, unread, is_expanded = self._expanded(chain([unread], pieces)), b"", True
            elif last_piece is None:
                return
            elif last_piece is PAUSE:
                yield self._chunk(is_followed_by_pause=True)

    def _gather(
        self, unread: bytes | memoryview, pieces: Iterator[bytes | memoryview]
    ) -> tuple[U8, bytes | memoryview | None]:
        """The next block, and the piece that ended it; None at the end of the input."""
        held = sum(len(block) for block in self._blocks if block.flags.writeable)
        is_behind = held > _MOST_HELD_BYTES
        # A block on disk takes an open file, so each is as large as all that waits.
        wanted = max(sum(map(len, self._blocks)) if is_behind else _BLOCK_BYTES, 2 * len(unread))
        spool = Spool(self._files.path, in_memory=not is_behind)
        spool.write(unread)
        for piece in pieces:
            spool.write(piece)
            if spool.size >= wanted or (piece is PAUSE and not is_behind):
                return spool.finish(), piece
        return spool.finish(), None

    def _expanded(self, pieces: Iterator[bytes | memoryview]) -> Iterator[bytes | memoryview]:
        from offperf.perfdata.compression import Expander

        expander = Expander(self._stream.empty.big_endian, self._files.path, self._stream.diagnostics, self.bytes_read)
        yield from expander.plain_pieces(pieces)
        self._compressed += expander.compressed_records

    def _read_block(self, block: U8, start: int, *, ends_file: bool) -> Iterator[Chunk]:
        offset = self.bytes_read
        self._blocks.append(block)
        self._scanner.feed(block, start, offset, ends_file)
        for chunk in self._full_chunks():
            self.bytes_read = offset + self._scanner.read_until
            yield chunk
        self.bytes_read = offset + self._scanner.read_until

    def _full_chunks(self) -> Iterator[Chunk]:
        while True:
            has_more = self._scanner.fill(batch.BATCH_SAMPLES, self._file_buffer is None)
            while self._blocks_dropped < self._scanner.blocks_released:
                self._blocks.popleft()
                self._blocks_dropped += 1
            if not has_more:
                return
            yield self._chunk()

    def _chunk(self, *, is_followed_by_pause: bool = False) -> Chunk:
        found = self._scanner.take_chunk()
        buffer = self._file_buffer or self._stream.empty.holding(found["copies"])
        numbers = np.arange(self._side_records, self._side_records + len(found["side"]["type"]))
        side = SideRecords(buffer, numbers, **found["side"])
        offsets = found["copy_offset"], found["input_offset"]
        chunk = Chunk(buffer, self._samples, self._side_records, found["samples"], side, *offsets, is_followed_by_pause)
        self._samples += chunk.size
        self._side_records += side.size
        return chunk
