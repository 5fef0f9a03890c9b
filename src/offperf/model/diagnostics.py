"""What went wrong without stopping the analysis."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum

from offperf.model.escaping import one_line


class Cause(IntEnum):
    """Why an address has no symbol."""

    RESOLVED = 0
    NO_MAPPING = 1
    BINARY_MISSING = 2
    WRONG_BUILD = 3
    BINARY_UNREADABLE = 4
    STRIPPED = 5
    NO_SYMBOL = 6
    JIT_MAP_MISSING = 7
    KERNEL_SYMBOLS_MISSING = 8
    KERNEL_ADDRESSES_HIDDEN = 9
    OTHER_BOOT = 10
    GUEST = 11


class StackEnd(IntEnum):
    """Why a sample's stack has no further frame."""

    COMPLETE = 0
    DUMP_TOO_SMALL = 1
    BINARY_MISSING = 2
    NO_CFI = 3
    NO_MAPPING = 4
    BAD_CFI = 5
    NO_USER_STATE = 6
    UNSUPPORTED_ARCH = 7
    DEPTH_LIMIT = 8
    BAD_CHAIN = 9
    DEFERRED_PART_MISSING = 10
    OTHER_STACK = 11


@dataclass(frozen=True)
class Diagnostic:
    """One finding. `kind` is a stable name for programs; `warn` says that every command should print it."""

    kind: str
    message: str
    path: str | None = None
    remedy: str | None = None
    warn: bool = True

    def __str__(self) -> str:
        place = "" if self.path is None else f"{self.path}: "
        return one_line(f"{place}{self.message}" + (f". {self.remedy}" if self.remedy else ""))


class Diagnostics:
    """The findings of one profile, each kept once. It grows as files are read on demand."""

    def __init__(self, found: Iterable[Diagnostic] = ()) -> None:
        self._found = dict.fromkeys(found)

    def add(
        self, kind: str, message: str, *, path: str | None = None, remedy: str | None = None, warn: bool = True
    ) -> None:
        self._found[Diagnostic(kind, message, path, remedy, warn)] = None

    def extend(self, found: Iterable[Diagnostic]) -> None:
        self._found |= dict.fromkeys(found)

    @contextmanager
    def sorting_new_ones(self) -> Iterator[None]:
        """For work on several threads, whose findings would come in another order on each run."""
        known = len(self._found)
        yield
        found = list(self._found)
        self._found = dict.fromkeys(found[:known] + sorted(found[known:], key=str))

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(list(self._found))
