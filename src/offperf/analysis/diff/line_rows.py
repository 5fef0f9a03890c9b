"""Gives the rows of earlier builds the line numbers of the last, so that `srcline` matches across edits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.sources import Sources
from offperf.analysis.diff.compiled import Compiled, same_build
from offperf.analysis.diff.counterparts import paired_paths
from offperf.analysis.diff.matches import Match, MatchKind
from offperf.analysis.diff.moved_lines import FileVersion, LineMap, line_map
from offperf.analysis.report.table import Table
from offperf.model.tables import Function
from offperf.resolve.profile import ResolvedProfile

_MOST_FUNCTIONS = 30
_MOST_DISASSEMBLED = 300
_REMOVED = " (removed)"


class _File(NamedTuple):
    """A source file on one side."""

    profile: ResolvedProfile
    functions: dict[str, Function]
    """Those of that profile which hold its sampled lines, the costliest first."""


def renumbered(
    olds: Sequence[Table], news: Sequence[Table], options: AnnotateOptions, matches: list[Match]
) -> list[Table]:
    """The earlier tables, with the later line numbers. The lines that moved are added to `matches`."""
    before, after = _files(olds), _files(news)
    paths, maps, budget = paired_paths(before, after), {}, _MOST_DISASSEMBLED
    for path in (path for path in before if path in paths):
        old, new = before[path], after[paths[path]]
        images = [one.profile.symbols.image(next(iter(one.functions.values())).binary) for one in (old, new)]
        if same_build(*images):
            continue
        versions = (
            FileVersion(own, Sources(one.profile, options).lines(image, own))
            for own, one, image in zip((path, paths[path]), (old, new), images, strict=True)
        )
        common = [name for name in old.functions if name in new.functions][: min(_MOST_FUNCTIONS, budget)]
        code = ((Compiled(old.profile, old.functions[n]), Compiled(new.profile, new.functions[n])) for n in common)
        maps[path], budget = (paths[path], line_map(next(versions), next(versions), code)), budget - len(common)
    moved: dict[str, dict[int, int]] = {}
    tables = [_renumbered(table, maps, moved) for table in olds]
    for path, lines in moved.items():
        name = path.rpartition("/")[2]
        sides = zip(*((f"{name}:{old}", f"{name}:{new}") for old, new in sorted(lines.items())), strict=True)
        matches.append(Match(MatchKind.LINES, *sides))
    return tables


def _lines(table: Table) -> Iterator[tuple[int, str, int, int]]:
    """Each row that has a line, with its path, that line and its symbol; the costliest first."""
    assert table.places
    places, symbols = table.places.take(table.origin).with_symbols(), table.places.profile.symbols
    for row in np.argsort(~table.sums["period"][0], kind="stable").tolist():
        if places.file[row] >= 0 and places.line[row]:
            yield row, symbols.source_files[places.file[row]], places.line.item(row), places.function.item(row)


def _files(tables: Sequence[Table]) -> dict[str, _File]:
    files: dict[str, _File] = {}
    for table in tables:
        assert table.places
        profile = table.places.profile
        for _, path, _, number in _lines(table):
            if number >= 0 and (file := files.setdefault(path, _File(profile, {}))).profile is profile:
                file.functions.setdefault(profile.symbols.functions[number].name, profile.symbols.functions[number])
    return files


def _renumbered(table: Table, maps: dict[str, tuple[str, LineMap]], moved: dict[str, dict[int, int]]) -> Table:
    assert table.places
    column, in_full = table.keys["srcline"], table.places.options.full_source_path
    labels = list(column.labels)
    for row, path, line, _ in _lines(table):
        if path in maps:
            later_path, later = maps[path][0], maps[path][1](line)
            shown = later_path if in_full else later_path.rpartition("/")[2]
            labels[row] = labels[row] + _REMOVED if later is None else f"{shown}:{later}"
            if later not in (None, line):
                moved.setdefault(path, {})[line] = later or 0
    column = column._replace(values=list(labels), labels=labels, width=max(map(len, labels), default=0))
    return table._replace(keys=table.keys | {"srcline": column})
