"""The tables `waits`, `turns` and `delays` of `Profile.to_arrow`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from offperf.analysis.named_stacks import named_batches
from offperf.analysis.sched.delays import Delays, scheduling_delays
from offperf.analysis.sched.history import History, HistoryOptions
from offperf.analysis.wakers import waker_functions
from offperf.api.name_columns import function_names, thread_names
from offperf.export.arrow import Dictionary, null_if, pa, sample_batch
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.columns import look_up
from offperf.model.errors import UsageError
from offperf.model.scheduling import OFF_CPU, TIME_EVENTS, ThreadState, WokenBy
from offperf.model.strings import valid_text
from offperf.query.filters import Filters
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.evidence import Role
from offperf.sources.scheduling.time_events import EXTRA_COLUMNS, waker_threads


def wait_record_batches(profile: ResolvedProfile, query: Query) -> Iterator[Any]:
    if query.event not in (None, *TIME_EVENTS):
        raise UsageError(f"'{query.event}' has no waits", remedy=f"Give no event, or one of {', '.join(TIME_EVENTS)}.")
    query = query._replace(event=query.event or OFF_CPU)
    profile = query.samples_of(profile)
    return (_waits(profile, table, rows) for table, rows in named_batches(profile, query))


def turn_record_batches(profile: ResolvedProfile, query: Query) -> Iterator[Any]:
    if query != Query(filters=query.filters._replace(dsos=(), symbols=())):
        raise UsageError("turns take only the filters comms, pids, tids, cpus and time")
    history = History(profile, HistoryOptions(query.filters))
    for found in history:
        found = found.take(found.are(Role.SWITCH) & found.is_wanted)
        rows, (letters, state) = found.rows, history.state_letters(found)
        lengths = {"waited": "waited_ns", "delay": "delay_ns", "ran": "ran_ns"}
        yield pa.record_batch(
            {
                "end": rows.time_ns.view(np.int64),
                "cpu": null_if(rows.cpu, -1),
                "comm": thread_names(profile, rows.thread),
                "pid": profile.threads.pid[rows.thread],
                "tid": profile.threads.tid[rows.thread],
                **{name: null_if(found.turns[field].astype(np.int64), 0) for name, field in lengths.items()},
                "state": Dictionary(letters).at(state),
                "priority": history.priorities(found)[1],
                "next_tid": found.turns["other_tid"].copy(),
            }
        )


def delay_record_batches(profile: ResolvedProfile, query: Query) -> Iterator[Any]:
    cpus = query.filters.cpus
    if query != Query(filters=Filters(cpus=cpus[:1])):
        raise UsageError("delays take no keyword but cpus, and only one CPU", remedy="Use the table 'turns'.")
    rows = scheduling_delays(profile, by_name=False, cpu=cpus[0] if cpus else None)
    numbers = [name for name in (*Delays._fields, "mean_delay_ns") if name not in ("comm", "threads")]
    columns = {name.removesuffix("_ns"): pa.array([getattr(row, name) for row in rows], pa.int64()) for name in numbers}
    yield pa.record_batch({"comm": pa.array([valid_text(row.comm) for row in rows], pa.string()), **columns})


def _waits(profile: ResolvedProfile, table: Aggregate, rows: SampleBatch) -> Any:
    if not rows.size:
        rows = rows.with_extra(**dict.fromkeys(EXTRA_COLUMNS, np.zeros(0, np.int32)))
    samples, wakers, functions = sample_batch(table), waker_threads(profile, rows), waker_functions(profile, rows)
    end_ns, length_ns = rows.time_ns.view(np.int64), rows.period.view(np.int64)
    causes = [None if cause is WokenBy.NOTHING_RECORDED else cause.name.lower() for cause in WokenBy]
    return pa.record_batch(
        {
            "start": end_ns - length_ns,
            "end": end_ns,
            "duration": length_ns,
            "state": Dictionary([state.label for state in ThreadState]).at(rows.extra["state"]),
            **{column: samples[column] for column in ("comm", "pid", "tid", "cpu")},
            "woken_by": Dictionary(causes).at(rows.extra["woken_by"]),
            "waker": thread_names(profile, wakers),
            "waker_tid": null_if(look_up(profile.threads.tid, wakers), -1),
            "waker_symbol": function_names(profile, functions),
            "stack": samples["stack"],
        }
    )


TABLES = {"waits": wait_record_batches, "turns": turn_record_batches, "delays": delay_record_batches}
