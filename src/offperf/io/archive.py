"""Tar files, read where they lie. Nothing is ever unpacked."""

import posixpath

from offperf.io.buffer_reader import BufferReader
from offperf.model.errors import SymbolFileError

MAX_MEMBERS = 5_000_000


class Archive:
    """Its regular files and links, each under its `member_path`. The contents are not copied."""

    def __init__(self, data: memoryview, path: str) -> None:
        import tarfile

        self.path = path
        self.contents: dict[str, memoryview] = {}
        self.links: dict[str, str] = {}
        try:
            with tarfile.open(fileobj=BufferReader(data), mode="r:") as archive:
                for count, member in enumerate(archive):
                    name = member_path(member.name)
                    if count > MAX_MEMBERS or member.size < 0:
                        raise tarfile.ReadError("too many members, or one of negative size")
                    if member.issym():
                        self.links[name] = member.linkname
                    elif member.islnk() and (target := member_path(member.linkname)) in self.contents:
                        self.contents[name] = self.contents[target]
                    elif member.isreg() and not member.issparse():
                        self.contents[name] = data[member.offset_data : member.offset_data + member.size]
        except (tarfile.TarError, ValueError, OverflowError, RecursionError) as error:
            raise SymbolFileError(
                f"it is neither a directory nor a whole tar archive ({error})",
                path=path,
                remedy="Give a directory, or copy the archive again.",
            ) from None


def member_path(member_name: str) -> str:
    return posixpath.normpath("/" + member_name.lstrip("/"))
