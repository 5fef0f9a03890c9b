"""Gets at the bytes of a recording: a file, a directory or a stream, compressed as a whole or not."""

import io
import mmap
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from offperf.io.compressed import DamagedStream, compression_of, expanded_chunks
from offperf.io.input_files import note_input
from offperf.io.spool import Spool, check_expansion
from offperf.model.columns import U8
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import RecordingError, raise_if_out_of_memory
from offperf.model.progress import Progress
from offperf.perfdata.container import FIRST_FORMAT_MAGICS, MAGICS, holds_pipe_header, is_pipe_format
from offperf.perfdata.foreign import not_a_recording

if TYPE_CHECKING:
    from offperf.perfdata.pack import Pack

STDIN = "-"
PAUSE = memoryview(b"")
"""Among the pieces of a stream: all that has been written so far has been read."""

_PIECE_BYTES = 1 << 16
_TELLING_BYTES = 512
"""Enough of a file's start to tell what it is."""

_Pieces: TypeAlias = Iterator[bytes | memoryview]


class RecordingFiles(NamedTuple):
    path: str
    """What to call the recording in messages."""
    main: U8
    thread_files: tuple[U8, ...] = ()
    """The headerless `data.N` files of a directory."""
    kcore_dir: str | None = None
    pack: "Pack | None" = None
    """The archive that the recording came in."""
    rest: Iterator[bytes | memoryview] | None = None
    """For a stream that is read only once: what follows `main`, which then holds little more than the header."""

    def whole(self, progress: Progress) -> "RecordingFiles":
        return self._replace(main=_spooled(chain([self.main.data], self.rest or ()), self.path, progress), rest=None)


def open_recording_files(
    path: str, diagnostics: Diagnostics, progress: Progress, *, read_once: bool = False
) -> RecordingFiles:
    """With `read_once`, a pipe or a compressed file in perf's pipe format is read as it is needed, and is not kept."""
    if path == STDIN or not os.path.isdir(path):
        return _single_file(path, diagnostics, progress, read_once=read_once)
    try:
        names = os.listdir(path)
    except OSError as error:
        raise _cannot_open(path, error) from error
    if "data" not in names:
        remedy = f"Name the recording itself, as in -i {os.path.join(path, 'perf.data')}."
        raise RecordingError("this directory is no recording: it has no file named data", path=path, remedy=remedy)
    numbers = sorted(int(name[5:]) for name in names if re.fullmatch(r"data\.(0|[1-9]\d*)", name))
    if absent := [number for number in range(len(numbers)) if number not in numbers]:
        message = f"data.{absent[0]} is missing, and with it the samples of some CPUs"
        diagnostics.add("recording-cut", message, path=path, remedy="Copy the whole directory again.")
    files = []
    for name in ("data", *(f"data.{number}" for number in numbers)):
        member = os.path.join(path, name)
        if not os.path.isfile(member):
            raise RecordingError("this is not a regular file", path=member, remedy="Copy the whole directory again.")
        files.append(_whole(_contents(member, diagnostics, progress), member, progress))
    kcore_dir = os.path.join(path, "kcore_dir")
    return RecordingFiles(path, files[0], tuple(files[1:]), kcore_dir if os.path.isdir(kcore_dir) else None)


def _single_file(given: str, diagnostics: Diagnostics, progress: Progress, *, read_once: bool) -> RecordingFiles:
    path, contents = "stdin" if given == STDIN else given, _contents(given, diagnostics, progress)
    if not isinstance(contents, np.ndarray):
        start, contents = _peeked(contents)
        if start[:8] not in MAGICS + FIRST_FORMAT_MAGICS and not _is_tar(start):
            raise not_a_recording(path, start)
        if read_once and is_pipe_format(start):
            return RecordingFiles(path, _pipe_header(contents), rest=contents)
    data = _whole(contents, path, progress)
    if not _is_tar(data[:_TELLING_BYTES].tobytes()):
        return RecordingFiles(path, data)
    from offperf.perfdata.pack import open_pack

    if (pack := open_pack(data.data, path)) is None:
        return RecordingFiles(path, data)
    main, *thread_files = (np.frombuffer(part, np.uint8) for part in pack.recording)
    return RecordingFiles(path, main, tuple(thread_files), pack.kcore_dir, pack)


