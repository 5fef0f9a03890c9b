"""Matches the functions of runtimes that put a file, or also a line and a column, into each name."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from offperf.analysis.diff.alignment import aligned
from offperf.analysis.diff.counterparts import paired_paths

_V8 = re.compile(r"(JS:(?:[gs]et )?\S*) (.+?):(\d+)(?::(\d+))?")
_CPYTHON = re.compile(r"(py::[^:]*):(.+)()()")


class Placed(NamedTuple):
    """A JIT name, taken apart."""

    function: str
    path: str
    line: int
    column: str
    name: str


def placed(name: str) -> Placed | None:
    found = _V8.fullmatch(name) or _CPYTHON.fullmatch(name)
    return Placed(found[1], found[2], int(found[3] or 0), found[4] or "", name) if found else None


def moved_jit_names(olds: Iterable[str], news: Iterable[str]) -> dict[str, str]:
    """The later name of each function whose position changed, given all the names that each side compiled."""
    before, after = _by_function(olds), _by_function(news)
    paths = paired_paths({path for path, _ in before}, {path for path, _ in after})
    pairs: dict[str, str] = {}
    for (path, function), own in before.items():
        for old, new in _namesakes(own, after.get((paths.get(path, ""), function), [])):
            if old.name != new.name:
                pairs[old.name] = new.name
    return pairs


def _by_function(names: Iterable[str]) -> dict[tuple[str, str], list[Placed]]:
    found: dict[tuple[str, str], list[Placed]] = {}
    for one in sorted(filter(None, map(placed, names))):
        found.setdefault((one.path, one.function), []).append(one)
    return found


def _namesakes(olds: list[Placed], news: list[Placed]) -> Iterable[tuple[Placed, Placed]]:
    """A file may have many functions of one name, or of none. An edit elsewhere keeps their order and their columns."""
    before, after = ({(one.line, one.column): one for one in side} for side in (olds, news))
    if before.keys() <= after.keys() or after.keys() <= before.keys():
        return ((old, after[place]) for place, old in before.items() if place in after)
    pairs = aligned([one.column for one in olds], [one.column for one in news])
    return (
        (olds[old], news[new])
        for old, new in pairs.items()
        if len(olds) == len(news) or olds[old].column == news[new].column
    )
