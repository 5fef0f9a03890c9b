"""Tells cost that only moved between functions from cost that is new. docs/diff.md has the rules."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.source_view import JIT_BINARY, FunctionKey
from offperf.analysis.diff.call_links import CallLinks
from offperf.analysis.diff.matches import Match, MatchKind
from offperf.analysis.diff.result import FUNCTION_KEYS, DiffTable, Side
from offperf.analysis.diff.runs import Runs
from offperf.analysis.diff.statistics import RunPeriods, estimate_sums
from offperf.analysis.function_names import whole_function

_MOST_GROWN, _MOST_SHRUNK = 50, 200
_REAL_LOSS = 0.25
"""Runs are too few to prove most losses, so one of this share of the row's own cost is believed as well."""
_LEAST_COVERED = 0.5
"""The share of a row's gain that other rows must have lost."""
_DEARER_REPLACEMENT = 1.15
_ALL_BUT_GONE = 0.1
_WORTH_NAMING = 0.1
"""Of the largest change in a move."""
_CLOSURE_NUMBER = re.compile(r"(?:(?<=\.func)|(?<=\.gowrap)|(?<=#)|(?<=\$)|(?<=\$_))\d+")


class _Source(NamedTuple):
    row: int
    kind: MatchKind
    amount: float
    """The most that it can have given."""


class _Move(NamedTuple):
    kind: MatchKind
    grown: frozenset[int]
    others: frozenset[int]
    """The rows that the cost came from; with Children, perhaps the callers that had it all along."""
    is_within_others: bool = False


def with_moves(
    table: DiffTable, index: int, runs: Runs, periods: tuple[RunPeriods, RunPeriods], rate: float, *, children: bool
) -> Side:
    """A side of the table, with the part of each change marked that only moved. `rate` is that of its intervals."""
    side, finder = table.sides[index], _Finder(table, index, runs)
    moves = finder.moves(children=children)
    if not moves or not side.change:
        return side
    amount, moved, matches = side.change.amount, side.change.moved.copy(), []
    net = estimate_sums(*periods, rate, [sorted(m.others if m.is_within_others else m.others | m.grown) for m in moves])
    for move, growth in zip(moves, np.where(net.significant, np.maximum(net.amount, 0), 0).tolist(), strict=True):
        grown, others = sorted(move.grown), sorted(move.others)
        moved[grown] = np.maximum(amount[grown] - growth, 0)
        if not moved[grown].any():
            continue
        if not move.is_within_others:
            moved[others] = amount[others] * min(moved[grown].sum() / -amount[others].sum(), 1)
        matches.append(Match(move.kind, finder.names_of(others), finder.names_of(grown)))
    return side._replace(change=side.change._replace(moved=moved), moves=tuple(matches))


