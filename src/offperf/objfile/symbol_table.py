"""Address ranges with names. A name is decoded, chosen among its aliases and demangled only when it is asked for."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from offperf import _native
from offperf.model.columns import I32, I64, U64, U64_MASK, Mask, rows_by_id, starts_of
from offperf.model.lazy import cached_property
from offperf.model.strings import Strings, decode_name, encode_name
from offperf.objfile.demangle import demangle

MAX_SYMBOL_NAME_BYTES = 1 << 20
PAGE_SIZE = 4096
_WORTH_COLUMNS = 32
_SOURCE_SHIFT = 48
_MARKER = re.compile(r"__(start|stop|end)_\w+|__\w+_(start|begin|end)|_[se]?(init|exit)?(text|data)|_end|_?etext")


class NameSource(NamedTuple):
    """NUL-terminated names, laid end to end."""

    data: bytes | memoryview
    suffix: str = ""
    """Appended after demangling."""

    @classmethod
    def of(cls, names: Sequence[str], suffix: str = "") -> tuple[Self, I64]:
        """A source that holds the names, and their offsets in it."""
        raw = [encode_name(name) + b"\0" for name in names]
        return cls(b"".join(raw), suffix), starts_of([len(name) for name in raw])[:-1]

    def at(self, offset: int) -> str:
        for size in (128, 2048, MAX_SYMBOL_NAME_BYTES):
            name, terminator, _ = bytes(self.data[offset : offset + size]).partition(b"\0")
            if terminator:
                break
        return decode_name(name)

    def each(self, offsets: I64) -> list[str]:
        data = np.frombuffer(self.data, np.uint8)
        sizes = np.clip(len(data) - offsets, 0, MAX_SYMBOL_NAME_BYTES)
        return Strings.cut(data, offsets, sizes, stop_at_nul=True).tolist()


class NamePool:
    """Several name sources. A name id holds the number of its source and its offset there."""

    def __init__(self) -> None:
        self._sources: list[NameSource] = []

    def add(self, source: NameSource, offsets: I64) -> I64:
        return offsets + self.add_source(source)

    def add_source(self, source: NameSource) -> int:
        """The id of the name at its offset 0."""
        self._sources.append(source)
        return (len(self._sources) - 1) << _SOURCE_SHIFT

    def add_all(self, other: "NamePool") -> int:
        """What to add to one of its ids to get the id here."""
        shift = len(self._sources) << _SOURCE_SHIFT
        self._sources += other._sources
        return shift

    def containing(self, name_ids: I64, word: str) -> Mask:
        """Which of the names, as stored, have the word in them."""
        found = np.zeros(len(name_ids), np.bool_)
        for number, source in enumerate(self._sources):
            data = bytes(source.data)
            rests = [match.span() for match in re.finditer(re.escape(encode_name(word)) + b"[^\0]*", data)]
            spans = np.array([(data.rfind(b"\0", 0, at) + 1, end) for at, end in rests], np.int64).reshape(-1, 2)
            found |= np.searchsorted(spans.ravel() + (number << _SOURCE_SHIFT), name_ids, "right") % 2 == 1
        return found

    def text(self, name_id: int, demangled: bool) -> str:
        name, suffix = self._stored(name_id)
        return (demangle(name) if demangled else name) + suffix

    def each(self, name_ids: I64, demangled: bool) -> list[str]:
        """As `text`, for many."""
        found = np.empty(len(name_ids), object)
        for number, rows in rows_by_id(name_ids >> _SOURCE_SHIFT):
            source = self._sources[number]
            names = source.each(name_ids[rows] & ((1 << _SOURCE_SHIFT) - 1))
            names = list(map(demangle, names)) if demangled else names
            found[rows] = [name + source.suffix for name in names] if source.suffix else names
        texts: list[str] = found.tolist()
        return texts

    def texts(self, name_ids: I64, demangled: bool) -> list[str]:
        """Without repeats: most exported names are in both `.symtab` and `.dynsym`."""
        stored = dict.fromkeys(map(self._stored, name_ids.tolist()))
        return list(dict.fromkeys((demangle(name) if demangled else name) + suffix for name, suffix in stored))

    def _stored(self, name_id: int) -> tuple[str, str]:
        source = self._sources[name_id >> _SOURCE_SHIFT]
        return source.at(name_id & ((1 << _SOURCE_SHIFT) - 1)), source.suffix


def is_marker(name: str) -> bool:
    """Whether it is named as linker scripts name the edges of a section, like `_stext` or `__sched_text_start`."""
    return _MARKER.fullmatch(name) is not None


def alias_rank(name: str) -> tuple[bool, int, int, bool]:
    """Lowest is best: no marker and then, as in perf 6.12's choose_best_symbol, few leading underscores and length."""
    return is_marker(name), len(name) - len(name.lstrip("_")), -len(name), name.startswith(("SyS", "compat_SyS"))


class Aliases(NamedTuple):
    """For each row of a table, which of the table's name ids are its own: those from `first` up to `stop`."""

    first: I64
    stop: I64
    contenders: I32
    """How many, from the first on, may give the row its name."""
    rank: Callable[[str], Any] = alias_rank
    """Chooses among the contenders: the first of the lowest wins."""


