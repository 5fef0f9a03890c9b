"""A function as its author sees it: its own lines, each with the cost of all that is inlined or called there.

All the compiled versions and inlined copies of a function in one binary are one view.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.costs import LocationHits
from offperf.analysis.annotate.extent import lines_to_show
from offperf.analysis.annotate.line_credits import Credits, line_credits, marked_on_stacks
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.result import Cost, PercentType
from offperf.analysis.annotate.sources import Sources
from offperf.analysis.function_names import whole_function
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, I64, NO_ID, Mask, distinct_values, group_rows, look_up
from offperf.model.tables import Binary, BinaryKind
from offperf.query.frames import Detail
from offperf.query.samples import folded, shaped
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile

JIT_BINARY = "[JIT]"


class FunctionKey(NamedTuple):
    """A function by the names that it has in any recording."""

    binary: str
    name: str


class FunctionShare(NamedTuple):
    """What is due to one other function."""

    function: FunctionKey
    cost: Cost
    inlined: bool = False


class FunctionLine(NamedTuple):
    file: str | None
    line: int
    """0 for the code that has no line."""
    text: str | None
    own: Cost
    """With all that is inlined at the line."""
    calls: Cost
    """Of what it calls; nothing without stacks."""
    callees: tuple[FunctionShare, ...] = ()
    """What is called or inlined at it, the costliest first."""


class SourceView(NamedTuple):
    function: FunctionKey
    file: str | None
    """The function's own file; None without line information."""
    events: tuple[str, ...]
    own: Cost
    total: Cost
    """With what it calls. A recursive sample counts once here, and once on each line that it passes through."""
    selected_cost: Cost
    """Of all the samples that the query keeps."""
    lines: tuple[FunctionLine, ...]
    """Those of its own file in order, with the ones between that cost nothing; then those of any other file."""
    hosts: tuple[FunctionShare, ...]
    """The functions that it is inlined into, with the `total` of its copies there."""
    callers: tuple[FunctionShare, ...]
    has_stacks: bool
    callers_of_own: tuple[FunctionShare, ...] = ()
    """The callers again, each with its part of `own`."""

    def percent(self, cost: Cost, percent_type: PercentType = "local-period") -> list[float]:
        """The share that a cost has of each event. A local one is of the function with all that it calls."""
        whole = self.total if percent_type.startswith("local") else self.selected_cost
        by_period = percent_type.endswith("period")
        parts, totals = (cost.period, whole.period) if by_period else (cost.samples, whole.samples)
        return [100 * part / max(total, 1) for part, total in zip(parts, totals, strict=True)]


