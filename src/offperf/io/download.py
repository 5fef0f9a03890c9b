"""One HTTP download, within limits of time and size. Importing this module loads Python's slow-to-start urllib."""

import base64
import gzip
import http.client
import io
import math
import socket
import time
import urllib.request
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from offperf.model.errors import raise_if_out_of_memory

PROGRESS_BYTES = 100 << 10
_CHUNK_BYTES = 1 << 18
_LONGEST_WAIT_SECONDS = 1e6  # Sockets take no infinite time-out.


class Limits(NamedTuple):
    stall_seconds: float = math.inf
    """For each `PROGRESS_BYTES` of the answer, so that a server cannot hold on by sending a byte now and then."""
    total_seconds: float = math.inf


class DownloadError(Exception):
    """The server or the network failed. A `transient` failure may not come again."""

    def __init__(self, cause: str, *, status: int = 0, transient: bool = False) -> None:
        super().__init__(cause)
        self.status = status
        self.transient = transient


class Download:
    """Fetches one URL, a chunk at a time.

    `headers`, and a password in the URL, go to the URL's own server only, and not to one that it redirects to.
    """

    def __init__(self, url: str, headers: Mapping[str, str], limits: Limits) -> None:
        self._url = url
        self._headers = headers
        self._limits = limits
        self.size = 0
        """What the server said the file's size is, or 0."""
        self.known_whole = False
        """False after the last chunk if only the closing of the connection marked the end."""

    def chunks(self) -> Iterator[bytes]:
        try:
            with self._open() as response:
                yield from self._body(response)
        except HTTPError as error:
            error.close()
            raise DownloadError(f"HTTP status {error.code}", status=error.code, transient=error.code >= 500) from None
        except (OSError, EOFError, ValueError, zlib.error, http.client.HTTPException) as error:
            raise_if_out_of_memory(error)
            cause = getattr(error, "reason", error)
            transient = isinstance(cause, ConnectionResetError | EOFError | http.client.IncompleteRead)
            raise DownloadError(str(cause), transient=transient) from None

    def _open(self) -> Any:
        parts = urlsplit(self._url)
        if parts.scheme not in ("http", "https"):
            raise ValueError(f"{parts.scheme}:// is not supported")
        private = dict(self._headers)
        if parts.username:
            secret = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
            private = {"Authorization": f"Basic {secret}", **private}
        url = without_password(self._url)
        opener = urllib.request.OpenerDirector()
        opener.addheaders = [("User-Agent", "offperf"), ("Accept-Encoding", "gzip")]
        for handler in (
            urllib.request.ProxyHandler(),
            urllib.request.UnknownHandler(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPErrorProcessor(),
            _Redirects(),
            _Connector(url, private, _Clock(self._limits)),
        ):
            opener.add_handler(handler)
        return opener.open(url)

    def _body(self, response: http.client.HTTPResponse) -> Iterator[bytes]:
        compressed = response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip")
        stated = response.headers.get("X-Debuginfod-Size", "")
        self.size = int(stated) if stated.isdigit() else 0 if compressed else response.length or 0
        has_end_mark = compressed or response.chunked or response.length is not None
        body, done = gzip.GzipFile(fileobj=response) if compressed else response, 0
        while chunk := body.read1(_CHUNK_BYTES):
            done += len(chunk)
            yield chunk
        if response.length or done < self.size:
            raise EOFError(f"a download broke off after {done} bytes")
        self.known_whole = has_end_mark or bool(self.size)


def without_password(url: str) -> str:
    scheme, _, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


class _Clock:
    """Keeps track of how long a download may still take under its limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._started = self._progressed = time.monotonic()
        self._bytes_since = 0

    def count(self, size: int) -> None:
        self._bytes_since += size
        if self._bytes_since >= PROGRESS_BYTES:
            self._progressed, self._bytes_since = time.monotonic(), 0

    def seconds_left(self) -> float:
        deadline = min(self._started + self._limits.total_seconds, self._progressed + self._limits.stall_seconds)
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        return min(left, _LONGEST_WAIT_SECONDS)


class _TimedReader(io.RawIOBase):
    """Reads a socket until the download's time is up.

    A socket's own time-out starts again with every byte; this one does not.
    """

    def __init__(self, connection: socket.socket, clock: _Clock) -> None:
        self._socket = connection
        self._stream = connection.makefile("rb", buffering=0)
        self._clock = clock

    def makefile(self, _mode: str) -> io.BufferedReader:
        """All that an HTTPResponse asks of its socket."""
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._socket.settimeout(self._clock.seconds_left())
        size = self._stream.readinto(buffer) or 0
        self._clock.count(size)
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Connector(urllib.request.AbstractHTTPHandler):
    """Makes each request of a download: the first, and those that it is redirected to."""

    def __init__(self, url: str, private_headers: Mapping[str, str], clock: _Clock) -> None:
        super().__init__()
        first = urlsplit(url)
        self._own_servers = {(scheme, first.hostname, first.port) for scheme in (first.scheme, "https")}
        self._private_headers = private_headers
        self._clock = clock

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        parts = urlsplit(request.full_url)
        if (parts.scheme, parts.hostname, parts.port) in self._own_servers:
            for name, value in self._private_headers.items():
                request.add_unredirected_header(name, value)
        return self.do_request_(request)

    https_request = http_request

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(partial(self._connection, http.client.HTTPConnection), request)

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(partial(self._connection, http.client.HTTPSConnection), request)

    def _connection(self, kind: Any, host: str, **_options: Any) -> Any:
        connection = kind(host, timeout=self._clock.seconds_left())
        connection.response_class = self._response
        return connection

    def _response(self, connection: socket.socket, *arguments: Any, **options: Any) -> http.client.HTTPResponse:
        reader: Any = _TimedReader(connection, self._clock)
        return http.client.HTTPResponse(reader, *arguments, **options)


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, request: urllib.request.Request, response: Any, *details: Any) -> Any:
        response.close()  # urllib would read all of its body, however long.
        return super().redirect_request(request, response, *details)
