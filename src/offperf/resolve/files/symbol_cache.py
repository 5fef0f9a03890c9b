"""Parsed files that several recordings can share."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from offperf.objfile.elf import ElfFile

_T = TypeVar("_T")


class SymbolCache:
    """Pass one to each of several profiles, and a binary or kallsyms that they have in common is parsed once.

    Binaries are known by build id. Archives, directory listings and symbol lists are known by path, so keep a cache
    only for as long as those do not change.
    """

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.RLock] = {}

    def get(self, key: Hashable, make: Callable[[], _T]) -> _T:
        with self._locks.setdefault(key, threading.RLock()):
            if key not in self._values:
                self._values[key] = make()
        value: _T = self._values[key]
        return value


def elf_key(elf: ElfFile | None) -> Hashable:
    """Equal for copies of a file. A binary, its stripped copy and its debug file share an id but not a size."""
    return None if elf is None else (elf.build_id or elf, len(elf.data))
