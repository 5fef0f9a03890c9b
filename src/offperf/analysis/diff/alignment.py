"""Pairs the items of two versions of a sequence, such as the lines of a file before and after an edit."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

_ALIKE = 0.5
_MOST_COMPARISONS = 2500


def aligned(before: Sequence[str], after: Sequence[str]) -> dict[int, int]:
    """The index in `after` of each item that was kept, moved or edited. Those that were removed are missing."""
    blocks = SequenceMatcher(None, before, after, autojunk=len(after) > _MOST_COMPARISONS).get_opcodes()
    pairs = {old: old - i + j for kind, i, end, j, _ in blocks if kind == "equal" for old in range(i, end)}
    pairs |= _moved(before, after, pairs)
    taken = set(pairs.values())
    for kind, old_first, old_end, new_first, new_end in blocks:
        if kind == "replace":
            olds = [old for old in range(old_first, old_end) if old not in pairs]
            pairs.update(_edited(before, after, olds, [new for new in range(new_first, new_end) if new not in taken]))
    return pairs


def _moved(before: Sequence[str], after: Sequence[str], pairs: dict[int, int]) -> dict[int, int]:
    """An item that left one place and came to one other has moved, with the neighbours that went along."""
    taken = set(pairs.values())
    places: dict[str, tuple[list[int], list[int]]] = {}
    for side, (items, paired) in enumerate(((before, pairs), (after, taken))):
        for index, item in enumerate(items):
            if index not in paired:
                places.setdefault(item, ([], []))[side].append(index)
    moved = {olds[0]: news[0] for olds, news in places.values() if len(olds) == len(news) == 1}
    taken |= set(moved.values())
    for first, second in list(moved.items()):
        for step in (-1, 1):
            old, new = first + step, second + step
            while 0 <= old < len(before) and 0 <= new < len(after) and before[old] == after[new]:
                if old in pairs or old in moved or new in taken:
                    break
                moved[old] = new
                taken.add(new)
                old, new = old + step, new + step
    return moved


def _edited(before: Sequence[str], after: Sequence[str], olds: list[int], news: list[int]) -> Iterator[tuple[int, int]]:
    """The most alike pair up first, and split the rest in two. What is left pairs in order, if it is as many."""
    if 0 < len(olds) * len(news) <= _MOST_COMPARISONS:
        likeness, _, i, j = max(
            (SequenceMatcher(None, before[old][:200], after[new][:200]).ratio(), -abs(i - j), i, j)
            for i, old in enumerate(olds)
            for j, new in enumerate(news)
        )
        if likeness >= _ALIKE:
            yield olds[i], news[j]
            yield from _edited(before, after, olds[:i], news[:j])
            yield from _edited(before, after, olds[i + 1 :], news[j + 1 :])
            return
    if len(olds) == len(news):
        yield from zip(olds, news, strict=True)
