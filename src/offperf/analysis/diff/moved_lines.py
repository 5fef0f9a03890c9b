"""Where the lines of a source file went between two builds.

The two texts say so best. But a CI job has one checkout, which stands for both builds, and a pack may have no sources:
the lines are then recognised by the instructions that they were compiled to.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from offperf.analysis.diff.alignment import aligned
from offperf.analysis.diff.compiled import Compiled

LineMap: TypeAlias = Callable[[int], int | None]
"""From a line of the earlier version to that of the later, or None if it was removed."""


class FileVersion(NamedTuple):
    path: str
    text: list[str]
    """Empty if the file is not at hand."""


def line_map(before: FileVersion, after: FileVersion, functions: Iterable[tuple[Compiled, Compiled]]) -> LineMap:
    """Maps a file's earlier lines to its later. `functions` are some with code of it, compiled before and after."""
    if before.text and after.text and (before.text != after.text or before.path != after.path):
        pairs = aligned(*([" ".join(line.split()) for line in version.text] for version in (before, after)))
        return {old + 1: new + 1 for old, new in pairs.items()}.get
    known: dict[int, int | None] = {}
    for old, new in functions:
        known = _by_code(_lines_in(old, before.path), _lines_in(new, after.path)) | known
    anchors = sorted((old, new) for old, new in known.items() if new is not None)

    def moved(line: int) -> int | None:
        if line in known or not anchors:
            return known.get(line, line)
        old, new = anchors[max(bisect_right(anchors, line, key=lambda pair: pair[0]) - 1, 0)]
        return line + new - old if line + new - old > 0 else None

    return moved


def _lines_in(function: Compiled, path: str) -> dict[int, str]:
    """The order of a line's instructions is up to the scheduler, so it is left out."""
    return {line: " ".join(sorted(parts)) for (file, line), parts in sorted(function.lines.items()) if file == path}


def _by_code(before: dict[int, str], after: dict[int, str]) -> dict[int, int | None]:
    """Other compiler flags change the code and move no line, so lines stay unless more are recognised elsewhere."""
    olds, news = list(before), list(after)
    if not olds or not news:
        return {}
    in_place: dict[int, int | None] = {old: old for old in olds}
    if olds == news:
        return in_place
    if len(olds) == len(news) and len({new - old for old, new in zip(olds, news, strict=True)}) == 1:
        return dict(zip(olds, news, strict=True))
    pairs = {olds[i]: news[j] for i, j in aligned(list(before.values()), list(after.values())).items()}
    recognised = sum(before[old] == after[new] for old, new in pairs.items())
    if recognised <= sum(before[old] == after.get(old) for old in olds):
        return in_place
    return {old: pairs.get(old) for old in olds}
