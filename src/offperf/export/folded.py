"""Folded stacks: `thread;outer;inner PERIOD` on each line."""

import re
from typing import IO

import numpy as np

from offperf.analysis.flame import thread_rooted_stacks
from offperf.analysis.stack_table import StackTable
from offperf.model.columns import distinct_values, sum_by_id
from offperf.model.strings import Strings, Text, decimal, render

_LINES_PER_BLOCK = 4096
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Readers would take these for a second count and for a comment.
_MISLEADING = re.compile(r" (?=[0-9.]+ *$)|^#|^$")


def write(table: StackTable, file: IO[bytes]) -> None:
    """The table has one event."""
    rooted = thread_rooted_stacks(table)
    names, name_of_label = distinct_values(map(_escaped, rooted.names))
    stacks, line_of_stack = rooted.stacks.mapped(name_of_label).distinct()
    periods = sum_by_id(line_of_stack, rooted.period, stacks.size)
    words = Strings.of(names + [f";{name}" for name in names])
    for first in range(0, stacks.size, _LINES_PER_BLOCK):
        lines = np.arange(first, min(first + _LINES_PER_BLOCK, stacks.size))
        block = stacks.take(lines).reversed()
        word_ids = block.items + np.int32(len(names))
        word_ids[block.starts[:-1]] = block.firsts
        paths = render([Text(words, word_ids)], len(word_ids)).joined_in_runs(block.starts)
        file.write(render([paths, b" ", decimal(periods[lines]), b"\n"], len(lines)).data.data)


def _escaped(name: str) -> str:
    return _MISLEADING.sub("_", _CONTROLS.sub(" ", name).replace(";", ":"))
