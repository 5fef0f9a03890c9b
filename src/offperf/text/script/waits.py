"""The fields that only samples of time have: the thread's state, and what ended its wait."""

from collections.abc import Iterator

import numpy as np

from offperf.analysis.wakers import ABSENCES, absences, waker_functions
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, group_rows
from offperf.model.scheduling import ThreadState
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.time_events import waker_threads


def wait_fields(
    profile: ResolvedProfile, samples: SampleBatch, fields: frozenset[str]
) -> Iterator[tuple[str, list[str], I32]]:
    """For each that is asked for: its name, its distinct values, and which of them each sample has."""
    if "state" in fields:
        yield "state", [state.label for state in ThreadState], samples.extra["state"].astype(np.int32)
    threads, symbols = profile.threads, profile.symbols

    def thread_name(row: int) -> str:
        return f"{profile.comms[threads.comm.item(row)]}:{threads.tid[row]}"

    def function_name(row: int) -> str:
        return symbols.functions[row].name

    for name, ids_of, label in (
        ("waker", waker_threads, thread_name),
        ("waker_symbol", waker_functions, function_name),
    ):
        if name in fields:
            codes = np.where((ids := ids_of(profile, samples)) >= 0, ids, ~absences(samples))
            distinct = group_rows(codes)
            labels = [label(code) if code >= 0 else ABSENCES[~code] for code in codes[distinct.first_row].tolist()]
            yield name, labels, distinct.of_row
