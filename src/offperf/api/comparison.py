"""`offperf.diff` and the rows that it returns."""

import os
from collections.abc import Sequence
from itertools import chain, compress
from typing import Any, Literal, TypeAlias, Unpack

from offperf.analysis.diff.columns import change_columns, total_figures
from offperf.analysis.diff.compare import compare
from offperf.analysis.diff.function_lines import FunctionChange
from offperf.analysis.diff.loading import load_profiles, options_of_each
from offperf.analysis.diff.matches import Match
from offperf.analysis.diff.named_changes import named_changes
from offperf.analysis.diff.options import DiffOptions, Gate
from offperf.analysis.diff.result import Comparison
from offperf.analysis.moved_sources import moved_sources
from offperf.api.keywords import QueryKeywords, StrPath, path_text, query_of, sort_text
from offperf.api.profile import Profile
from offperf.api.report import NamedRow
from offperf.api.tabular import TabularRows
from offperf.model.diagnostics import Diagnostic
from offperf.model.errors import UsageError, unknown_name
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.profile import ResolvedProfile

Recordings: TypeAlias = StrPath | Profile | Sequence[StrPath | Profile]
Files: TypeAlias = StrPath | Sequence[StrPath | None] | None


class Diff(TabularRows[NamedRow]):
    """Rows with the largest change first, for each event in turn. docs/diff.md lists their attributes."""

    def __init__(
        self, comparison: Comparison, diagnostics: list[Diagnostic], sides: list[list[ResolvedProfile]]
    ) -> None:
        self._comparison, self._sides = comparison, sides
        self.diagnostics = diagnostics
        """What went wrong without stopping the comparison."""
        super().__init__([], [])
        for table in comparison.tables:
            for side, change in table.changes():
                columns = {"event": [table.event] * table.size} | change_columns(table, side, change)
                self._parts.append(columns)
                self._rows += [NamedRow(columns, index) for index in range(table.size)]

    def __repr__(self) -> str:
        return f"<offperf.Diff: {sum(row.significant for row in self)} of {len(self)} rows changed beyond noise>"

    @property
    def base_total(self) -> dict[str, int]:
        """By event: the mean period of a run."""
        return {table.event: table.sides[0].total for table in self._comparison.tables}

    @property
    def new_total(self) -> dict[str, int]:
        return {table.event: table.sides[1].total for table in self._comparison.tables if table.sides[1].runs}

    @property
    def total(self) -> dict[str, NamedRow]:
        """By event: `change`, `change_low`, `change_high`, `change_percent` and `significant` of the total."""
        return {
            table.event: NamedRow({name: [value] for name, value in total_figures(table, change).items()}, 0)
            for table in self._comparison.tables
            if (change := table.sides[1].total_change)
        }

    @property
    def matches(self) -> list[Match]:
        """What was taken for the same thing: each has a `kind`, and the names `before` and `after`."""
        moves = (move for table in self._comparison.tables for move in table.sides[1].moves)
        return list(dict.fromkeys((*self._comparison.matches, *moves)))

    def regressions(self, above: float = 0.0) -> list[NamedRow]:
        """The rows that would fail `--fail-above`."""
        failing = (table.regressed(change, above) for table in self._comparison.tables for _, change in table.changes())
        return list(compress(self._rows, chain.from_iterable(failing)))

    def fails(self, above: float, gate: Literal["total", "rows", "both"] = "both") -> bool:
        """Whether `--fail-above` would exit with status 3. Raises `OffperfError` if a side has nothing to judge."""
        if gate not in list(Gate):
            raise unknown_name("gate", gate, Gate)
        self._comparison.check_can_judge()
        return bool(self._comparison.regressions(above, Gate(gate)))

    def annotate(self, symbol: str) -> FunctionChange:
        """One function's lines and callers before and after, as `annotate --diff` shows them for the first event."""
        return next(named_changes(self._comparison, symbol))[1]

    def blocks(self) -> TabularRows[NamedRow]:
        """The rows of `diff -c cycles`: `event`, `dso`, `symbol`, `lines`, and `cycles`, the change in a mean run."""
        from offperf.analysis.diff.blocks import compare_blocks

        options = self._comparison.options._replace(children=False, parent=None)
        parts: list[dict[str, list[Any]]] = []
        for table, changes in compare_blocks(self._sides, options)[1]:
            names = {key: [table.keys[key].values[it.row] for it in changes] for key in ("dso", "symbol")}
            lines, cycles = [it.lines for it in changes], [it.cycles for it in changes]
            parts.append({"event": [table.event] * len(changes), **names, "lines": lines, "cycles": cycles})
        return TabularRows(parts, [NamedRow(part, row) for part in parts for row in range(len(part["event"]))])


def diff(
    base: Recordings,
    new: Recordings,
    *,
    sort: str | Sequence[str] | None = None,
    symfs: Files = None,
    kallsyms: Files = None,
    vmlinux: Files = None,
    children: bool = False,
    relative: bool = False,
    parent: str | None = None,
    match: bool = True,
    prefix: StrPath | None = None,
    prefix_strip: int | None = None,
    **query: Unpack[QueryKeywords],
) -> Diff:
    """Compares recordings as `offperf diff -c change` does. Each side is a path, a `Profile`, or a list of runs.

    `symfs`, `kallsyms` and `vmlinux` take one path, or a list with one for each side or for each recording. A `Profile`
    keeps the ones that it was opened with.
    """
    sides = [_listed(base), _listed(new)]
    given, runs = [*sides[0], *sides[1]], [len(side) for side in sides]
    own = options_of_each(
        SymbolOptions(), runs, symfs=_paths(symfs), kallsyms=_paths(kallsyms), vmlinux=_paths(vmlinux)
    )
    requests = [(os.fspath(one), files) for one, files in zip(given, own, strict=True) if not isinstance(one, Profile)]
    if not requests and (symfs or kallsyms or vmlinux):
        raise UsageError("the profiles are already open", remedy="Give symfs, kallsyms and vmlinux to offperf.open.")
    loaded = iter(load_profiles(requests))
    profiles = [one._resolved if isinstance(one, Profile) else next(loaded) for one in given]
    options = DiffOptions(
        sort=sort_text(sort),
        query=query_of(query),
        relative=relative,
        children=children,
        parent=parent,
        match=match,
        sources=moved_sources(path_text(prefix), prefix_strip),
    )
    profiles = list(map(options.query.samples_of, profiles))
    resolved = [profiles[: runs[0]], profiles[runs[0] :]]
    comparison = compare(resolved, options)
    found = [*comparison.diagnostics, *(found for profile in profiles for found in profile.diagnostics)]
    return Diff(comparison, list(dict.fromkeys(found)), resolved)


def _listed(given: Any) -> list[Any]:
    return [given] if given is None or isinstance(given, str | os.PathLike | Profile) else list(given)


def _paths(given: Files) -> list[str | None]:
    return [path_text(path) for path in _listed(given)]
