"""Keys that tell what the scheduler did: a thread's state, who woke it, and how many threads were running."""

from collections.abc import Callable

import numpy as np

from offperf.analysis.report.keys.key import Cells, SortKey, each_distinct, number_key, ranks_by
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.places import Places
from offperf.model.columns import I32, Integers
from offperf.model.scheduling import ThreadState


def _column(found: Observations, name: str) -> Integers:
    """A batch without samples may lack it."""
    return found.rows.extra[name] if found.size else np.zeros(0, np.int32)


def _waker_key(
    name: str,
    header: str,
    help: str,
    ids: Callable[[Observations], I32],
    label: Callable[[Observations, int], str],
    reads: Callable[[Observations], list[Integers]],
) -> SortKey:
    """`ids` gives -1 where there is nothing to name, and the cell then says why."""

    def codes(found: Observations) -> I32:
        from offperf.analysis.wakers import absences

        if not found.size:
            return np.zeros(0, np.int32)
        return np.where((known := ids(found)) >= 0, known, ~absences(found.rows))

    def describer(found: Observations) -> Callable[[int], str]:
        from offperf.analysis.wakers import ABSENCES

        return lambda code: label(found, code) if code >= 0 else ABSENCES[~code]

    def cells(found: Observations, places: Places) -> Cells:
        labels = each_distinct(codes(found), describer(found))
        return Cells([text.strip() for text in labels], labels)

    def distinctions(found: Observations) -> list[Integers]:
        return [_column(found, "state"), _column(found, "woken_by"), *reads(found)]

    return SortKey(name, header, help, cells, lambda it: [ranks_by(codes(it), describer(it))], reads=distinctions)


def _threads(found: Observations) -> I32:
    from offperf.sources.scheduling.time_events import waker_threads

    return waker_threads(found.profile, found.rows) if found.size else np.zeros(0, np.int32)


def _functions(found: Observations) -> I32:
    from offperf.analysis.wakers import waker_functions

    return waker_functions(found.profile, found.rows)


def _comm(found: Observations, thread: int) -> str:
    return found.profile.comms[found.profile.threads.comm.item(thread)]


def _tid_and_comm(found: Observations, thread: int) -> str:
    tid = found.profile.threads.tid[thread : thread + 1]
    return f"{tid.item():7}:{found.profile.comms[found.profile.timeline.names.last_comms(tid).item()]}"


STATE = number_key(
    "state",
    "State",
    "with --event wall, off-cpu or critical-path: running, preempted, runnable, sleeping or disk wait",
    lambda found: _column(found, "state"),
    lambda state: ThreadState(state).label,
    named=True,
)
WAKER = _waker_key(
    "waker", "Waker", "the name of the thread that ended such a wait", _threads, _comm, lambda it: [_threads(it)]
)
WAKER_PID = _waker_key(
    "waker_pid", "Waker Pid:Command", "that thread's id", _threads, _tid_and_comm, lambda it: [_threads(it)]
)
WAKER_SYMBOL = _waker_key(
    "waker_symbol",
    "Waker Symbol",
    "the function in which it did so",
    _functions,
    lambda found, function: found.profile.symbols.functions[function].name,
    lambda found: [_column(found, "waker_location"), _column(found, "waker_stack")],
)
WAIT_KEYS = (STATE, WAKER, WAKER_PID, WAKER_SYMBOL)
"""Only the events that are derived from context switches have these."""

PARALLELISM = number_key(
    "parallelism", "Parallelism", "how many threads were running", lambda found: _column(found, "parallelism")
)._replace(align=">")
