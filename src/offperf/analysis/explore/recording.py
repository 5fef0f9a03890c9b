"""Gathers all that can be explored of one recording."""

import copy
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.sources import Sources
from offperf.analysis.explore.source_text import Excerpt, excerpts
from offperf.analysis.explore.stacks import WholeStacks, expanded, kept_rows, whole_stacks
from offperf.analysis.explore.waiting import longest_states, timed_stretches
from offperf.analysis.hot_code import HotCode, hot_code
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID
from offperf.model.errors import OffperfError
from offperf.model.scheduling import TIME_EVENTS
from offperf.perfdata.recording import Event
from offperf.query.query import Query
from offperf.query.samples import folded_by_time
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.evidence import evidence_of, offered_events


class States(NamedTuple):
    """Stretches of time that a thread spent in one state. Threads and stacks are those of the explored table."""

    rows: SampleBatch
    """Each ends at its time, lasts for its period, and has a `state` and a `woken_by`."""
    waker: I32
    waker_stack: I32
    """Both are -1 where they are not known."""
    are_all: bool
    """Or else only the longest."""


class Explored(NamedTuple):
    stacks: WholeStacks
    """Its rows have a `state`. Of the query, only what drops samples has been applied."""
    states: States | None = None
    source: tuple[Excerpt, ...] = ()
    code: HotCode | None = None


def explore(profile: ResolvedProfile, options: AnnotateOptions) -> Explored | None:
    """None if the query leaves no samples. Unless it names an event, the derived ones come with those recorded."""
    query = options.query
    rows, events = _all_events(profile, query)
    if not rows.size:
        return None
    stretches, are_all = SampleBatch.joined([]), True
    if evidence_of(profile.recorded).has_switches:
        stretches, are_all = longest_states(profile, query.filters)
    named = copy.copy(profile)
    named.recording = profile.recording._replace(events=events)
    others = [stretches, _wake_ups(stretches)] if stretches.size else []
    others = [part._replace(event=np.full(part.size, rows.event[0])) for part in others]
    shaped = expanded(profile, SampleBatch.joined([part._replace(extra={}) for part in (rows, *others)]))
    whole, own = whole_stacks(named, shaped), slice(rows.size)
    states = None
    if stretches.size:
        waits, wakers = (
            whole.table.rows.take(slice(at, at + stretches.size)) for at in (own.stop, own.stop + stretches.size)
        )
        waker = np.where(stretches.extra["waker"] >= 0, wakers.thread, NO_ID)
        waker_stack = np.where(stretches.extra["waker_location"] >= 0, wakers.stack, NO_ID)
        states = States(waits._replace(extra=stretches.extra), waker, waker_stack, are_all)
    table = whole.table.take(own)
    source = excerpts(profile, shaped.take(own), whole.is_mine, Sources(profile, options)) if options.source else []
    code = hot_code(profile, rows, options._replace(query=Query(query.event, query.filters), source=False))
    return Explored(
        whole._replace(table=table._replace(rows=table.rows._replace(extra=rows.extra))), states, tuple(source), code
    )


def _all_events(profile: ResolvedProfile, query: Query) -> tuple[SampleBatch, list[Event]]:
    parts, events = [_timed_rows(profile, query)], list(profile.recording.events)
    for name in offered_events(profile.recorded) if query.event is None and query.weight is None else ():
        # Nobody has asked for it, so one that cannot be derived is no failure.
        with suppress(OffperfError):
            own = query._replace(event=name)
            rows = _timed_rows(derived := own.samples_of(profile), own)
            parts.append(rows._replace(event=rows.event + np.uint16(len(events))))
            events += derived.recording.events
    return SampleBatch.joined(parts), events


def _timed_rows(profile: ResolvedProfile, query: Query) -> SampleBatch:
    if query.event in TIME_EVENTS:
        rows = timed_stretches(profile, query)
    else:
        rows = folded_by_time(profile, query)
        rows = rows._replace(extra={"state": np.zeros(rows.size, np.uint8)}, records=None, side=None)
    return kept_rows(profile, query, rows)


def _wake_ups(stretches: SampleBatch) -> SampleBatch:
    """A row for each stretch. The stretch itself stands in for what is not known of its waker."""
    waker, location, stack = (stretches.extra[name] for name in ("waker", "waker_location", "waker_stack"))
    return stretches._replace(
        thread=np.where(waker >= 0, waker, stretches.thread),
        location=np.where(location >= 0, location, stretches.location),
        stack=np.where(location >= 0, stack, stretches.stack),
    )
