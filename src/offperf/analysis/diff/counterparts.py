"""Pairs the things that only one side of a comparison has with those that only the other has."""

from collections.abc import Callable, Collection, Hashable, Iterable
from itertools import takewhile
from typing import TypeVar

_T = TypeVar("_T", bound=Hashable)


def paired_by(key: Callable[[_T], Hashable], olds: Iterable[_T], news: Iterable[_T]) -> dict[_T, _T]:
    """Pairs an old and a new item where they alone have some key. An empty key pairs nothing."""
    found: dict[Hashable, tuple[list[_T], list[_T]]] = {}
    for side, items in enumerate((olds, news)):
        for item in items:
            found.setdefault(key(item), ([], []))[side].append(item)
    return {old[0]: new[0] for value, (old, new) in found.items() if value and len(old) == len(new) == 1}


def most_alike(likeness: Callable[[_T, _T], float], olds: Iterable[_T], news: Collection[_T]) -> dict[_T, _T]:
    """Pairs items by likeness: the best first, and among equals the earliest. A likeness of 0 pairs nothing."""
    scored = [(score, old, new) for old in olds for new in news if (score := likeness(old, new))]
    pairs: dict[_T, _T] = {}
    for _, old, new in sorted(scored, key=lambda found: -found[0]):
        if old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def paired_paths(olds: Collection[str], news: Collection[str]) -> dict[str, str]:
    """Pairs the paths that end alike, as one file's do in two checkouts."""
    pairs = {path: path for path in olds if path in news}
    by_base_name: dict[str, tuple[list[str], list[str]]] = {}
    for side, paths in enumerate((olds, news)):
        for path in sorted(set(paths) - pairs.keys()):
            by_base_name.setdefault(path.rpartition("/")[2], ([], []))[side].append(path)
    for before, after in by_base_name.values():
        pairs |= most_alike(_common_ending, before, after)
    return pairs


def _common_ending(first: str, second: str) -> int:
    parts = zip(reversed(first.split("/")), reversed(second.split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))
