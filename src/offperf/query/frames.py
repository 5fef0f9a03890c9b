"""Works out, once for each location, which frames a query shows there."""

import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from offperf.model.catalog import Catalog
from offperf.model.columns import (
    I32,
    I64,
    NO_ID,
    U64,
    GrowingTable,
    Mask,
    distinct_ids,
    group_rows,
    interned,
    sorted_distinct,
    starts_of,
    take_runs,
)
from offperf.model.errors import UsageError
from offperf.model.tables import AddressKind, CpuMode, Expansion, Function
from offperf.query.patterns import compiled
from offperf.query.query import Query
from offperf.query.short_names import short_name
from offperf.resolve.profile import ResolvedProfile

NO_FRAME_LEFT = "[hidden]"
"""The one frame of the samples whose own frames have all been removed."""

_NOT_YET = -1
_MOST_FOCUS_PATTERNS = 63
_NO_PROCESS = -2


class Detail(IntEnum):
    """How much of a frame a view shows. What it does not show is not read."""

    ADDRESSES = 0
    NAMES = 1
    LINES = 2


class _OfLocation(GrowingTable):
    """A row for each location of the profile."""

    first: I32
    """Its frames in the catalog are the `count` from here on, the innermost first."""
    count: I32
    marks: U64
    """Bit 0: a frame there matches `without`. Each further bit: one matches that pattern of `focus`."""


class _OfFrame(GrowingTable):
    """For each frame, what `CallTree.transform` needs to apply `root_at` and `fold_recursion`."""

    is_root: Mask
    repeat_key: I32


class _Candidates(NamedTuple):
    """All the frames of some locations. The i-th location's are `starts[i]:starts[i + 1]`, and end with its symbol."""

    starts: I64
    location: I32
    function: I32
    file: I32
    line: I32
    is_expanded: Mask
    """Whether inlined frames are shown at its location, and are not just there to be matched."""

    def of_location(self, values: Mask) -> Mask:
        return np.repeat(values, np.diff(self.starts))

    def any_at_location(self, chosen: Mask) -> Mask:
        return np.logical_or.reduceat(chosen, self.starts[:-1])


