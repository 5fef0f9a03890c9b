"""A recording of context switches: thread states, the critical path and the turns on each CPU."""

from collections import deque
from pathlib import Path

import numpy as np

from offperf.analysis.sched.delays import scheduling_delays
from offperf.analysis.sched.history import History, HistoryOptions
from offperf.analysis.sched.summary import Summary
from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import no_progress
from offperf.model.scheduling import TIME_EVENTS
from offperf.perfdata.inputs import RecordingFiles
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import resolve_files
from offperf.sources.scheduling.parallelism import with_parallelism
from offperf.sources.scheduling.time_events import with_time_event
from offperf.text.sched.latency import latency_text
from offperf.text.sched.summary import summary_text
from offperf.text.sched.timehist import TimehistStyle, TimehistWriter

_OPTIONS = SymbolOptions(symfs=str(Path(__file__).parent), debuginfod_urls=())
_EVERY_COLUMN = TimehistStyle._make(name != "only_idle" for name in TimehistStyle._fields)


def read(data: bytes) -> None:
    profile = resolve_files(
        RecordingFiles("input", np.frombuffer(data, np.uint8)), Diagnostics(), _OPTIONS, no_progress
    )
    for event in TIME_EVENTS[:-1]:
        deque(with_time_event(profile, event).batches(stacks=True), maxlen=0)
    deque(with_parallelism(profile, profile.batches()), maxlen=0)
    latency_text(scheduling_delays(profile, by_name=True))
    deque(with_time_event(profile, TIME_EVENTS[-1]).batches(stacks=True), maxlen=0)
    history = History(profile, HistoryOptions())
    writer = TimehistWriter(history, _EVERY_COLUMN, None)
    summaries = [Summary(history, of_idle_time=of_idle_time) for of_idle_time in (False, True)]
    for turns in history:
        deque(writer.lines(turns), maxlen=0)
        for summary in summaries:
            summary.add(turns)
    for summary in summaries:
        summary_text(history, summary, None, by_state=False)
