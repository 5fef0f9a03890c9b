"""The waits of each thread, which the Firefox Profiler shows as markers."""

import json
from typing import NamedTuple

import numpy as np

from offperf.analysis.thread_states import thread_states
from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.columns import NO_ID, group_rows
from offperf.model.scheduling import ThreadState, WokenBy
from offperf.model.strings import Strings, valid_text
from offperf.query import samples
from offperf.query.frames import Detail
from offperf.query.names import by_name
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile

_NO_WAKER, _INTERRUPT = -1, -2


class WithWaits(NamedTuple):
    table: Aggregate
    """Its rows with an extra `state` other than RUNNING are waits, which start at their time and last their period."""
    wakers: Strings
    """As JSON, for the extra column `waker`."""


def samples_and_waits(profile: ResolvedProfile, query: Query) -> WithWaits:
    """A wait gets the event of its thread's first track."""
    profile.recording.stream.can_read_again()
    rows = samples.every_sample(profile, query, stacks=True)
    last_event = int(rows.event.max(initial=0))
    first_event = np.full(len(profile.threads), last_event, np.uint16)
    np.minimum.at(first_event, rows.thread, rows.event)
    parts = [rows.with_extra(state=np.full(rows.size, ThreadState.RUNNING, np.uint8), waker=np.full(rows.size, NO_ID))]
    for waits in thread_states(profile, query.filters, only_waits=True) if rows.size else ():
        first_event = np.append(first_event, np.full(len(profile.threads) - len(first_event), last_event, np.uint16))
        waker = np.where(waits.woken_by == WokenBy.INTERRUPT, _INTERRUPT, waits.waker)
        extra = {"state": waits.state, "waker": waker}
        parts.append(waits.rows._replace(time_ns=waits.start_ns, event=first_event[waits.rows.thread], extra=extra))
    shaper = StackShaper(profile, query, Detail.LINES)
    table = by_name(profile, samples.shaped(profile, query, shaper, SampleBatch.joined(parts)), detailed=True)
    wakers = group_rows(table.rows.extra["waker"])
    names = (json.dumps(_waker_name(profile, own)) for own in table.rows.extra["waker"][wakers.first_row].tolist())
    return WithWaits(table._replace(rows=table.rows.with_extra(waker=wakers.of_row)), Strings.of(names))


def _waker_name(profile: ResolvedProfile, thread: int) -> str | None:
    if thread in (_NO_WAKER, _INTERRUPT):
        return "an interrupt" if thread == _INTERRUPT else None
    return f"{valid_text(profile.comms[profile.threads.comm[thread]])} {profile.threads.tid[thread]}"