class _Finder:
    def __init__(self, table: DiffTable, index: int, runs: Runs) -> None:
        change = table.sides[index].change
        assert change
        self._table, self._index, self._runs, self._change = table, index, runs, change
        self._before, self._after = table.sides[0].period, table.sides[index].period
        self._names = [whole_function(name or "") for name in table.function_names()]
        self._contexts = [key.values for name, key in table.keys.items() if name not in (*FUNCTION_KEYS, "dso")]
        ranked = [row for row in np.argsort(change.amount, kind="stable").tolist() if self._names[row]]
        self._is_significant = change.significant
        self._shrunk = [row for row in ranked if change.amount[row] < 0][:_MOST_SHRUNK]
        self._grown = [row for row in ranked[::-1] if change.amount[row] > 0 and self._is_significant[row]][
            :_MOST_GROWN
        ]

    def names_of(self, rows: list[int]) -> tuple[str, ...]:
        """Of those that changed much, the most first."""
        sizes = {row: abs(self._change.amount[row]) for row in rows}
        ranked = sorted(rows, key=lambda row: -sizes[row])
        return tuple(
            dict.fromkeys(self._names[row] for row in ranked if sizes[row] >= _WORTH_NAMING * sizes[ranked[0]])
        )

    def moves(self, *, children: bool) -> list[_Move]:
        """Rows that drew on the same rows are one move, so that no loss excuses two gains."""
        amount, moves = self._change.amount, list[_Move]()
        if not children and -amount[self._shrunk].sum() < _LEAST_COVERED * amount[self._grown].min(initial=np.inf):
            return []
        for row in self._grown:
            sources = list(self._sources(row, children=children))
            if sum(source.amount for source in sources) >= _LEAST_COVERED * amount[row]:
                kind = max(sources, key=lambda source: source.amount).kind
                move = _Move(kind, frozenset([row]), frozenset(source.row for source in sources))
                for other in [other for other in moves if other.others & move.others and not other.is_within_others]:
                    moves.remove(other)
                    move = _Move(other.kind, move.grown | other.grown, move.others | other.others)
                moves.append(move)
            elif children:
                moves += self._out_of_its_callers(row)
        return moves

    def _sources(self, row: int, *, children: bool) -> Iterator[_Source]:
        """The rows that one which grew may have taken its cost from."""
        name, links = self._names[row], self._links
        callers, callees = self._along(links.callers, name), self._along(links.callees, name)
        for other in filter(lambda other: self._agree(row, other), self._shrunk):
            its_name, loss = self._names[other], -self._change.amount.item(other)
            really_lost = self._is_significant[other] or loss >= _REAL_LOSS * self._before[other]
            # A caller's Children holds its callees', so it has nothing to give them.
            is_inlining = not children and (links.is_inlined(name, its_name) or links.is_inlined(its_name, name))
            if really_lost and (
                self._are_namesakes(row, other)
                or (not children and its_name in callers and not self._has_same_code(its_name))
                or (not children and its_name in callees and not self._has_same_code(name))
                or (not children and self._may_be_jit_inlining(row, other))
            ):
                yield _Source(other, MatchKind.INLINING if is_inlining else MatchKind.MOVED, loss)
            elif is_inlining:
                # The rest of a large host may have shrunk by chance, so only the inlined copies count.
                shifted = links.inlined_growth(its_name, name) - links.inlined_growth(name, its_name)
                if shifted > 0:
                    yield _Source(other, MatchKind.INLINING, min(shifted, loss))
            elif really_lost and self._replaces(row, other):
                yield _Source(other, MatchKind.REPLACED, loss)

    def _are_namesakes(self, row: int, other: int) -> bool:
        """A function that went to another binary, its inlined and its called form, or closures that were renumbered."""
        name, its_name = self._names[row], self._names[other]
        if name == its_name:
            binaries = self._table.keys.get("dso")
            return not binaries or binaries.values[row] == binaries.values[other] or self._came_or_went(row, other)
        are_closures = _CLOSURE_NUMBER.sub("", name) == _CLOSURE_NUMBER.sub("", its_name)
        return are_closures and not (self._has_same_code(name) and self._has_same_code(its_name))

    def _has_same_code(self, name: str) -> bool:
        return self._runs.sampled[0].has_same_code(name, self._runs.sampled[self._index])

    def _came_or_went(self, row: int, other: int) -> bool:
        """Whether the row that grew had next to no cost before, or the other has next to none left."""
        came = self._before[row] <= _ALL_BUT_GONE * self._after[row]
        return bool(came or self._after[other] <= _ALL_BUT_GONE * self._before[other])

    def _agree(self, row: int, other: int) -> bool:
        """In the keys that are not about the function."""
        return all(values[row] == values[other] for values in self._contexts)

    def _along(self, links: dict[str, set[str]], name: str) -> set[str]:
        """A function's callers or its callees, and theirs where only one side has them, as a chain may be inlined."""
        found, pending = set[str](), [name]
        while pending:
            new = links.get(pending.pop(), set()) - found
            found |= new
            pending += new & self._on_one_side
        return found

    @cached_property
    def _on_one_side(self) -> set[str]:
        before, after = (
            {self._names[row] for row in np.flatnonzero(side).tolist()} for side in (self._before, self._after)
        )
        return before ^ after

    def _out_of_its_callers(self, row: int) -> list[_Move]:
        """With Children: a function that is new on the stacks, under callers that have not grown with it."""
        name, amount = self._names[row], self._change.amount
        callers = self._along(self._links.callers, name)
        was_inlined = any(self._links.is_inlined(name, caller) for caller in callers)
        if self._before[row] and not was_inlined:
            return []
        earlier = np.flatnonzero(self._before).tolist()
        hosts = [other for other in earlier if self._names[other] in callers and self._agree(row, other)]
        if not hosts or amount[hosts].sum() > (1 - _LEAST_COVERED) * amount[row]:
            return []
        # Its own work must have been theirs. Otherwise they only stayed level because another callee got faster.
        own = self._table.sides[self._index].own_period - self._table.sides[0].own_period.astype(np.float64)
        if own[row] + min(own[hosts].sum(), 0) > (1 - _LEAST_COVERED) * amount[row]:
            return []
        kind = MatchKind.INLINING if was_inlined else MatchKind.MOVED
        return [_Move(kind, frozenset([row]), frozenset(hosts), is_within_others=True)]

    def _may_be_jit_inlining(self, row: int, other: int) -> bool:
        """Without stacks, the only sign of it is that one of two functions has next to no cost on one side."""
        if any(run.has_stacks for run in self._runs.profiles) or not self._is_jit(row) or not self._is_jit(other):
            return False
        return self._came_or_went(row, other)

    def _is_jit(self, row: int) -> bool:
        return any(FunctionKey(JIT_BINARY, self._names[row]) in side.samples for side in self._runs.sampled)

    def _replaces(self, row: int, other: int) -> bool:
        """A function that was added stands in for one that was deleted, if it costs about the same or less."""
        if self._before[row] or self._after[other] or self._after[row] > _DEARER_REPLACEMENT * self._before[other]:
            return False
        old, new = self._runs.sampled[0], self._runs.sampled[self._index]
        callers = [self._links.callers.get(self._names[one], set()) for one in (row, other)]
        if all(callers) and callers[0].isdisjoint(callers[1]):
            return False
        added = (function for function in new.samples if function.name == self._names[row])
        pairs = ((function, function._replace(name=self._names[other])) for function in added)
        return any(then in old.samples and old.lacks(now, new) and new.lacks(then, old) for now, then in pairs)

    @cached_property
    def _links(self) -> CallLinks:
        links, names = CallLinks(), {self._names[row] for row in (*self._grown, *self._shrunk[:_MOST_GROWN])}
        for side in (0, self._index):
            runs = self._runs.with_lines(side, self._table.recorded_event)
            for run in runs:
                links.add_samples(run, (1 if side else -1) / len(runs))
            links.add_code(self._runs.sampled[side], names)
        return links
