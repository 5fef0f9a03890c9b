"""The cache of debuginfod downloads, laid out as elfutils' client does, so that gdb and offperf share it."""

import os
import re
import time
from contextlib import AbstractContextManager, suppress
from typing import BinaryIO

from offperf.io.atomic_file import replacing
from offperf.model.strings import encode_name

MISS_REMEMBERED_SECONDS = 600
_KEPT_PATH_BYTES = 117


class DebuginfodCache:
    def __init__(self) -> None:
        older = os.path.expanduser("~/.debuginfod_client_cache")
        usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "debuginfod_client")
        self.directory = os.environ.get("DEBUGINFOD_CACHE_PATH") or (older if os.path.isdir(older) else usual)

    def paths(self, hex_id: str, kind: str, source_path: str) -> list[str]:
        """Where the file is stored, and then where an older elfutils would have put it."""
        names = [_source_name(source_path), _older_source_name(source_path)] if source_path else [kind]
        return [os.path.join(self.directory, hex_id, name) for name in names]

    def new_entry(self, path: str) -> AbstractContextManager[BinaryIO]:
        """It appears whole or not at all, and only its owner can read it: it may come from a protected server."""
        for directory in (self.directory, os.path.dirname(path)):
            os.makedirs(directory, 0o700, exist_ok=True)
        return replacing(path, private=True)

    def remember_miss(self, path: str) -> None:
        """An empty file says that no server had it."""
        with suppress(OSError), self.new_entry(path):
            pass

    def missed_lately(self, path: str) -> bool:
        seconds = MISS_REMEMBERED_SECONDS
        with suppress(OSError, ValueError), open(os.path.join(self.directory, "cache_miss_s")) as setting:
            seconds = int(setting.read())
        with suppress(OSError):
            status = os.stat(path)
            return not status.st_size and time.time() - status.st_mtime < seconds
        return False


def _source_name(source_path: str) -> str:
    """Since elfutils 0.192: the djb2 hash of the path's bytes, taken as signed, and the end of the path."""
    raw, digest = encode_name(source_path), 5381
    for byte in memoryview(raw).cast("b"):
        digest = (digest * 33 + byte) % (1 << 32)
    ending = re.sub(rb"[^\w.-]", b"#", raw[-_KEPT_PATH_BYTES:]).decode()
    return f"source-{digest:08x}-{ending}"


def _older_source_name(source_path: str) -> str:
    return "source" + source_path.replace("#", "#_").replace("/", "##").replace("\\", "#|")
