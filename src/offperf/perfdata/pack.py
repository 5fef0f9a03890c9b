"""The pack format: a tar file with a manifest, a recording, and the files that name its code."""

import json
import re
from typing import Any, NamedTuple

from offperf.io.archive import Archive, ArchiveTooLarge, member_path
from offperf.model.errors import RecordingError, SymbolFileError

VERSION = 1
"""Raised only when an older reader would give wrong results. Readers pass over keys and roles that they do not know."""

MANIFEST = "offperf-pack.json"
RECORDING = "perf.data"
KCORE_DIR = f"{RECORDING}/kcore_dir"
MAX_MANIFEST_BYTES = 64 << 20

_THREAD_FILE = re.compile(rf"/{re.escape(RECORDING)}/data\.(0|[1-9][0-9]{{0,8}})")


class Entry(NamedTuple):
    """One use of a member. A file that several binaries need has an entry for each."""

    member: str
    size: int
    role: str
    """`recording`, or the value of a `resolve.files.search.FileRole`."""
    binary: str = ""
    """The path, in the recording, of the binary that needs it."""
    build_id: str = ""
    """That binary's, in hex, as recorded."""
    pid: int = -1
    """For JIT code, its process."""
    asked_as: str = ""
    """For a source or a part of the DWARF, the path by which the debug information names it."""
    found_at: str = ""
    origin: str = "d"
    """The letter by which `report -v` says where it was found."""
    named: bool = False
    """It was given with --kallsyms or --vmlinux."""
    verified: bool = False
    """For a kallsyms, that it is known to be the recorded kernel's."""
    archive_offset: int = -1
    """For a library that ran from an archive such as an APK, where it lay in that."""


class Pack(NamedTuple):
    archive: Archive
    entries: list[Entry]
    recording: list[memoryview]
    """The file with the header, and then any `data.N` files."""

    @property
    def kcore_dir(self) -> str | None:
        is_there = any(name.startswith(f"/{KCORE_DIR}/") for name in self.archive.contents)
        return f"{self.archive.path}/{KCORE_DIR}" if is_there else None


def manifest_bytes(entries: list[Entry]) -> bytes:
    defaults = Entry._field_defaults
    files = [{key: value for key, value in entry._asdict().items() if value != defaults.get(key)} for entry in entries]
    return json.dumps({"version": VERSION, "files": files}, indent=1).encode() + b"\n"


def open_pack(data: memoryview, path: str) -> Pack | None:
    """None for a tar file of another kind."""
    try:
        archive = Archive(data, path)
    except ArchiveTooLarge:
        raise
    except SymbolFileError:
        if MANIFEST.encode() not in bytes(data[:100]):
            return None
        raise _damaged(path, "its tar structure is cut short or broken") from None
    manifest = archive.contents.get(member_path(MANIFEST))
    if manifest is None:
        return None
    entries = _entries(manifest, path)
    for entry in entries:
        found = archive.contents.get(member_path(entry.member))
        if found is None or len(found) != entry.size:
            raise _damaged(path, f"{entry.member} is {'missing' if found is None else 'not of the size listed'}")
    main = archive.contents.get(f"/{RECORDING}", archive.contents.get(f"/{RECORDING}/data"))
    if main is None:
        raise _damaged(path, f"it has no {RECORDING}")
    threads = sorted((int(match[1]), name) for name in archive.contents if (match := _THREAD_FILE.fullmatch(name)))
    parts = [main, *(archive.contents[name] for _, name in threads)]
    if len(set(map(id, parts))) < len(parts):
        raise _damaged(path, "the files of its recording are links to one another")
    return Pack(archive, entries, parts)


def _entries(raw: memoryview, path: str) -> list[Entry]:
    if len(raw) > MAX_MANIFEST_BYTES:
        raise _damaged(path, f"its manifest has more than {MAX_MANIFEST_BYTES} bytes")
    try:
        manifest = json.loads(bytes(raw))
        version = manifest["version"]
        if type(version) is not int or version < 1:
            raise ValueError
        if version > VERSION:
            raise RecordingError(
                f"this pack is of version {version}, and this offperf reads up to version {VERSION}",
                path=path,
                remedy="To read it, upgrade to the offperf that wrote it, or a later one.",
            )
        return [_entry(fields) for fields in manifest["files"]]
    except (ValueError, TypeError, LookupError, RecursionError):
        raise _damaged(path, f"{MANIFEST} is not a valid manifest") from None


def _entry(fields: Any) -> Entry:
    entry = Entry(**{key: fields[key] for key in Entry._fields if key in fields})
    if any(type(value) is not kind for value, kind in zip(entry, Entry.__annotations__.values(), strict=True)):
        raise TypeError
    for text in (entry.member, entry.found_at, entry.origin):
        text.encode("utf-8", "surrogateescape")  # JSON can spell characters that no file name has.
    return entry


def _damaged(path: str, cause: str) -> RecordingError:
    return RecordingError(f"this pack is damaged: {cause}", path=path, remedy="Copy it again, or pack again.")