class SymbolTable:
    """Finds the symbol at an address.

    Row i covers `start[i]` up to `end[i]`; where rows overlap, the later one wins.

    Its name is `name_ids[i]`, unless `aliases` gives it several.
    """

    def __init__(
        self,
        start: U64,
        end: U64,
        names: NamePool,
        name_ids: I64,
        is_data: Mask | None = None,
        aliases: Aliases | None = None,
    ) -> None:
        self.start = start
        self.end = end
        self.is_data = np.zeros(len(start), np.bool_) if is_data is None else is_data
        self.names = names
        self._name_ids = name_ids
        self._aliases = aliases

    @classmethod
    def of(cls, symbols: Sequence[tuple[int, int, str]] = ()) -> Self:
        """A table of a few (start, end, name)."""
        names = NamePool()
        name_ids = names.add(*NameSource.of([name for _, _, name in symbols]))
        start = np.array([start for start, _, _ in symbols], np.uint64)
        end = np.array([end for _, end, _ in symbols], np.uint64)
        return cls(start, end, names, name_ids)

    def __len__(self) -> int:
        return len(self.start)

    def moved(self, distance: int) -> "SymbolTable":
        by, aliases = np.uint64(distance & U64_MASK), self._aliases
        return SymbolTable(self.start + by, self.end + by, self.names, self._name_ids, self.is_data, aliases)

    def with_functions(self, start: U64, end: U64, name_ids: I64, *, on_top: bool) -> "SymbolTable":
        """A table with more rows, which either cover the others or fill the gaps between them."""
        count = len(start)
        runs, new_names = self._name_runs(), np.arange(count) + len(self._name_ids)

        def joined(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate([old, new] if on_top else [new, old])

        return SymbolTable(
            joined(self.start, start),
            joined(self.end, end),
            self.names,
            np.append(self._name_ids, name_ids),
            joined(self.is_data, np.zeros(count, np.bool_)),
            runs._replace(
                first=joined(runs.first, new_names),
                stop=joined(runs.stop, new_names + 1),
                contenders=joined(runs.contenders, np.ones(count, np.int32)),
            ),
        )

    def beneath(self, other: "SymbolTable") -> "SymbolTable":
        """A table with the rows of both, in which those of `other`, which has no aliases, cover these."""
        name_ids = other._name_ids + self.names.add_all(other.names)
        return self.with_functions(other.start, other.end, name_ids, on_top=True)

    def rows_at(self, addresses: U64) -> I32:
        """The row that holds each address, or -1."""
        piece_start, piece_row = self._pieces
        return piece_row[piece_start.searchsorted(addresses, "right") - 1]

    def row_at(self, address: int) -> int:
        return int(self.rows_at(np.array([address & U64_MASK], np.uint64))[0])

    def name(self, row: int, *, demangled: bool) -> str:
        if self._aliases is None:
            return self.names.text(self._name_ids.item(row), demangled)
        first, count = self._aliases.first.item(row), self._aliases.contenders.item(row)
        if count == 1:
            return self.names.text(self._name_ids.item(first), demangled)
        return min(self.names.texts(self._name_ids[first : first + count], demangled), key=self._aliases.rank)

    def names_of(self, rows: list[int], *, demangled: bool) -> list[str]:
        """As `name`, and faster for many."""
        if len(rows) < _WORTH_COLUMNS:
            return [self.name(row, demangled=demangled) for row in rows]
        aliases = self._aliases
        names = self.names.each(self._name_ids[aliases.first[rows] if aliases else rows], demangled)
        for at in np.flatnonzero(aliases.contenders[rows] > 1).tolist() if aliases else ():
            names[at] = self.name(rows[at], demangled=demangled)
        return names

    def all_names(self, row: int, *, demangled: bool) -> list[str]:
        """Every distinct name at the row's address: its own, its aliases, and those of functions folded with it."""
        first, stop = (self._aliases.first[row], self._aliases.stop[row]) if self._aliases else (row, row + 1)
        return self.names.texts(self._name_ids[first:stop], demangled)

    def has_aliases(self, row: int) -> bool:
        return self._aliases is not None and self._aliases.stop.item(row) - self._aliases.first.item(row) > 1

    def names_containing(self, word: str, *, demangled: bool) -> Iterator[tuple[str, int]]:
        """Names and aliases, each with its row: at least those whose stored form has the word in it."""
        matching = starts_of(self.names.containing(self._name_ids, word).astype(np.int64))
        runs = self._name_runs()
        for row in np.flatnonzero(matching[runs.stop] > matching[runs.first]).tolist():
            yield from ((name, row) for name in self.all_names(row, demangled=demangled))

    def _name_runs(self) -> Aliases:
        return self._aliases or Aliases(np.arange(len(self)), np.arange(len(self)) + 1, np.ones(len(self), np.int32))

    @cached_property
    def _pieces(self) -> tuple[U64, I32]:
        return _native.flatten_ranges(self.start, self.end)


def end_of_next_page(start: U64) -> U64:
    """Where perf ends a symbol that has no size and no successor."""
    return saturating_sum(start, np.uint64(2 * PAGE_SIZE - 1)) & np.uint64(U64_MASK - PAGE_SIZE + 1)


def saturating_sum(start: U64, size: U64 | np.uint64) -> U64:
    total: U64 = start + np.minimum(size, ~start)
    return total
