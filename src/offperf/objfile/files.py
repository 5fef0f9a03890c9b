"""Reads the files that a recording names: regular files only, and compressed ones within a limit."""

import mmap
import os
import stat
import zlib
from typing import TypeAlias

from offperf.model.columns import U8
from offperf.model.errors import SymbolFileError

Buffer: TypeAlias = bytes | memoryview | U8

MAX_DECOMPRESSED_BYTES = 8 << 30
MAX_COMPRESSION_RATIO = 2000
"""Real symbol lists, modules and debug sections reach about 50; deflate cannot pass 1032."""
_ALWAYS_ALLOWED_BYTES = 16 << 20
_CHUNK_BYTES = 1 << 20

_MAGICS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2"}


def map_file(path: str) -> memoryview:
    """The contents of a regular file. A FIFO or device is refused unopened, since opening one can block or act."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise SymbolFileError("it is not a regular file", path=path)
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
        with open(descriptor, "rb") as file:
            if os.fstat(descriptor).st_size == 0:
                return memoryview(b"")
            try:
                return memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
            except OSError:  # Some file systems cannot map files.
                return memoryview(file.read(os.fstat(descriptor).st_size))
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None


def unreadable(path: str, error: Exception) -> SymbolFileError:
    remedy = "Make it readable to you with chmod or chown." if isinstance(error, PermissionError) else None
    return SymbolFileError(str(getattr(error, "strerror", None) or error).lower(), path=path, remedy=remedy)


def compression_of(data: Buffer) -> str | None:
    head = bytes(data[:6])
    return next((name for magic, name in _MAGICS.items() if head.startswith(magic)), None)


def decompression_limit(compressed_size: int) -> int:
    return min(MAX_DECOMPRESSED_BYTES, _ALWAYS_ALLOWED_BYTES + compressed_size * MAX_COMPRESSION_RATIO)


def uncompressed(data: memoryview, path: str) -> memoryview:
    """The data itself, or what it holds if it is in gzip, xz, zstd or bzip2 format."""
    method = compression_of(data)
    return data if method is None else decompress(data, method, path, decompression_limit(len(data)))


def decompress(data: memoryview, method: str, path: str, limit: int) -> memoryview:
    try:
        if method == "zlib":
            output = memoryview(zlib.decompressobj().decompress(data, limit + 1))
        else:
            output = _read_stream(data, method, limit)
    except Exception as error:  # Each codec has its own error class, and is imported only when it is needed.
        raise SymbolFileError(f"its {method} data is damaged ({error})", path=path, remedy="Copy it again.") from None
    if len(output) > limit:
        raise SymbolFileError(f"its {method} data expands to more than {limit} bytes", path=path)
    return output


def _read_stream(data: memoryview, method: str, limit: int) -> memoryview:
    import importlib
    import io

    if method == "zstd":
        import zstandard

        stream = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    else:
        stream = importlib.import_module({"gzip": "gzip", "xz": "lzma", "bzip2": "bz2"}[method]).open(io.BytesIO(data))
    output = bytearray()
    while len(output) <= limit and (chunk := stream.read(_CHUNK_BYTES)):
        output += chunk
    return memoryview(output).toreadonly()
