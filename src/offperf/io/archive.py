"""Tar files, read where they lie. Nothing is ever unpacked to disk."""

import mmap
import posixpath
from typing import Any

from offperf.io.buffer_reader import BufferReader
from offperf.model.errors import SymbolFileError

MAX_MEMBERS = 5_000_000
MAX_SPARSE_BYTES = 16 << 30
"""The most that the sparse members of one archive may come to, holes included."""


class ArchiveTooLarge(SymbolFileError):
    """It is past a stated limit, but not damaged."""


class Archive:
    """Its regular files and links, each under its `member_path`. Only sparse files are copied."""

    def __init__(self, data: memoryview, path: str) -> None:
        import tarfile

        self.path = path
        self.contents: dict[str, memoryview] = {}
        self.links: dict[str, str] = {}
        sparse_bytes = stored_bytes = 0
        try:
            with tarfile.open(fileobj=BufferReader(data), mode="r:") as archive:
                for count, member in enumerate(archive):
                    name = member_path(member.name)
                    if count >= MAX_MEMBERS:
                        raise ArchiveTooLarge(f"it has more members than the limit of {MAX_MEMBERS:,}", path=path)
                    if member.size < 0:
                        raise tarfile.ReadError("a member has a negative size")
                    if member.issym():
                        self.links[name] = member.linkname
                    elif member.islnk() and (target := member_path(member.linkname)) in self.contents:
                        self.contents[name] = self.contents[target]
                    elif member.issparse():
                        if (sparse_bytes := sparse_bytes + member.size) > MAX_SPARSE_BYTES:
                            cause = f"its sparse files come to more than the limit of {MAX_SPARSE_BYTES >> 30} GiB"
                            raise ArchiveTooLarge(cause, path=path, remedy="Unpack it, and give the directory.")
                        pieces: Any = member.sparse
                        if (stored_bytes := stored_bytes + sum(abs(size) for _, size in pieces)) > len(data):
                            raise tarfile.ReadError("its sparse files claim more data than it has")
                        self.contents[name] = _with_holes(data[member.offset_data :], pieces, member.size)
                    elif member.isreg():
                        self.contents[name] = data[member.offset_data : member.offset_data + member.size]
        except (tarfile.TarError, IndexError, ValueError, OverflowError, RecursionError) as error:
            raise SymbolFileError(
                f"it is neither a directory nor a whole tar archive ({error})",
                path=path,
                remedy="Give a directory, or copy the archive again.",
            ) from None


def _with_holes(stored: memoryview, pieces: list[tuple[int, int]], size: int) -> memoryview:
    """Puts each stored piece at its offset. The holes are pages that are never written, so they take no memory."""
    whole = memoryview(mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY))[:size]
    for offset, length in pieces:
        if min(offset, length) < 0 or offset + length > size or length > len(stored):
            raise ValueError("a piece of a sparse file lies outside it")
        whole[offset : offset + length] = stored[:length]
        stored = stored[length:]
    return whole.toreadonly()


def member_path(member_name: str) -> str:
    return posixpath.normpath("/" + member_name.lstrip("/"))
