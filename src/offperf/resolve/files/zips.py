"""Libraries that run straight from a zip archive, as Android's do from an APK. A path is `ARCHIVE!/MEMBER`."""

import struct
import zipfile
import zlib
from collections.abc import Iterator

from offperf.io.buffer_reader import BufferReader
from offperf.model.errors import SymbolFileError
from offperf.objfile.elf import ELF_MAGIC
from offperf.objfile.files import decompression_limit
from offperf.resolve.files.search import Library, Place
from offperf.resolve.files.trees import FileTree

_LOCAL_HEADER = struct.Struct("<26xHH")
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, ValueError, EOFError, RuntimeError, OSError, OverflowError)


class ZipTree(FileTree):
    """The members of the archive at a place. It has none if there is no such file."""

    def __init__(self, archive: Place) -> None:
        self.archive = archive
        self._opened: tuple[memoryview, zipfile.ZipFile] | None = None

    def shown(self, path: str) -> str:
        return f"{path.lstrip('/')} in {self.archive.shown}"

    def read(self, path: str) -> memoryview | None:
        try:
            if not (opened := self._open()) or (member := opened[1].NameToInfo.get(path.lstrip("/"))) is None:
                return None
            data, directory = opened
            if member.compress_type == zipfile.ZIP_STORED:
                return data[_start_of(member, data) :][: member.file_size]
            if member.file_size > decompression_limit(len(data)):
                raise ValueError("a member claims an implausible size")
            return memoryview(directory.read(member))
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def files(self, directory: str = "/") -> Iterator[str]:
        return (f"/{library.name}" for library in self.libraries() if f"/{library.name}".startswith(directory))

    def libraries(self) -> list[Library]:
        """The ELF files that are stored uncompressed, and so can be mapped."""
        try:
            if not (opened := self._open()):
                return []
            data, directory = opened
            stored = (member for member in directory.infolist() if member.compress_type == zipfile.ZIP_STORED)
            return [
                Library(member.filename, start, start + member.file_size)
                for member in stored
                if data[(start := _start_of(member, data)) : start + len(ELF_MAGIC)] == ELF_MAGIC
            ]
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def _open(self) -> tuple[memoryview, zipfile.ZipFile] | None:
        if self._opened is None and (data := self.archive.tree.read(self.archive.path)) is not None:
            self._opened = data, zipfile.ZipFile(BufferReader(data))
        return self._opened

    def _damaged(self, error: Exception) -> SymbolFileError:
        return SymbolFileError(
            f"it is no whole zip archive ({error})", path=self.archive.shown, remedy="Copy it again."
        )


def _start_of(member: zipfile.ZipInfo, data: memoryview) -> int:
    """The padding that aligns a library is in its local header, which the directory does not repeat."""
    name_size, extra_size = _LOCAL_HEADER.unpack_from(data, member.header_offset)
    return int(member.header_offset + _LOCAL_HEADER.size + name_size + extra_size)
