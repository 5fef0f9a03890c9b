"""How `sched timehist` spells threads and stacks."""

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, group_rows
from offperf.model.escaping import one_line
from offperf.model.strings import Strings, Text
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile

TASK_WIDTH = 30
_ON_EVERY_STACK = ("schedule", "__schedule", "preempt_schedule")
_FRAMES_OF_THE_SWITCH = 2


def task_name(comm: str, pid: int, tid: int) -> str:
    return one_line(comm) + ("" if tid == 0 else f"[{tid}]" if pid == tid else f"[{tid}/{pid}]")


def task_names(profile: ResolvedProfile, threads: I32, *, idle: str = "swapper") -> Text:
    distinct, table = group_rows(threads), profile.threads
    columns = (column[threads[distinct.first_row]].tolist() for column in (table.comm, table.pid, table.tid))
    names = (task_name(profile.comms[comm] if tid else idle, pid, tid) for comm, pid, tid in zip(*columns, strict=True))
    return Text(Strings.of(names), distinct.of_row)


class StackLines:
    """Each stack as one line, innermost first and without the scheduler's own frames."""

    def __init__(self, profile: ResolvedProfile, max_stack: int, inline: bool) -> None:
        query = Query(inline=inline, max_stack=max_stack + _FRAMES_OF_THE_SWITCH)
        self._profile, self._shaper = profile, StackShaper(profile, query, as_recorded=True)
        self._known = {-1: ""}

    def of(self, stacks: list[int]) -> list[str]:
        if new := [stack for stack in dict.fromkeys(stacks) if stack not in self._known]:
            ids = np.array(new, np.int32)
            found = self._shaper.shape(SampleBatch.of(len(new), stack=ids, location=self._profile.stacks.frame[ids]))
            starts, frames = found.tree.flatten(found.rows.stack)
            names = [self._name(function) for function in found.catalog.frames.function[frames].tolist()]
            for stack, first, end in zip(new, starts.tolist(), starts[1:].tolist(), strict=False):
                self._known[stack] = " <- ".join(name for name in names[first:end] if name not in _ON_EVERY_STACK)
        return [self._known[stack] for stack in stacks]

    def _name(self, number: int) -> str:
        if number < 0:
            return "[unknown]"
        function = self._profile.symbols.functions[number]
        return one_line(function.name) + (" (inlined)" if function.inlined else "")
