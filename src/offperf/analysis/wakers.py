"""Names for what ended each wait: the thread, and the function in which it did so."""

import re

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID, Mask, group_rows, look_up
from offperf.model.scheduling import ThreadState, WokenBy
from offperf.model.tables import CpuMode
from offperf.query.my_code import is_my_code
from offperf.resolve.profile import ResolvedProfile

ABSENCES = ("[none]", "[not recorded]", "[interrupt]", "[exit]", "[unknown]")
"""What stands in the place of a waker's name."""

_PASSES_A_WAKE_UP_ON = re.compile(
    r"_*(?:perf_(?:trace|tp)_|trace_|try_to_wake_up|ttwu_|s?wake_up|complete(?:_all|_on_current_cpu)?$)"
    r"|.*_wake_function$|_*pollwake$"
)


def absences(rows: SampleBatch) -> I32:
    """For samples of time: the entry of `ABSENCES` that says why each would have no waker's name."""
    state, woken_by = rows.extra["state"], rows.extra["woken_by"]
    was_not_asleep = (state == ThreadState.RUNNING) | (state == ThreadState.PREEMPTED)
    reasons = [was_not_asleep, *(woken_by == by for by in (WokenBy.NOTHING_RECORDED, WokenBy.INTERRUPT, WokenBy.EXIT))]
    return np.select(reasons, list(np.arange(len(reasons))), len(reasons)).astype(np.int32)


def waker_functions(profile: ResolvedProfile, rows: SampleBatch) -> I32:
    """The most telling function of each waker's stack; -1 if there is none.

    Every such stack ends in the same few functions of the kernel, so it is the innermost one of the user's own code,
    or else of any outside the kernel. Of an interrupt or a kernel thread, it is the one that asked for the wake-up.
    """
    symbols = profile.symbols
    tree, stacks = profile.stacks.only(np.ascontiguousarray(rows.extra["waker_stack"]))
    function = symbols.function_of(tree.frame)
    in_user = (profile.locations.cpu_mode[tree.frame] == CpuMode.USER) & (function >= 0)
    passes_on = symbols.functions_named(lambda name: bool(_PASSES_A_WAKE_UP_ON.match(name)))[function]

    def innermost(is_wanted: Mask) -> I32:
        return look_up(function, look_up(tree.nearest(is_wanted), stacks))

    found = np.full(rows.size, NO_ID, np.int32)
    is_located = rows.extra["waker_location"] >= 0
    found[is_located] = symbols.function_of(rows.extra["waker_location"][is_located])
    by_thread = rows.extra["woken_by"] == WokenBy.THREAD
    for better in (
        innermost((function >= 0) & ~in_user & ~passes_on),
        np.where(by_thread, innermost(in_user), NO_ID),
        np.where(by_thread, innermost(in_user & _is_mine(profile, function)), NO_ID),
    ):
        found = np.where(better >= 0, better, found)
    return found


def _is_mine(profile: ResolvedProfile, functions: I32) -> Mask:
    distinct, known = group_rows(functions), profile.symbols.functions
    is_mine = [
        number >= 0 and is_my_code(profile.binaries[known[number].binary], None, known[number].name)
        for number in functions[distinct.first_row].tolist()
    ]
    return np.array(is_mine, bool)[distinct.of_row]
