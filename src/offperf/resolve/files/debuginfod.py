"""A debuginfod client that takes the settings of elfutils' own, and shares its cache."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from offperf.io.archive import member_path
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import SymbolFileError, raise_if_out_of_memory
from offperf.model.progress import Progress
from offperf.model.strings import encode_name
from offperf.objfile.elf import SHT_NOBITS, ElfFile
from offperf.objfile.files import as_utf8, read_stream
from offperf.resolve.files.debuginfod_cache import DebuginfodCache
from offperf.resolve.files.search import Outcome, Place, Search, same_build
from offperf.resolve.files.trees import HostTree

DEFAULT_TIMEOUT_SECONDS = 90
DEFAULT_MAX_BYTES = 16 << 30
DEFAULT_RETRIES = 2

_HEADER = re.compile(r"([\w!$%&'*+.^`|~-]+):[ \t]*([^\0]*)", re.ASCII)
_NOT_FOUND = 404
_NOT_ALLOWED = (401, 403)


class _Wanted(NamedTuple):
    hex_id: str
    kind: str
    source_path: str


class _WrongBuild(SymbolFileError):
    pass


class _Unconfirmed(Exception):
    """Nothing shows that this source came whole, so other runs must not take it from the cache."""


class Debuginfod:
    """Fetches files by build id from the cache or the servers. A server that cannot be reached is not asked again."""

    def __init__(self, urls: Sequence[str], diagnostics: Diagnostics, progress: Progress) -> None:
        self._diagnostics = diagnostics
        self._progress = progress
        self._cache = DebuginfodCache()
        self._all_answered = True
        self._servers: list[str] = []
        needs_signatures = False
        for url in urls:
            if url.startswith("ima:"):
                needs_signatures = url == "ima:enforcing"
                continue
            self._servers.append(server := (url if "://" in url else f"http://{url}").rstrip("/"))
            if needs_signatures:
                cause = "ima:enforcing asks for signatures, which offperf cannot check"
                self._give_up(server, cause, "Fetch the files with debuginfod-find, or put ima:ignore before it.")

    def fetch(self, search: Search, hex_id: str, kind: str, source_path: str = "") -> Place | None:
        """A local copy of an `executable`, `debuginfo` or `source`, downloaded if need be."""
        wanted, paths = _Wanted(hex_id, kind, source_path), self._cache.paths(hex_id, kind, source_path)
        for path in paths:
            if self._is_cached(search, wanted, path):
                return Place(HostTree(), path, "b")
        if self._cache.missed_lately(paths[0]):
            search.note(paths[0], Outcome.ABSENT, "debuginfod lacked it a few minutes ago")
            return None
        all_absent = self._all_answered
        for server in list(self._servers):
            try:
                found, absent = self._ask(search, server, wanted, paths[0])
            except OSError as error:
                self._note_cache_failure(search, error)
                return None
            if found:
                return Place(HostTree(), found, "b")
            all_absent &= absent
        if all_absent:
            self._cache.remember_miss(paths[0])
        return None

    def _is_cached(self, search: Search, wanted: _Wanted, path: str) -> bool:
        try:
            if not os.path.getsize(path):
                return False
            _verify(path, wanted)
        except (OSError, ValueError):
            return False
        except SymbolFileError as error:
            search.note(path, Outcome.ABSENT, f"the cached copy was bad: {error.cause}")
            return False
        return True

    def _ask(self, search: Search, server: str, wanted: _Wanted, cached: str) -> tuple[str | None, bool]:
        """The file's local path, if it was had, and whether the server said that it has no such file."""
        from offperf.io.download import DownloadError, without_password

        request = f"/buildid/{wanted.hex_id}/{wanted.kind}"
        if server.startswith("file://"):
            from urllib.request import url2pathname

            source = wanted.source_path and member_path(wanted.source_path)
            path = url2pathname(urlsplit(server).path) + request + source
            if os.path.isfile(path):
                return path, False
            search.note(path, Outcome.ABSENT)
            return None, False  # Looking again costs nothing, so the miss is not remembered.
        url = server + request + quote(encode_name(wanted.source_path))
        shown = without_password(url)
        try:
            for _ in range(int(_setting("DEBUGINFOD_RETRY_LIMIT", DEFAULT_RETRIES))):
                try:
                    return self._download(url, wanted, cached), False
                except DownloadError as error:
                    if not error.transient:
                        raise
            return self._download(url, wanted, cached), False
        except SymbolFileError as error:
            self._diagnostics.add("debuginfod-refused", f"not used: {error.cause}", path=shown)
            search.note(shown, Outcome.WRONG_BUILD if isinstance(error, _WrongBuild) else Outcome.ABSENT, error.cause)
        except DownloadError as error:
            if error.status == _NOT_FOUND:
                search.note(shown, Outcome.ABSENT)
                return None, True
            search.note(shown, Outcome.ABSENT, str(error))
            self._note_server_failure(server, str(error), error.status)
        return None, False

    def _download(self, url: str, wanted: _Wanted, cached: str) -> str:
        from offperf.io.download import Download, Limits, without_password

        limits = Limits(_limit("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_SECONDS), _limit("DEBUGINFOD_MAXTIME", 0))
        max_bytes = _limit("DEBUGINFOD_MAXSIZE", DEFAULT_MAX_BYTES)
        download, done = Download(url, self._headers, limits), 0
        try:
            with self._cache.new_entry(cached) as file:
                for chunk in download.chunks():
                    if max(done := done + len(chunk), download.size) > max_bytes:
                        raise SymbolFileError(f"it has more than {max_bytes:.0f} bytes (DEBUGINFOD_MAXSIZE)")
                    file.write(chunk)
                    self._progress(f"Downloading {without_password(url)}", done, download.size)
                file.close()  # Windows renames no file that is open.
                _verify(file.name, wanted)
                if wanted.source_path and not download.known_whole:
                    os.replace(file.name, f"{cached}.unconfirmed")
                    raise _Unconfirmed
        except _Unconfirmed:
            return f"{cached}.unconfirmed"
        return cached

    @cached_property
    def _headers(self) -> dict[str, str]:
        if not (path := os.environ.get("DEBUGINFOD_HEADERS_FILE")):
            return {}
        remedy = "DEBUGINFOD_HEADERS_FILE names a file with one 'Name: value' on each line."
        try:
            lines = [line.strip().decode("latin-1") for line in bytes(as_utf8(read_stream(path))).splitlines()]
        except SymbolFileError as error:
            self._diagnostics.add("debuginfod-headers", error.cause, path=path, remedy=remedy)
            return {}
        headers = {}
        for number, line in enumerate(lines, 1):
            if match := _HEADER.fullmatch(line):
                headers[match[1]] = match[2]
            elif line and not line.startswith("#"):  # The line itself may hold a secret, and is not shown.
                self._diagnostics.add("debuginfod-headers", f"line {number} is no header", path=path, remedy=remedy)
        return headers

    def _note_server_failure(self, server: str, cause: str, status: int) -> None:
        from offperf.io.download import without_password

        if not status:
            self._give_up(server, cause, "Check the URL, or raise DEBUGINFOD_TIMEOUT or DEBUGINFOD_MAXTIME.")
            return
        denied = status in _NOT_ALLOWED
        self._diagnostics.add(
            "debuginfod-failed",
            f"this debuginfod server {'denied access' if denied else 'failed'}: {cause}",
            path=without_password(server),
            remedy="Put its credentials in the file that DEBUGINFOD_HEADERS_FILE names." if denied else None,
        )

    def _give_up(self, server: str, cause: str, remedy: str) -> None:
        from offperf.io.download import without_password

        self._servers.remove(server)
        self._all_answered = False
        message = f"this debuginfod server is left out: {cause}"
        self._diagnostics.add("debuginfod-failed", message, path=without_password(server), remedy=remedy)

    def _note_cache_failure(self, search: Search, error: OSError) -> None:
        raise_if_out_of_memory(error)
        message = f"cannot write to the debuginfod cache: {error.strerror}"
        remedy = "Set DEBUGINFOD_CACHE_PATH to a directory that is writable and has room."
        self._diagnostics.add("debuginfod-cache", message, path=self._cache.directory, remedy=remedy)
        search.note(self._cache.directory, Outcome.ABSENT, message)


def _verify(path: str, wanted: _Wanted) -> None:
    """Refuses an ELF file that is cut short or of another build. A source has nothing to be checked against."""
    if wanted.source_path:
        return
    elf = ElfFile.open(path)
    ends = (section.offset + section.size for section in elf.sections if section.type != SHT_NOBITS)
    if elf.sections_cut or max(ends, default=0) > len(elf.data):
        raise SymbolFileError("it is cut short")
    if not same_build(bytes.fromhex(wanted.hex_id), elf.build_id):
        raise _WrongBuild(f"it has build id {elf.build_id.hex() or 'none'}, not {wanted.hex_id}")


def _setting(name: str, default: float) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(os.environ.get(name, ""))):
            return value
    return default


def _limit(name: str, default: float) -> float:
    """Zero or less means none."""
    value = _setting(name, default)
    return value if value > 0 else math.inf
