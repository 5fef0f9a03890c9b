"""What cannot go on. Only the front ends print these."""

import errno
import os
from collections.abc import Iterable

from offperf.model.escaping import one_line

# How the dynamic loader, Python's threads and zstd say that they were refused memory.
_NO_MEMORY = ("failed to map segment", "cannot allocate memory", "can't start new thread", "not enough memory")


class OffperfError(Exception):
    """The base of every error that offperf raises for bad input."""

    def __init__(
        self,
        cause: str,
        *,
        path: str | os.PathLike[str] | None = None,
        offset: int | None = None,
        remedy: str | list[str] | None = None,
    ) -> None:
        """A remedy of several lines is a list. A line break within a string comes from a name, and is spelled out."""
        super().__init__(cause)
        self.cause = cause
        self.path = None if path is None else os.fspath(path)
        self.offset = offset
        self.remedy = "\n".join(map(one_line, [remedy] if isinstance(remedy, str) else remedy or ())) or None

    def __str__(self) -> str:
        place = "" if self.path is None else f"{self.path}: "
        at = "" if self.offset is None else f" (at offset {self.offset:#x})"
        return one_line(f"{place}{self.cause}{at}") + (f"\n{self.remedy}" if self.remedy else "")


class RecordingError(OffperfError):
    """A recording cannot be read."""


class SymbolFileError(OffperfError):
    """A binary, debug file or symbol list cannot be read."""


class UsageError(OffperfError):
    """An option or argument is wrong, or asks for something that the recording lacks."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> UsageError:
    """An error that offers the nearest valid name, or all of them when none is near."""
    import difflib

    names = sorted(valid)
    nearest = difflib.get_close_matches(name, names, n=1)
    remedy = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return UsageError(f"unknown {kind} '{name}'", remedy=remedy)


def beyond_limit(limit: str) -> OffperfError:
    """The extension raises this when one of its tables has run out of ids."""
    remedy = "Record for a shorter time, or split the recording with perf record --switch-output."
    return OffperfError(f"the input is larger than offperf can hold: {limit}", remedy=remedy)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or any(words in str(error).lower() for words in _NO_MEMORY)


def raise_if_out_of_memory(error: BaseException) -> None:
    """For a handler that would otherwise blame a file."""
    if is_out_of_memory(error):
        raise MemoryError from error
