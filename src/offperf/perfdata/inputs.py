"""Gets at the bytes of a recording: a file, a directory or a stream, compressed as a whole or not."""

import mmap
import os
import re
import stat
import sys
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from offperf.io.compressed import DamagedStream, compression_of, expanded_chunks
from offperf.io.input_files import note_input
from offperf.io.spool import Spool
from offperf.model.columns import U8
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import RecordingError, raise_if_out_of_memory
from offperf.model.progress import Progress
from offperf.perfdata.container import MAGICS

if TYPE_CHECKING:
    from offperf.perfdata.pack import Pack

STDIN = "-"
_CHUNK = 1 << 20


class RecordingFiles(NamedTuple):
    path: str
    """What to call the recording in messages."""
    main: U8
    thread_files: tuple[U8, ...] = ()
    """The headerless `data.N` files of a directory."""
    kcore_dir: str | None = None
    pack: "Pack | None" = None
    """The archive that the recording came in."""


def open_recording_files(path: str, diagnostics: Diagnostics, progress: Progress) -> RecordingFiles:
    if path == STDIN:
        return _single_file("stdin", _read_stream(sys.stdin.buffer, "stdin", diagnostics, progress))
    if not os.path.isdir(path):
        return _single_file(path, _read_file(path, diagnostics, progress))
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
        files.append(_read_file(member, diagnostics, progress))
    kcore_dir = os.path.join(path, "kcore_dir")
    return RecordingFiles(path, files[0], tuple(files[1:]), kcore_dir if os.path.isdir(kcore_dir) else None)


def _single_file(path: str, data: U8) -> RecordingFiles:
    if data[257:262].tobytes() != b"ustar" or data[:8].tobytes() in MAGICS:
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


def _read_file(path: str, diagnostics: Diagnostics, progress: Progress) -> U8:
    try:
        with open(path, "rb") as stream:
            return _read_stream(stream, path, diagnostics, progress)
    except OSError as error:
        raise _cannot_open(path, error) from error


def _read_stream(stream: IO[bytes], path: str, diagnostics: Diagnostics, progress: Progress) -> U8:
    note_input(path, stream.fileno())
    status = os.fstat(stream.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size:
        data = np.frombuffer(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    elif stat.S_ISCHR(status.st_mode):
        remedy = "Name a recording with -i FILE, or pipe one in from perf record -o -."
        raise RecordingError("this is a terminal or a device, not a recording", path=path, remedy=remedy)
    else:
        spool = Spool(path)
        while chunk := stream.read(_CHUNK):
            spool.write(chunk)
            progress("Receiving the recording", spool.size, 0)
        data = spool.finish()
    return _unwrapped(data, path, diagnostics, progress)


def _unwrapped(data: U8, path: str, diagnostics: Diagnostics, progress: Progress) -> U8:
    """Undoes gzip, xz, zstd or bzip2 around a whole file."""
    wrapper = compression_of(data.data)
    if wrapper is None:
        return data
    spool = Spool(path)
    try:
        for chunk in expanded_chunks(data.data, wrapper):
            spool.write(chunk)
            spool.check_expansion(len(data))
            progress("Decompressing the recording", spool.size, 0)
    except DamagedStream as error:
        message, remedy = f"its {wrapper} data is cut or damaged ({error})", "Copy the file again."
        if not spool.size:
            raise RecordingError(message, path=path, remedy=remedy) from error
        diagnostics.add("recording-cut", f"{message}; only the part before is read", path=path, remedy=remedy)
    return spool.finish()