def _cannot_open(path: str, error: OSError) -> RecordingError:
    raise_if_out_of_memory(error)
    if isinstance(error, PermissionError):
        remedy = "perf makes recordings readable by their owner only; have the owner run chmod a+r on it."
    elif path == "perf.data":
        remedy = "Name the recording with -i FILE, or make one with perf record."
    else:
        remedy = "Check the path."
    return RecordingError(f"cannot read the recording: {error.strerror}", path=path, remedy=remedy)


def _is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar" and start[:8] not in MAGICS


def _contents(given: str, diagnostics: Diagnostics, progress: Progress) -> U8 | _Pieces:
    """A plain file is mapped. All else comes in pieces, without any gzip, xz, zstd or bzip2 around it."""
    path = "stdin" if given == STDIN else given
    try:
        file = open(sys.stdin.fileno() if given == STDIN else given, "rb", 0, closefd=given != STDIN)  # noqa: SIM115
        note_input(path, file.fileno())
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size:
            with file:
                data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
            return _expanded(data, path, diagnostics) if compression_of(data.data) else data
    except OSError as error:
        raise _cannot_open(path, error) from error
    if stat.S_ISCHR(status.st_mode):
        remedy = "Name a recording with -i FILE, or pipe one in from perf record -o -."
        raise RecordingError("this is a terminal or a device, not a recording", path=path, remedy=remedy)
    start, pieces = _peeked(_received(file, path))
    return _expanded(_spooled(pieces, path, progress), path, diagnostics) if compression_of(start) else pieces


def _received(file: io.FileIO, path: str) -> _Pieces:
    with suppress(ImportError, AttributeError, OSError):
        import fcntl

        # The writer can then go on while a batch is worked on.
        fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, 1 << 20)
    try:
        with file:
            while piece := file.read(_PIECE_BYTES):
                yield piece
                if len(piece) < _PIECE_BYTES:
                    yield PAUSE
    except OSError as error:
        raise _cannot_open(path, error) from error


def _expanded(data: U8, path: str, diagnostics: Diagnostics) -> _Pieces:
    wrapper, size = compression_of(data.data) or "", 0
    try:
        for piece in expanded_chunks(data.data, wrapper):
            check_expansion(size := size + len(piece), len(data), path)
            yield piece
    except DamagedStream as error:
        message, remedy = f"its {wrapper} data is cut or damaged ({error})", "Copy the file again."
        if not size:
            raise RecordingError(message, path=path, remedy=remedy) from error
        diagnostics.add("recording-cut", f"{message}; only the part before is read", path=path, remedy=remedy)


def _peeked(pieces: _Pieces) -> tuple[bytes, _Pieces]:
    """The first bytes, and all the pieces again. It waits for no more than it takes to know a recording."""
    start = b""
    for piece in pieces:
        start += piece
        if len(start) >= _TELLING_BYTES or is_pipe_format(start):
            break
    return start[:_TELLING_BYTES], chain([start], pieces)


def _pipe_header(pieces: _Pieces) -> U8:
    """Takes pieces until the header is among them."""
    received, next_look = bytearray(), 0
    for piece in pieces:
        received += piece
        if piece is PAUSE or len(received) >= next_look:
            if holds_pipe_header(np.frombuffer(received, np.uint8)):
                break
            next_look = 2 * len(received)
    return np.frombuffer(received, np.uint8)


def _whole(contents: U8 | _Pieces, path: str, progress: Progress) -> U8:
    return contents if isinstance(contents, np.ndarray) else _spooled(contents, path, progress)


def _spooled(pieces: _Pieces, path: str, progress: Progress) -> U8:
    spool = Spool(path)
    for piece in pieces:
        spool.write(piece)
        progress("Receiving the recording", spool.size, 0)
    return spool.finish()
