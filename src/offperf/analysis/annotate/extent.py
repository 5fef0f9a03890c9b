"""Finds where a function begins and ends in its file, from the lines that have samples and the indentation."""

import re
from itertools import pairwise

from offperf.analysis.annotate.names import own_name

_CONTEXT = 2
_FARTHEST = 80
"""How far from a sampled line the start or end is looked for, and the longest gap that is filled."""


def lines_to_show(function: str, text: list[str], sampled: list[int]) -> list[int]:
    """The numbers of a function's lines, from 1, given those that are `sampled` in ascending order.

    Without a recognisable start, a few lines around those are shown.
    """
    if sampled[-1] > len(text):
        return sampled
    first = _heading(own_name(function), text, sampled[0])
    last = first and _end(text, first, sampled[-1])
    anchors = [first or max(sampled[0] - _CONTEXT, 1), *sampled, last or min(sampled[-1] + _CONTEXT, len(text))]
    shown = set(anchors)
    for before, after in pairwise(anchors):
        between = range(before, after + 1)
        shown.update(between if len(between) <= _FARTHEST else (*between[: _CONTEXT + 1], *between[-_CONTEXT - 1 :]))
    return sorted(shown)


def _heading(name: str, text: list[str], first_sampled: int) -> int | None:
    """The nearest line above that names the function, and is indented less than all between."""
    names_it = re.compile(rf"(?<!\w){re.escape(name)}\s*[(<\[=:]").search
    least = _indent(text[first_sampled - 1])
    for number in range(first_sampled, max(first_sampled - _FARTHEST, 0), -1):
        if (line := text[number - 1]).strip() and not _is_outdented_anyway(line):
            if _indent(line) <= least and names_it(line) and not line.endswith(";"):
                return number
            least = min(least, _indent(line))
    return None


def _end(text: list[str], heading: int, last_sampled: int) -> int | None:
    depth = _indent(text[heading - 1])
    if last_sampled == heading and text[heading - 1].endswith("}"):
        return heading
    last = last_sampled
    for number in range(max(last_sampled, heading + 1), min(last_sampled + _FARTHEST, len(text)) + 1):
        line = text[number - 1]
        if line.strip() and not _is_outdented_anyway(line):
            if _indent(line) <= depth and not line.lstrip().startswith(("{", ")")):
                return number if line.lstrip().startswith(("}", "end")) else last
            last = number
    return last if last_sampled + _FARTHEST >= len(text) else None


def _indent(line: str) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())


def _is_outdented_anyway(line: str) -> bool:
    """Labels and preprocessor lines stand at the margin inside a function."""
    return line.startswith("#") or re.fullmatch(r"\s*\w+:", line) is not None
