"""The formats in which people compress whole files. Each codec is imported only when it is met."""

import importlib
from collections.abc import Iterator

from offperf.io.buffer_reader import BufferReader
from offperf.model.errors import raise_if_out_of_memory

_MAGICS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2"}
_MODULES = {"gzip": "gzip", "xz": "lzma", "bzip2": "bz2"}
_CHUNK_BYTES = 1 << 20
# pzstd starts a file with a frame that decoders skip. Its magic is any of 0x50 to 0x5f, and then these bytes.
_SKIPPABLE_FRAME = b"\x2a\x4d\x18"
_LARGEST_ZSTD_WINDOW = 1 << 31  # As zstd --long=31 writes.


class DamagedStream(Exception):
    """Compressed data is cut or damaged."""


def compression_of(data: bytes | memoryview) -> str | None:
    head = bytes(data[:6])
    if head[1:4] == _SKIPPABLE_FRAME and head[0] >> 4 == 5:
        return "zstd"
    return next((name for magic, name in _MAGICS.items() if head.startswith(magic)), None)


def expanded_chunks(data: memoryview, method: str) -> Iterator[bytes]:
    """Gives all that comes before any damage."""
    try:
        if method == "zstd":
            import zstandard

            decompressor = zstandard.ZstdDecompressor(max_window_size=_LARGEST_ZSTD_WINDOW)
            stream = decompressor.stream_reader(data, read_across_frames=True)
        else:
            stream = importlib.import_module(_MODULES[method]).open(BufferReader(data))
        # read1 hands over what is there, where read would drop it on meeting the damage.
        while chunk := stream.read1(_CHUNK_BYTES):
            yield chunk
    except Exception as error:  # Each codec has error classes of its own.
        raise_if_out_of_memory(error)
        raise DamagedStream(str(error)) from error
