"""Reads the files that a recording names: regular files only, and compressed ones within a limit."""

import codecs
import contextlib
import mmap
import os
import stat
import sys
from typing import TypeAlias

from offperf import _native
from offperf.io.compressed import DamagedStream, compression_of, expanded_chunks
from offperf.io.input_files import note_input
from offperf.model.columns import U8
from offperf.model.errors import SymbolFileError, raise_if_out_of_memory

Buffer: TypeAlias = bytes | memoryview | U8

MAX_DECOMPRESSED_BYTES = 8 << 30
MAX_STREAM_BYTES = 1 << 30
MAX_COMPRESSION_RATIO = 2000
"""Real symbol lists, modules and debug sections reach about 50; deflate cannot pass 1032."""
_ALWAYS_ALLOWED_BYTES = 16 << 20
_SMALL_FILE_BYTES = 1 << 14
"""Smaller files are copied: that is quicker, and a process may have only so many mappings."""


def map_file(path: str) -> memoryview:
    """The contents of a regular file. A FIFO or device is refused unopened, since opening one can block or act."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise SymbolFileError("it is not a regular file", path=path)
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
        with open(descriptor, "rb", buffering=0) as file:
            note_input(path, descriptor)
            if (size := os.fstat(descriptor).st_size) > _SMALL_FILE_BYTES:
                with contextlib.suppress(OSError):  # Some file systems cannot map files.
                    return _mapped(descriptor, size)
            return memoryview(file.readall() if size else b"")
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None


def _mapped(descriptor: int, size: int) -> memoryview:
    """The mapping holds no descriptor, so the open-file limit does not bound the number of binaries."""
    if sys.platform == "win32":
        return memoryview(mmap.mmap(descriptor, size, access=mmap.ACCESS_READ))
    return _native.map_descriptor(descriptor, size).data


def read_stream(path: str) -> memoryview:
    """The contents of a pipe or a /proc file, which have no size. A pipe that nobody writes to is empty."""
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
        with open(descriptor, "rb") as file:
            note_input(path, descriptor)
            if sys.platform == "win32":
                data = memoryview(file.read(MAX_STREAM_BYTES + 1))
            else:
                os.set_blocking(descriptor, True)
                data = _native.read_descriptor(file.fileno(), MAX_STREAM_BYTES).data
            if len(data) > MAX_STREAM_BYTES:
                raise SymbolFileError(f"it has more than {MAX_STREAM_BYTES} bytes", path=path)
            return data.toreadonly()
    except OSError as error:
        raise unreadable(path, error) from None


def as_utf8(text: memoryview) -> memoryview:
    """Text without its byte-order mark, recoded if the mark says UTF-16."""
    if bytes(text[:2]) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return memoryview(bytes(text).decode("utf-16", "replace").encode())
    return text[3:] if bytes(text[:3]) == codecs.BOM_UTF8 else text


def unreadable(path: str, error: Exception) -> SymbolFileError:
    raise_if_out_of_memory(error)
    remedy = "Make it readable to you with chmod or chown." if isinstance(error, PermissionError) else None
    return SymbolFileError(str(getattr(error, "strerror", None) or error).lower(), path=path, remedy=remedy)


def decompression_limit(compressed_size: int) -> int:
    return min(MAX_DECOMPRESSED_BYTES, _ALWAYS_ALLOWED_BYTES + compressed_size * MAX_COMPRESSION_RATIO)


def uncompressed(data: memoryview, path: str) -> memoryview:
    """The data itself, or what it holds if it is in gzip, xz, zstd or bzip2 format."""
    method = compression_of(data)
    return data if method is None else decompress(data, method, path, decompression_limit(len(data)))


def decompress(data: memoryview, method: str, path: str, limit: int) -> memoryview:
    try:
        output = _inflated(data, limit) if method == "zlib" else _expanded(data, method, limit)
    except DamagedStream as error:
        raise SymbolFileError(f"its {method} data is damaged ({error})", path=path, remedy="Copy it again.") from None
    if len(output) > limit:
        raise SymbolFileError(f"its {method} data expands to more than {limit} bytes", path=path)
    return memoryview(output).toreadonly()


def _inflated(data: memoryview, limit: int) -> bytearray:
    # libdeflate is more than twice as fast as zlib, and debug sections state their size, which it needs.
    import deflate

    try:
        inflated: bytearray = deflate.zlib_decompress(data, limit + 1)
    except (deflate.DeflateError, ValueError, OverflowError) as error:
        raise DamagedStream(str(error)) from error
    return inflated


def _expanded(data: memoryview, method: str, limit: int) -> bytearray:
    output = bytearray()
    for chunk in expanded_chunks(data, method):
        output += chunk
        if len(output) > limit:
            break
    return output