class SourceViews:
    """The source views of one profile under one query."""

    def __init__(self, profile: ResolvedProfile, options: AnnotateOptions, rows: SampleBatch | None = None) -> None:
        """A view that weighs any selection itself gives the `rows` of the scope, and asks for `credits`."""
        query = options.query._replace(inline=True)
        rows = folded(profile, query, stacks=True) if rows is None else rows
        self.profile = profile
        self.shaped = shaped(profile, query, StackShaper(profile, query, Detail.LINES), rows)
        self.sources = Sources(profile, options) if options.source else None
        self._frames = frames = self.shaped.catalog.frames
        # A function is hosted by the real symbol, even where a transform hides that.
        both = np.append(frames.function, profile.symbols.function_of(frames.location))
        used = group_rows(both)
        self.keys, ids = distinct_values(function_key(profile, number) for number in both[used.first_row].tolist())
        self.key_of_frame, self._host_of_frame = np.split(ids[used.of_row], 2)
        self._id_of_key = {key: number for number, key in enumerate(self.keys)}

    def functions(self, events: tuple[int, ...] | None = None) -> list[FunctionKey]:
        """Those on any stack: first by the period of the samples whose innermost frame they are, then by name."""
        rows, tree = self.shaped.rows, self.shaped.tree
        period = rows.period * np.isin(rows.event, events) if events else rows.period
        own = np.bincount(self.key_of_frame[self.shaped.own_frame], period.astype(np.float64), len(self.keys))
        below = np.bincount(self.key_of_frame[tree.frame], tree.inclusive(rows.stack, period) > 0, len(self.keys))
        ranked = sorted(np.flatnonzero(own + below).tolist(), key=lambda at: (-own[at], self.keys[at]))
        return [self.keys[at] for at in ranked if self.keys[at].name]

    def own_shares(self, events: tuple[int, ...]) -> dict[FunctionKey, float]:
        """The part of the period that is each function's `own`, for those that have any."""
        rows, frames = self.shaped.rows, self._frames
        period = (rows.period * np.isin(rows.event, events)).astype(np.float64)
        at_location = np.bincount(frames.location[self.shaped.own_frame], period, len(self.profile.locations))
        once = group_rows(frames.location, self.key_of_frame).first_row
        own = np.bincount(self.key_of_frame[once], at_location[frames.location[once]], len(self.keys))
        return {self.keys[at]: own.item(at) / period.sum() for at in np.flatnonzero(own).tolist()}

    def frames_of(self, function: FunctionKey) -> Mask:
        chosen: Mask = self.key_of_frame == self._id_of_key.get(function, NO_ID)
        return chosen

    def credits(self, function: FunctionKey) -> Credits:
        """For the rows of `shaped`, whose catalog has the frames' files and lines."""
        return line_credits(self.shaped, self.frames_of(function))

    def view(self, function: FunctionKey, events: tuple[int, ...]) -> SourceView:
        """A function that has no samples has no lines."""
        is_chosen, tree, rows = self.frames_of(function), self.shaped.tree, self.shaped.rows
        credits, costs = line_credits(self.shaped, is_chosen), partial(self._costs, events)
        innermost = group_rows(credits.row).first_row
        passing, frame = credits.row[innermost], credits.frame[innermost]
        is_copy = self._frames.inlined[frame]
        caller = look_up(tree.frame, look_up(tree.parent, tree.outermost(is_chosen[tree.frame])[rows.stack[passing]]))
        brings_own = (caller >= 0) & credits.is_own[innermost]
        file, lines = self._lines(function, is_chosen, credits, events)
        return SourceView(
            function,
            file,
            tuple(self.profile.recording.events[event].name for event in events),
            own=costs(credits.row[credits.is_own])[0],
            total=costs(passing)[0],
            selected_cost=costs(np.arange(rows.size))[0],
            lines=lines,
            hosts=self._shares(events, passing[is_copy], self._host_of_frame[frame[is_copy]]),
            callers=self._shares(events, passing[caller >= 0], self.key_of_frame[caller[caller >= 0]]),
            has_stacks=self.profile.has_stacks,
            callers_of_own=self._shares(events, passing[brings_own], self.key_of_frame[caller[brings_own]]),
        )

    def text(self, function: FunctionKey, file: str) -> list[str]:
        """The lines of one of the function's files; none if it is not found."""
        binary = self.profile.symbols.binary_of(self._frames.location[self.frames_of(function)][:1]).item()
        return self.sources.lines(self.profile.symbols.image(binary), file) if self.sources else []

    def _costs(self, events: tuple[int, ...], rows: I64, ids: I32 | None = None, count: int = 1) -> list[Cost]:
        every = self.shaped.rows
        hits = LocationHits(every.location[rows], every.event[rows], every.count[rows], every.period[rows])
        return hits.by_id(np.zeros(len(rows), np.int32) if ids is None else ids, count, events)

    def _shares(self, events: tuple[int, ...], rows: I64, keys: I32) -> tuple[FunctionShare, ...]:
        groups = group_rows(keys)
        names = (self.keys[key] for key in keys[groups.first_row].tolist())
        return _ranked(map(FunctionShare, names, self._costs(events, rows, groups.of_row, groups.size)))

    def _lines(
        self, function: FunctionKey, is_chosen: Mask, credits: Credits, events: tuple[int, ...]
    ) -> tuple[str | None, tuple[FunctionLine, ...]]:
        places = group_rows(self._frames.file[credits.frame], self._frames.line[credits.frame])
        own, calls = (
            self._costs(events, credits.row[part], places.of_row[part], places.size)
            for part in (credits.is_own, ~credits.is_own)
        )
        callees, lines = self._callees(is_chosen, events), {}
        for frame, own_cost, calls_cost in zip(credits.frame[places.first_row].tolist(), own, calls, strict=True):
            place = self._place(frame)
            lines[place] = FunctionLine(*place, None, own_cost, calls_cost, _ranked(callees.get(place, ())))
        known = [file for file, line in lines if file and line]
        if not known:
            return None, tuple(lines.values())
        # Compilers give a few instructions the lines of a header without saying that anything was inlined.
        home = self._first_file(is_chosen, known) or max(sorted(set(known)), key=known.count)
        nothing, shown = Cost((0,) * len(events), (0,) * len(events)), []
        for file in sorted(set(known), key=lambda file: (file != home, file)):
            text = self.text(function, file)
            numbers = sorted(line for other, line in lines if other == file and line)
            if self.sources:
                self.sources.check_length(file, numbers[-1])
            for number in lines_to_show(function.name, text, numbers) if file == home else numbers:
                line = lines.get((file, number)) or FunctionLine(file, number, None, nothing, nothing)
                shown.append(line._replace(text=text[number - 1] if number <= len(text) else None))
        return home, (*shown, *(line for line in lines.values() if not (line.file and line.line)))

    def _first_file(self, is_chosen: Mask, among: list[str]) -> str | None:
        """Where the function's first instruction comes from, if it has one of its own."""
        symbols = self.profile.symbols
        for number in self._frames.function[is_chosen & ~self._frames.inlined][:1].tolist():
            function = symbols.functions[number]
            start = np.array([function.start], np.uint64)
            found = symbols.image(function.binary).source_stacks(start, inline=True, lines=True)
            if found.file[-1] >= 0 and found.files[found.file[-1]] in among:
                return found.files[found.file.item(-1)]
        return None

    def _place(self, frame: int) -> tuple[str | None, int]:
        file = self._frames.file.item(frame)
        return self.profile.symbols.source_files[file] if file >= 0 else None, self._frames.line.item(frame)

    def _callees(self, is_chosen: Mask, events: tuple[int, ...]) -> dict[tuple[str | None, int], list[FunctionShare]]:
        frames, tree = self._frames, self.shaped.tree
        site, callee = look_up(tree.frame, tree.parent), self.key_of_frame[tree.frame]
        call = group_rows(look_up(frames.file, site), look_up(frames.line, site), callee).of_row
        rows, nodes = marked_on_stacks(tree, self.shaped.rows.stack, look_up(is_chosen, site, False), call)
        calls = group_rows(call[nodes])
        found: dict[tuple[str | None, int], list[FunctionShare]] = {}
        costs = self._costs(events, rows, calls.of_row, calls.size)
        for node, cost in zip(nodes[calls.first_row].tolist(), costs, strict=True):
            share = FunctionShare(self.keys[callee[node]], cost, frames.inlined.item(tree.frame[node]))
            found.setdefault(self._place(site.item(node)), []).append(share)
        return found


def function_key(profile: ResolvedProfile, function: int) -> FunctionKey:
    """Both names are empty for code without a symbol."""
    if function < 0:
        return FunctionKey("", "")
    known = profile.symbols.functions[function]
    return FunctionKey(binary_name(profile, known.binary), whole_function(known.name))


def binary_name(profile: ResolvedProfile, binary: int) -> str:
    return lasting_name(profile.binaries[binary]) if binary >= 0 else ""


def lasting_name(binary: Binary) -> str:
    """All JIT code has one name, whatever its process."""
    return JIT_BINARY if binary.kind is BinaryKind.JIT or binary.name.startswith("jitted-") else binary.name


def _ranked(shares: Iterable[FunctionShare]) -> tuple[FunctionShare, ...]:
    sampled = (share for share in shares if any(share.cost.samples))
    return tuple(sorted(sampled, key=lambda share: ([-period for period in share.cost.period], share.function)))
