"""Folded stacks: `thread;outer;inner PERIOD` on each line."""

import re
from typing import IO

from offperf.analysis.flame import under_threads
from offperf.model.aggregate import Aggregate
from offperf.model.columns import distinct_values, group_rows
from offperf.model.strings import Strings, Text, decimal, render

_LINES_PER_BLOCK = 4096
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Readers would take these for a second count and for a comment.
_MISLEADING = re.compile(r" (?=[0-9.]+ *$)|^#|^$")


def write(table: Aggregate, file: IO[bytes]) -> None:
    """Writes the stacks of a table that has one event."""
    labels, tree, stacks = under_threads(table)
    names, name_of_label = distinct_values(map(_escaped, labels))
    tree, stacks = tree.relabelled(stacks, name_of_label)
    lines = group_rows(stacks)
    stacks, periods = stacks[lines.first_row], lines.sum(table.rows.period)
    words = Strings.of(names + [f";{name}" for name in names])
    for first in range(0, lines.size, _LINES_PER_BLOCK):
        block = slice(first, first + _LINES_PER_BLOCK)
        starts, word_ids = tree.flatten(stacks[block], outermost_first=True)
        word_ids += len(names)
        word_ids[starts[:-1]] -= len(names)
        paths = render([Text(words, word_ids)], len(word_ids)).joined_in_runs(starts)
        file.write(render([paths, b" ", decimal(periods[block]), b"\n"], len(paths)).data.data)


def _escaped(name: str) -> str:
    return _MISLEADING.sub("_", _CONTROLS.sub(" ", name).replace(";", ":"))
