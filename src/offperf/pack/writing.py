"""Writes a pack. Its members lie as in a --symfs, so that perf can use an unpacked one too."""

import bz2
import gzip
import lzma
import posixpath
import tarfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import IO, NamedTuple, cast

from offperf.io.archive import member_path
from offperf.io.atomic_file import atomic_file
from offperf.io.buffer_reader import BufferReader
from offperf.model.progress import Progress
from offperf.model.tables import BinaryKind
from offperf.perfdata.inputs import RecordingFiles
from offperf.perfdata.pack import KCORE_DIR, MANIFEST, RECORDING, Entry, manifest_bytes
from offperf.resolve.files.places import DELETED_SUFFIX, debug_path
from offperf.resolve.files.search import FileRole, UsedFile
from offperf.resolve.profile import ResolvedProfile

_KCORE_FILES = ("kallsyms", "modules", "kcore")
_LONGEST_MEMBER_NAME = 1000


class PackContents(NamedTuple):
    entries: list[Entry]
    members: dict[str, memoryview]


def pack_contents(files: RecordingFiles, profile: ResolvedProfile, needed: list[UsedFile]) -> PackContents:
    locator, kernel = profile.symbols.locator, profile.symbols.kernel
    is_directory = bool(files.thread_files or files.kcore_dir)
    members = {f"{RECORDING}/data" if is_directory else RECORDING: files.main.data}
    members |= {f"{RECORDING}/data.{number}": part.data for number, part in enumerate(files.thread_files)}
    member_of: dict[str, str] = {}
    for name in _KCORE_FILES if files.kcore_dir else ():
        place = locator.places.local(f"{files.kcore_dir}/{name}")
        if (data := place.tree.read(place.path)) is not None:
            members[member_of.setdefault(place.shown, f"{KCORE_DIR}/{name}")] = data
    entries = [Entry(name, len(data), "recording") for name, data in members.items()]
    names = _MemberNames()
    for used in needed:
        place, binary = used.place, used.binary
        if place.shown not in member_of:
            members[member_of.setdefault(place.shown, names.claim(used))] = used.data
        member, library = member_of[place.shown], locator.search(binary).in_archive
        entry = Entry(member, len(members[member]), used.role.value, binary.path, binary.build_id.hex(), binary.pid)
        entries.append(
            entry._replace(
                asked_as=used.asked_as if used.role in (FileRole.SOURCE, FileRole.DWARF_PART) else "",
                found_at=place.tree.original(place.path),
                origin=place.origin,
                archive_offset=library.start if library and used.role is FileRole.RUNTIME else -1,
                named=place in (locator.places.kallsyms, locator.places.vmlinux),
                verified=used.role is FileRole.KALLSYMS
                and bool(kernel and kernel.kernel_list and kernel.kernel_list.known_build),
            )
        )
    return PackContents(entries, members)


def save_pack(contents: PackContents, path: str, progress: Progress) -> None:
    """It is as private as the recording, which perf makes readable by its owner only."""
    with atomic_file(path, private=True) as stream:
        write_pack(contents, stream, path, progress)


def write_pack(contents: PackContents, output: IO[bytes], name: str, progress: Progress) -> None:
    """The end of `name` chooses the compression."""
    manifest = memoryview(manifest_bytes(contents.entries))
    total, done, now = sum(map(len, contents.members.values())), 0, int(time.time())
    with _compressing(output, name) as stream, tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 16) as archive:
        for member, data in {MANIFEST: manifest, **contents.members}.items():
            progress("Writing the pack", min(done, total), total)
            header = tarfile.TarInfo(member)
            header.size, header.mtime = len(data), now
            archive.addfile(header, BufferReader(data))
            done += len(data)


def _compressing(output: IO[bytes], name: str) -> AbstractContextManager[IO[bytes]]:
    """The highest levels would take minutes for a large recording, and save little."""
    match posixpath.splitext(name)[1].lower():
        case ".gz" | ".tgz":
            return cast(IO[bytes], gzip.GzipFile("", "wb", 6, output))
        case ".xz":
            return cast(IO[bytes], lzma.LZMAFile(output, "wb", preset=3))
        case ".bz2":
            return cast(IO[bytes], bz2.BZ2File(output, "wb"))
        case ".zst":
            import zstandard

            return zstandard.ZstdCompressor().stream_writer(output, closefd=False)
    return nullcontext(output)


class _MemberNames:
    """Names the files in a pack.

    Two builds may share a path, and a path may be another's directory; each file still needs a name of its own.
    """

    def __init__(self) -> None:
        self._files: set[str] = set()
        self._directories: set[str] = set()

    def claim(self, used: UsedFile) -> str:
        fallback = f"other/{len(self._files)}"
        name = next((name for name in _usual_names(used) if self._is_free(name)), fallback)
        self._files.add(name)
        self._directories.update(_parents(name))
        return name

    def _is_free(self, name: str) -> bool:
        if len(name) > _LONGEST_MEMBER_NAME or "\0" in name or name.endswith("/"):
            return False
        return name not in self._files and name not in self._directories and self._files.isdisjoint(_parents(name))


def _parents(name: str) -> list[str]:
    return [name[:end] for end, letter in enumerate(name) if letter == "/"]


def _usual_names(used: UsedFile) -> Iterator[str]:
    kind, hex_id = used.binary.kind, used.build_id.hex()
    if used.role in (FileRole.KALLSYMS, FileRole.KCORE):
        yield used.role.value
    elif used.role is FileRole.DEBUG and hex_id:
        yield "symfs" + debug_path(hex_id)
    elif used.role is FileRole.DEBUG:
        yield "symfs" + member_path(posixpath.join(posixpath.dirname(used.binary.path), used.asked_as))
    elif kind is BinaryKind.KERNEL and used.role is FileRole.RUNTIME:
        yield "vmlinux"
    elif kind is not BinaryKind.VDSO:
        path = used.asked_as.removesuffix(DELETED_SUFFIX)
        # A module is stored decompressed.
        yield "symfs" + member_path(
            path.partition(".ko.")[0] + ".ko" if kind is BinaryKind.MODULE and ".ko." in path else path
        )
    if hex_id:
        leaf = "vdso" if kind is BinaryKind.VDSO else "elf" if used.role is FileRole.RUNTIME else "debug"
        yield f"symfs/.debug/.build-id/{hex_id[:2]}/{hex_id[2:]}/{leaf}"