class FrameMaker:
    """Turns each location into the frames that a query shows, and keeps those in a catalog of its own."""

    def __init__(self, profile: ResolvedProfile, query: Query, detail: Detail) -> None:
        self.catalog: Catalog = profile.catalog.with_own_frames()
        self.of_location = _OfLocation(first="i4", count="i4", marks="u8")
        self.of_frame = _OfFrame(is_root="?", repeat_key="i4")
        self._profile, self._symbols = profile, profile.symbols
        self._inline, self._transforms, self._detail = query.inline, query.transforms, detail
        if query.inline is None and query.transforms.my_code:
            self._inline = True
        if len(query.transforms.focus) > _MOST_FOCUS_PATTERNS:
            raise UsageError(f"--focus is given more than {_MOST_FOCUS_PATTERNS} times")
        self._patterns = {
            name: [compiled("--" + name.replace("_", "-"), text) for text in getattr(query.transforms, name)]
            for name in ("focus", "without", "hide_frames", "only_frames", "root_at")
        }
        self._repeat_keys: dict[tuple[str, int], int] = {}
        self._short_functions: dict[Function, int] = {}
        self._shortened = cache(self._shorten)
        self._no_frame_left = NO_ID

    def prepare(self, locations: I32) -> None:
        """`locations` may repeat."""
        table = self.of_location
        table.extend(len(self._profile.locations) - len(table), first=_NOT_YET)
        new = locations[table.first[locations] == _NOT_YET]
        if len(new):
            self._add(distinct_ids(new, len(table)))

    def no_frame_left(self) -> int:
        if self._no_frame_left == NO_ID:
            pid, mode = np.full(1, _NO_PROCESS, np.int32), np.full(1, CpuMode.USER, np.uint16)
            location = self._profile.locate_at(np.zeros(1, np.int32), pid, np.zeros(1, np.uint64), mode)
            function = self._function_like(Function(NO_FRAME_LEFT, NO_ID))
            row = self.catalog.frames.extend(1, location=location, function=function, symbol=function, file=NO_ID)
            self.of_frame.extend(1, repeat_key=NO_ID)
            self._no_frame_left = row.item()
        return self._no_frame_left

    def _add(self, locations: I32) -> None:
        found = self._candidates(locations)
        is_inlined = np.ones(len(found.location), bool)
        is_inlined[found.starts[1:] - 1] = False
        left, is_root = np.ones(len(is_inlined), bool), np.zeros(len(is_inlined), bool)
        if self._transforms.has_patterns:
            left, is_root = self._apply_patterns(found, locations)
        rows = np.flatnonzero(left)
        location = found.location[rows]
        innermost = rows[np.searchsorted(location, location, "left")]
        outermost = rows[np.searchsorted(location, location, "right") - 1]
        # Where inlined frames are not shown, the outermost one stands for all, with the line of the innermost.
        is_shown = found.is_expanded[rows] | (rows == outermost)
        with_line = np.where(found.is_expanded[rows], rows, innermost)[is_shown]
        rows, outermost, location = rows[is_shown], outermost[is_shown], location[is_shown]
        function = (
            self._per_function(self._shortened, found.function) if self._transforms.short_names else found.function
        )
        has_lines = self._detail is Detail.LINES
        first = len(self.catalog.frames)
        self.catalog.frames.extend(
            len(rows),
            location=location,
            function=function[rows],
            symbol=function[outermost],
            inlined=is_inlined[rows],
            file=found.file[with_line] if has_lines else NO_ID,
            line=found.line[with_line] if has_lines else 0,
        )
        repeat_key = self._per_function(self._repeat_key, function[rows]) if self._transforms.fold_recursion else NO_ID
        self.of_frame.extend(len(rows), is_root=is_root[rows], repeat_key=repeat_key)
        begin, end = (np.searchsorted(location, locations, side) for side in ("left", "right"))
        self.of_location.first[locations], self.of_location.count[locations] = first + begin, end - begin

    def _candidates(self, locations: I32) -> _Candidates:
        """`locations` ascend."""
        has_patterns = self._transforms.has_patterns
        is_expanded = np.full(len(locations), bool(self._inline))
        if self._inline is None:
            is_expanded = self._profile.locations.kind[locations] == AddressKind.UNWOUND
        if self._detail is Detail.ADDRESSES and not any(self._transforms):
            found = Expansion.of_symbols(np.full(len(locations), NO_ID, np.int32))
        else:
            found = self._expansion(locations, is_expanded | has_patterns, self._detail is Detail.LINES or has_patterns)
        counts = np.diff(found.starts)
        return _Candidates(found.starts, np.repeat(locations, counts), *found[1:], np.repeat(is_expanded, counts))

    def _expansion(self, locations: I32, with_inlines: Mask, lines: bool) -> Expansion:
        if with_inlines.all() or not with_inlines.any():
            return self._symbols.frames_of(locations, inline=bool(with_inlines[0]), lines=lines)
        groups = [np.flatnonzero(with_inlines), np.flatnonzero(~with_inlines)]
        parts = [self._expansion(locations[rows], with_inlines[rows], lines) for rows in groups]
        starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
        order, starts = take_runs(starts, np.argsort(np.concatenate(groups)))
        return Expansion(
            starts, *(np.concatenate(column)[order] for column in zip(*(p[1:] for p in parts), strict=True))
        )

    def _apply_patterns(self, found: _Candidates, locations: I32) -> tuple[Mask, Mask]:
        """Which frames are left, and at which a stack may start."""
        patterns = self._patterns
        marks = found.any_at_location(self._matching(found, patterns["without"])).astype(np.uint64)
        for bit, pattern in enumerate(patterns["focus"], 1):
            marks |= found.any_at_location(self._matching(found, [pattern])).astype(np.uint64) << np.uint64(bit)
        self.of_location.marks[locations] = marks

        hidden = self._matching(found, patterns["hide_frames"])
        left = ~hidden & (found.is_expanded | ~found.of_location(hidden[found.starts[1:] - 1]))
        if patterns["only_frames"]:
            left &= self._matching(found, patterns["only_frames"])
        if self._transforms.my_code:
            from offperf.query.my_frames import my_frames

            left &= my_frames(self._profile, found.location, found.function, found.file)
        is_root = self._matching(found, patterns["root_at"])
        return left, np.where(found.is_expanded, is_root, found.of_location(found.any_at_location(is_root)))

    def _matching(self, found: _Candidates, patterns: Sequence[re.Pattern[str]]) -> Mask:
        matches = np.zeros(len(found.location), bool)
        if not patterns:
            return matches
        symbols = self._symbols
        texts: list[tuple[I32, Callable[[int], str]]] = [
            (found.function, lambda function: symbols.functions[function].name),
            (symbols.binary_of(found.location), symbols.binary_path),
            (found.file, symbols.source_files.__getitem__),
        ]
        for ids, text_of in texts:
            known = sorted_distinct(ids[ids >= 0]).tolist()
            matches |= np.isin(ids, [at for at in known if any(pattern.search(text_of(at)) for pattern in patterns)])
        return matches

    def _per_function(self, convert: Callable[[int], int], functions: I32) -> I32:
        groups = group_rows(functions)
        converted = [convert(at) if at >= 0 else NO_ID for at in functions[groups.first_row].tolist()]
        return np.array(converted, np.int32)[groups.of_row]

    def _shorten(self, number: int) -> int:
        """All that shorten to one name in a binary are one function, which lies nowhere in particular."""
        function = self._symbols.functions[number]
        return self._function_like(Function(short_name(function.name), function.binary, inlined=function.inlined))

    def _function_like(self, function: Function) -> int:
        return interned(function, self._symbols.functions, self._short_functions)

    def _repeat_key(self, number: int) -> int:
        function = self._symbols.functions[number]
        return self._repeat_keys.setdefault((function.name, function.binary), len(self._repeat_keys))
