"""A debuginfod client that shares elfutils' cache."""

import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import quote, unquote, urlsplit

from offperf.io.atomic_file import replacing
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import SymbolFileError
from offperf.model.progress import Progress
from offperf.model.strings import encode_name
from offperf.objfile.elf import ElfFile
from offperf.resolve.files.search import Outcome, Place, Search, same_build
from offperf.resolve.files.trees import HostTree

if TYPE_CHECKING:
    from http.client import HTTPResponse

DEFAULT_SILENCE_SECONDS = 30
DEFAULT_DOWNLOAD_SECONDS = 1800
DEFAULT_MAX_BYTES = 16 << 30
MISS_REMEMBERED_SECONDS = 600
_CHUNK_BYTES = 1 << 18
_CACHE_NAME_BYTES = 200


class Debuginfod:
    def __init__(self, urls: Sequence[str], diagnostics: Diagnostics, progress: Progress) -> None:
        self._urls = [(url if "://" in url else f"http://{url}").rstrip("/") for url in urls]
        self._diagnostics = diagnostics
        self._progress = progress
        self._cache = _cache_directory()
        self._all_answered = True

    def fetch(self, search: Search, hex_id: str, kind: str, source_path: str = "") -> Place | None:
        """The cached copy of an `executable`, `debuginfo` or `source`, downloaded if need be."""
        cached = os.path.join(self._cache, hex_id, kind + _escaped(source_path))
        with suppress(OSError):
            status = os.stat(cached)
            if status.st_size:
                return Place(HostTree(), cached, "b")
            if time.time() - status.st_mtime < MISS_REMEMBERED_SECONDS:  # elfutils marks a miss with an empty file.
                search.note(cached, Outcome.ABSENT, "debuginfod lacked it a few minutes ago")
                return None
        all_absent = self._all_answered
        for server in list(self._urls):
            url = f"{server}/buildid/{hex_id}/{kind}{quote(encode_name(source_path))}"
            outcome, detail = self._download(server, url, cached, b"" if source_path else bytes.fromhex(hex_id))
            if outcome is Outcome.USED:
                return Place(HostTree(), cached, "b")
            search.note(_without_password(url), outcome, detail)
            all_absent &= not detail
        if all_absent:
            with suppress(OSError), _cache_entry(cached):
                pass
        return None

    def _download(self, server: str, url: str, cached: str, build_id: bytes) -> tuple[Outcome, str]:
        from http.client import HTTPException
        from urllib.error import HTTPError

        try:
            with _open_url(url) as response, _cache_entry(cached) as file:
                self._receive(response, file, url, build_id)
        except HTTPError as error:
            error.close()
            return Outcome.ABSENT, "" if error.code == 404 else f"HTTP status {error.code}"
        except SymbolFileError as error:
            self._diagnostics.add("debuginfod-refused", f"not used: {error.cause}", path=_without_password(url))
            return Outcome.WRONG_BUILD, error.cause
        except (OSError, HTTPException, ValueError) as error:
            cause = str(getattr(error, "reason", error))
            self._urls.remove(server)
            self._all_answered = False
            self._diagnostics.add(
                "debuginfod-failed",
                f"this debuginfod server is not asked again: {cause}",
                path=_without_password(server),
                remedy="Check the URL, or raise DEBUGINFOD_TIMEOUT.",
            )
            return Outcome.ABSENT, cause
        return Outcome.USED, ""

    def _receive(self, response: "HTTPResponse", file: BinaryIO, url: str, build_id: bytes) -> None:
        size = int(response.headers.get("Content-Length") or 0)
        deadline = time.monotonic() + _setting("DEBUGINFOD_MAXTIME", DEFAULT_DOWNLOAD_SECONDS)
        max_bytes, done = _setting("DEBUGINFOD_MAXSIZE", DEFAULT_MAX_BYTES), 0
        while chunk := response.read1(_CHUNK_BYTES):
            done += file.write(chunk)
            if max(done, size) > max_bytes:
                raise SymbolFileError(f"it has more than {max_bytes:.0f} bytes (DEBUGINFOD_MAXSIZE)")
            if time.monotonic() > deadline:
                raise TimeoutError("a download took longer than DEBUGINFOD_MAXTIME")
            self._progress(f"Downloading {_without_password(url)}", done, size)
        if done < size:
            raise ConnectionError(f"a download ended after {done} of {size} bytes")
        file.flush()
        if build_id and not same_build(build_id, found := ElfFile.open(file.name).build_id):
            raise SymbolFileError(f"it has build id {found.hex() or 'none'}, not {build_id.hex()}")


def _open_url(url: str) -> "HTTPResponse":
    import base64
    from urllib.request import Request, urlopen

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ValueError("only http and https are supported")
    request = Request(_without_password(url), headers={"User-Agent": "offperf"})
    if parts.username:
        secret = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {secret}")
    response: HTTPResponse = urlopen(request, timeout=_setting("DEBUGINFOD_TIMEOUT", DEFAULT_SILENCE_SECONDS))
    return response


def _without_password(url: str) -> str:
    scheme, _, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def _cache_entry(path: str) -> AbstractContextManager[BinaryIO]:
    """Other programs read the cache too, so a file appears there complete or not at all."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return replacing(path)


def _escaped(source_path: str) -> str:
    """A source path as one file name, spelled as elfutils 0.188 does unless that would be too long."""
    name = source_path.replace("#", "#_").replace("/", "##").replace("\\", "#|")
    if len(encode_name(name)) <= _CACHE_NAME_BYTES:
        return name
    import hashlib

    return "-" + hashlib.sha256(encode_name(source_path)).hexdigest()


def _cache_directory() -> str:
    older = os.path.expanduser("~/.debuginfod_client_cache")
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "debuginfod_client")
    return os.environ.get("DEBUGINFOD_CACHE_PATH") or (older if os.path.isdir(older) else usual)


def _setting(name: str, default: int) -> float:
    with suppress(ValueError):
        if (value := float(os.environ.get(name, ""))) > 0:
            return value
    return default
